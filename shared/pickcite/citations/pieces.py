"""Cuts an answer into the pieces that are checked and shown, whole or as it streams.

The pieces join to the text, and do not depend on how it was chunked. Each stretch of text is
looked at a bounded number of times.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import regex

from pickcite.citations.markdown import LineKind, Lines, masked
from pickcite.citations.markers import SHAPE
from pickcite.text import sentences
from pickcite.text.passages import is_wrapped
from pickcite.text.sentences import CLOSERS, STOPS

Kind: TypeAlias = Literal["sentence", "row", "code", "block", "label", "header", "entry", "other"]
"""A label is a heading, a lead-in or a question, and an entry is a line of a list of sources."""

_KINDS: dict[LineKind, Kind] = {"heading": "label", "header": "header", "row": "row"}
_LEAD = regex.compile(r"[ \t>]*+(?:(?:[-*+•]|\d{1,3}[.)])[ \t]++(?:\[[ xX]\] )?)*+")
_RUN = rf"(?:,? ?(?:{SHAPE}))"
_MARKERS_AFTER = regex.compile(rf"{_RUN}++[{STOPS}]?+(?!\s*+\p{{Ll}})")
_CITED_END = regex.compile(rf"(?:{SHAPE})[{STOPS}]++[{CLOSERS}]*+(?=\s++\S)")
_QUOTATION = regex.compile(r'(?<!\d)"[^"]*+"|“[^“”]*+”')
_FINISHED = regex.compile(rf"(?r)(?:[{STOPS}:：]|{SHAPE})[{CLOSERS}]*\s*")
_ASKS = regex.compile(rf"(?r)[:：?？؟][{CLOSERS}]*{_RUN}*\s*")
_BOLD = regex.compile(rf"\*\*[^*]*[^*{STOPS}]\*\*\s*")
_SOURCES = regex.compile(
    r"(?i)[#*_ ]*(?:sources?|r[eé]f[eé]rences?|citations?|bibliography|quellen?|fuentes?|fontes"
    rf"|источники|来源|参考文献)[:：*_ ]*{_RUN}*\.?\s*"
)
_ENTRY = regex.compile(rf"\s*(?:[-*+•]\s|\d{{1,3}}[.)]\s|{SHAPE}|<?https?://)")
MARKER_LINE = regex.compile(rf"[\s>]*+{_RUN}++\s*")
_UNCLOSED = regex.compile(r'[`\[“]|(?<!\d)"|\$[^\s\d]|\\\(')
_NEW_LINE = regex.compile(rf"(?:\s*\n)?{_LEAD.pattern}")
# Up to where a sentence may end, or a marker stand. "9.15" and "a.org" hold no end.
_UNBROKEN = regex.compile(rf"(?:[^{STOPS}\n\r\[【［]|\.(?=[^\W_]))*+")
_LAST_WORD = regex.compile(r"(?r)[\p{L}\p{M}\p{N}]")
# A line is first looked at when it is this long, and a sentence's end when so much follows it.
_FIRST_LOOK, _LOOKAHEAD = 64, 16


@dataclass(frozen=True)
class Piece:
    lead: str
    """The blanks and the bullet before it."""
    text: str
    kind: Kind
    is_cut: bool = False
    """Whether the reply ended before this sentence did."""


def split(text: str) -> list[Piece]:
    splitter = Splitter()
    return splitter.feed(text) + splitter.close()


class Splitter:
    def __init__(self) -> None:
        self._lines = Lines()
        self._pieces: list[Piece] = []
        self._lead = ""
        self._line = ""
        """What has come of the current line and has not been looked at for good."""
        self._next_look = _FIRST_LOOK
        self._flowing = False
        """Whether the current line is known to be prose."""
        self._waiting: str | None = None
        """A whole line whose kind depends on the next."""
        self._block: list[str] = []
        self._block_kind: Kind = "code"
        self._in_sources = False
        self._sentence = ""
        self._last_line = ""
        self._next_cut = 0
        self._open = ""
        """All that has come since the last piece."""
        self._has_begun = False

    def ahead(self) -> Piece:
        """How the next piece begins, as far as no marker can be put in or taken out."""
        block = self._block
        if count := next((n for n in range(len(block), 0, -1) if _has_content(block[n - 1])), 0):
            text = "".join(block[:count]).strip()
            return Piece(self._open[: self._open.index(text)], text, self._block_kind)
        lead = _NEW_LINE.match(self._open)
        assert lead is not None
        start = lead.end() if "\n" in lead[0] or not self._has_begun else 0
        prose = _UNBROKEN.match(self._open, start)
        assert prose is not None
        last = _LAST_WORD.search(prose[0])
        text = prose[0][: last.end()] if last and regex.search(r"\p{L}", prose[0]) else ""
        return Piece(self._open[:start], text, "sentence")

    def feed(self, text: str) -> list[Piece]:
        """The pieces that this text finishes."""
        position = 0
        self._open += text
        while position < len(text):
            stop = position + self._next_look - len(self._line)
            end = text.find("\n", position, stop)
            self._line += text[position : stop if end < 0 else end]
            position = stop if end < 0 else end + 1
            if end >= 0:
                self._end_line("\n")
            elif len(self._line) == self._next_look:
                self._look()
        return self._taken()

    def close(self) -> list[Piece]:
        self._end_line("")
        self._settle_waiting("")
        self._end_block()
        self._end_sentence(last=True)
        if self._lead:
            self._emit("", "other")
        return self._taken()

    def _look(self) -> None:
        line = self._line
        if not self._flowing and "|" not in line and regex.search(r"\w", line):
            self._settle_waiting(line)
            if self._lines.peek(line) == "prose" and not self._is_entry(line):
                self._lines.push(line)
                self._flowing, self._line = True, self._start_prose(line)
                self._last_line = line
        if self._flowing:
            self._add_prose(self._line)
            self._line, self._next_look = "", _LOOKAHEAD
        else:
            self._next_look *= 2

    def _end_line(self, end: str) -> None:
        line, flowing = self._line, self._flowing
        self._line, self._flowing, self._next_look = "", False, _FIRST_LOOK
        if flowing:
            self._add_prose(line + end)
            self._end_prose_line()
            return
        self._settle_waiting(line)
        if line.strip() and ("|" in line or not _FINISHED.match(line)):
            self._waiting = line + end
        elif line + end:
            self._add_line(line + end, "")

    def _settle_waiting(self, following: str) -> None:
        if (line := self._waiting) is not None:
            self._waiting = None
            self._add_line(line, following)

    def _add_line(self, line: str, following: str) -> None:
        kind = self._lines.push(line.removesuffix("\n"), following)
        if kind == "prose" and self._block and MARKER_LINE.fullmatch(line):
            self._block.append(line)
            self._end_block()
            return
        listed = self._listed(line) if kind in ("prose", "heading") else None
        if kind == "prose" and not listed:
            self._add_prose(self._start_prose(line))
            self._last_line = line
            self._end_prose_line()
            return
        if line.strip() or kind == "code" or not _BOLD.fullmatch(self._sentence):
            self._end_sentence()
        if kind != self._block_kind:
            self._end_block()
        if kind in ("code", "block"):
            self._block.append(line)
            self._block_kind = "code" if kind == "code" else "block"
            return
        if line.strip():
            self._emit(line, listed or _KINDS.get(kind, "other"))
        elif self._sentence:
            self._sentence += line
            self._last_line = ""
        else:
            self._lead += line

    def _is_entry(self, line: str) -> bool:
        return self._in_sources and _ENTRY.match(line) is not None

    def _listed(self, line: str) -> Kind | None:
        """The line's kind, if it heads a list of sources or is in one."""
        if self._is_entry(line):
            return "entry"
        self._in_sources = _SOURCES.fullmatch(line) is not None
        return "other" if self._in_sources else None

    def _start_prose(self, line: str) -> str:
        """The line's prose, after its bullet."""
        self._end_block()
        self._in_sources = False
        if self._sentence and is_wrapped(self._last_line, line):
            return line
        self._end_sentence()
        lead = _LEAD.match(line)
        assert lead is not None
        self._lead += lead[0]
        return line[lead.end() :]

    def _add_prose(self, text: str) -> None:
        self._sentence += text
        if len(self._sentence) >= self._next_cut:
            self._cut(whole=False)

    def _end_prose_line(self) -> None:
        if _FINISHED.match(self._sentence):
            self._end_sentence()

    def _end_sentence(self, last: bool = False) -> None:
        self._cut(whole=True)
        text, self._sentence, self._next_cut = self._sentence, "", 0
        if text:
            # A line in bold is a heading, unless it is all that is left to say.
            self._emit_prose(text, is_heading=not last and bool(_BOLD.fullmatch(text)))

    def _cut(self, whole: bool) -> None:
        """Emit the sentences that are followed by another."""
        text, start = self._sentence, 0
        prose = masked(text)
        bare = regex.sub(SHAPE, lambda marker: " " * len(marker[0]), prose)
        quotes = [quote.span() for quote in _QUOTATION.finditer(prose)][::-1]
        for end in sorted({*sentences.ends(bare), *(m.end() for m in _CITED_END.finditer(prose))}):
            end = after.end() if (after := _MARKERS_AFTER.match(prose, end)) else end
            while quotes and quotes[-1][1] <= end:
                quotes.pop()
            if end <= start or (quotes and quotes[-1][0] < end):
                continue
            if not whole and (len(text) - end < _LOOKAHEAD or _is_open(bare[start:end])):
                break
            self._emit_prose(text[start:end])
            start = end
        self._sentence = text[start:]
        self._next_cut = len(self._sentence) * 9 // 8

    def _emit_prose(self, text: str, is_heading: bool = False) -> None:
        self._emit(text, "label" if is_heading or _ASKS.match(text) else "sentence")

    def _end_block(self) -> None:
        if self._block:
            text, self._block = "".join(self._block), []
            self._emit(text, self._block_kind)

    def _emit(self, text: str, kind: Kind) -> None:
        body = text.strip()
        if text and not body:
            self._lead += text
            return
        before = len(text) - len(text.lstrip())
        self._pieces.append(Piece(self._lead + text[:before], body, kind))
        self._lead = text[before + len(body) :]

    def _taken(self) -> list[Piece]:
        pieces, self._pieces = self._pieces, []
        self._open = self._open[sum(len(one.lead) + len(one.text) for one in pieces) :]
        self._has_begun |= bool(pieces)
        return pieces


def _has_content(line: str) -> bool:
    return any(map(str.isalnum, line)) and not MARKER_LINE.fullmatch(line)


def _is_open(prose: str) -> bool:
    """Whether code, a link, a formula or a quotation has begun, and may yet be closed."""
    return bool(_UNCLOSED.search(regex.sub(r"\[[^\[\]]*+\]", "", _QUOTATION.sub("", prose))))
