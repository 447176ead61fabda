"""A piece of an answer, taken apart at its markers so that only they are changed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import regex

from pickcite.citations import markers
from pickcite.citations.markdown import closing_fence, masked
from pickcite.citations.options import CitationOptions
from pickcite.citations.pieces import MARKER_LINE, Piece
from pickcite.citations.records import CheckedClaim, Citation, Evidence, Marker
from pickcite.citations.results import CitedText
from pickcite.text import sentences
from pickcite.text.sentences import STOPS
from pickcite.text.terms import CLAUSE_WORDS, standing_alone, terms
from pickcite.verification import Finding, Source

_ROW_TAIL = regex.compile(r"(?r)\s*(?:(?<!\\)\|\s*)*")
_TAIL = regex.compile(rf"(?r)\s*(?:[{STOPS}]+|[:：,;\\])?")
_BLOCKS = ("code", "block")


@dataclass(frozen=True)
class Clause:
    """A claim: prose, with a run of markers between each two parts."""

    parts: list[str]
    groups: list[tuple[int, ...]]

    @property
    def text(self) -> str:
        *cited, last = self.parts
        return "".join([*(part.removesuffix(" ") for part in cited), last]).strip(" ,;")

    @property
    def cited(self) -> list[int]:
        return list(dict.fromkeys(number for group in self.groups for number in group))

    def citing(self, numbers: Sequence[int]) -> list[tuple[int, ...]]:
        """Its groups with just these sources. Each that is right stays where it stands."""
        groups = [tuple(n for n in numbers if n in group) for group in self.groups]
        missing = tuple(number for number in numbers if number not in self.cited)
        at = next((at for at, group in enumerate(groups) if not group), -1)
        groups[at] += missing
        return [group or (numbers[0],) for group in groups]


@dataclass(frozen=True)
class Ruling:
    """What a clause is shown with: markers for its evidence, the mark, or neither."""

    finding: Finding
    is_cited: bool = False
    has_failed: bool = False


@dataclass(frozen=True)
class AnswerDraft:
    piece: Piece
    clauses: list[Clause]

    @classmethod
    def parse(cls, piece: Piece, sources: Mapping[int, Source]) -> Self:
        if piece.kind in _BLOCKS:
            return cls(piece, [_block(piece.text, sources)])
        parts, groups, position = [], [], 0
        for group in markers.find(piece.text, sources):
            parts.append(piece.text[position : group.start])
            groups.append(group.numbers)
            position = group.end
        parts.append(piece.text[position:])
        if piece.kind != "sentence":
            return cls(piece, [Clause(parts, groups)])
        if groups and not parts[-1] and (at := _place(parts[-2], _TAIL)):
            # "It leaves. [1]" becomes "It leaves [1]."
            parts[-2:] = parts[-2][:at] + " ", parts[-2][at:].strip()
        return cls(piece, _clauses(parts, groups))

    @property
    def has_words(self) -> bool:
        return any(regex.search(r"[^\W_]", clause.text) for clause in self.clauses)

    @property
    def before_marker(self) -> str:
        """Its text, up to where its first marker stands or would stand."""
        return self.piece.lead + self._with_places(self.clauses[0], wanted=True).parts[0]

    def write(
        self, rulings: Sequence[Ruling], sources: Mapping[int, Source], options: CitationOptions
    ) -> CitedText:
        text, style = self.piece.lead, options.marker_style
        citations, claims = list[Citation](), list[CheckedClaim]()
        placed, marks = list[Marker](), list[tuple[int, int]]()
        for clause, ruling in zip(self.clauses, rulings, strict=True):
            finding, mark = ruling.finding, options.unsupported_mark * ruling.has_failed
            numbers = [span.source_number for span in finding.evidence if ruling.is_cited]
            clause = self._with_places(clause, wanted=bool(numbers or mark))
            groups = clause.citing([*dict.fromkeys(numbers)]) if numbers else clause.groups
            is_prose = self.piece.kind not in _BLOCKS
            *cited, last = (markers.defuse(p, style) if is_prose else p for p in clause.parts)
            start = end = len(text)
            for part, group in zip(cited, groups, strict=True):
                end, text = (
                    len(text) + len(part.rstrip(None if is_prose else "\n\t >")),
                    text + part,
                )
                for number in group if numbers else ():
                    first, text = len(text), text + markers.write([number], style)
                    placed.append(Marker(first, len(text), number))
                marks += [(len(text), len(text) + len(mark))] if mark else []
                text += mark
            text += last
            end = len(text) if not cited or regex.search(r"\w", last) else end
            if claims:
                start += len(text[start:end]) - len(text[start:end].lstrip(" ,;"))
            evidence = tuple(
                Evidence(span.source_number, sources[span.source_number], span.start, span.end)
                for span in finding.evidence
            )
            spans = _spans(finding.unsupported_words, text, start, end, marks)
            claims.append(
                CheckedClaim(start, end, finding.verdict, finding.support, evidence, (*spans,))
            )
            citations += (
                Citation(
                    *(one.source_number, one.source, start, end),
                    *(one.source_start, one.source_end, finding.support),
                )
                for one in evidence
                if ruling.is_cited
            )
        return CitedText(text, tuple(citations), tuple(placed), tuple(claims), tuple(marks))

    def _with_places(self, clause: Clause, wanted: bool) -> Clause:
        """With at least one place for a marker or a mark, or else with none."""
        *cited, last = clause.parts
        if self.piece.kind in _BLOCKS:
            [block] = clause.parts[:1]
            if not wanted:
                return Clause([block], [])
            return Clause([block + self._below(block), ""], clause.groups or [()])
        if not wanted:
            return Clause(["".join([*(part.removesuffix(" ") for part in cited), last])], [])
        if clause.groups:
            return clause
        at = _place(last, _ROW_TAIL if self.piece.kind in ("row", "header") else _TAIL)
        return replace(clause, parts=[last[:at] + " ", last[at:]], groups=[()])

    def _below(self, block: str) -> str:
        """Up to where a block's marker goes: on a line of its own, in the block's list or quote."""
        indent = regex.sub(r"[^>\s]", " ", self.piece.lead.rpartition("\n")[2])
        if not regex.match(r"[^\w`~]*(?:\d+[.)] +)?(?:```|~~~)", block):
            return "\n"
        closing = closing_fence(block).replace("\n", f"\n{indent}")
        last_line = (block + closing).rpartition("\n")[2]
        return f"{closing}\n{last_line.rstrip('`~')}"


def _block(text: str, sources: Mapping[int, Source]) -> Clause:
    above, _, last = text.rpartition("\n")
    is_marked = above and MARKER_LINE.fullmatch(last) and not closing_fence(above)
    if not is_marked or not (groups := markers.find(last, sources)):
        return Clause([text], [])
    return Clause([above.rstrip(), ""], [groups[0].numbers])


def _spans(
    words: Sequence[str], text: str, start: int, end: int, marks: Sequence[tuple[int, int]]
) -> Iterator[tuple[int, int]]:
    """Where the words stand in a claim. Of two that overlap, the longer."""
    pattern = "|".join(map(standing_alone, sorted(filter(None, words), key=len, reverse=True)))
    found = regex.compile(pattern or "(*FAIL)", cache_pattern=False).finditer(text, start, end)
    return (m.span() for m in found if not any(a < m.end() and m.start() < b for a, b in marks))


def _place(prose: str, tail: regex.Pattern[str]) -> int:
    """Where a marker goes: in a row's last cell, or before a stop that is not a word's own."""
    match = tail.match(masked(prose))
    assert match is not None
    if match[0].strip() == "." and sentences.abbreviates(prose, match.start()):
        return len(prose.rstrip())
    return match.start()


def _clauses(parts: list[str], groups: list[tuple[int, ...]]) -> list[Clause]:
    """Each marker ends a claim, except after a few words: "Dogs [1] and bikes [2] may board"."""
    clauses, start = [], 0
    for at in range(len(groups) - 1):
        words = (len(terms("".join(some))) for some in (parts[start : at + 1], parts[at + 1]))
        if min(words) >= CLAUSE_WORDS:
            clauses.append(Clause([*parts[start : at + 1], ""], groups[start : at + 1]))
            start = at + 1
    return [*clauses, Clause(parts[start:], groups[start:])]
