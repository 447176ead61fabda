"""Markers and marks in text.

They are read as `[n]` and `[unverified]`, and other styles are applied afterwards.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import regex

from pickcite.citations.markdown import in_prose, masked
from pickcite.citations.options import UNVERIFIED, MarkerStyle
from pickcite.text.sentences import CLOSERS, STOPS
from pickcite.verification import Source

_FORMATS = {"bracket": "[{}]", "paren": "({})", "curly": "{{{}}}", "caret": "^{}"}
_LOOKALIKES = {
    "paren": (r"\((\d+)\)", r"( \1 )"),
    "curly": (r"\{(\d+)\}", r"{ \1 }"),
    "caret": (r"\^(\d+)", r"^ \1"),
}

SHAPE = (
    r"\[(?:\^|(?i:source|doc|document) ?)?\d{1,6}(?:, ?\d{1,6}|[-–]\d{1,3})*+\]"
    rf"|[【［]\d{{1,3}}[】］]|{regex.escape(UNVERIFIED)}"
)
"""What may be a marker, or a mark."""

HALF_MARKER = regex.compile(r" ?[\[【［][\d, ]*\Z")

_SHAPE = regex.compile(SHAPE)
_NAMED = r"(?i:source|doc|document) ?(?P<number>\d{1,3})"
# As hosted models write them: "[[2]](url)", "【2†L1-L3】", "[Source 1, Source 2]".
_ORNATE = (
    rf"(?:(?<![\w\]])|(?=\[\[\d+\]\](?:[{STOPS}(]|$)))"
    r"\[\[(?P<number>\d{1,3})\]\](?:\((?:[^()\s]|\([^()\s]*+\))*+\))?"
    r"|【(?P<number>\d{1,3})(?::\d+)?†[^【】\n]*+】"
    rf"|\[{_NAMED}(?:(?:[,;]| and) ?{_NAMED})++\]"
)
_WORD_BEFORE = regex.compile(r"(?r)\w{1,40} ")
_NAME_BEFORE = regex.compile(r"(?r)[A-Za-z_]\w{0,40}(?<![^\W_A-Za-z0-9])(?:\[\w{1,20}\])*")
_CLAUSE_END = regex.compile(rf"(?:{SHAPE})*+[{CLOSERS}]*+ *+(?:[{STOPS},;:|](?!\w)|$)", regex.M)
_SPACED_MARKER = regex.compile(rf" (?:{SHAPE})")


@dataclass(frozen=True)
class MarkerGroup:
    """A run of markers. A mark has no number."""

    start: int
    end: int
    numbers: tuple[int, ...]


def find(text: str, sources: Mapping[int, Source]) -> list[MarkerGroup]:
    """The markers in prose, as against an index such as `items[0]` or an interval."""
    prose, groups = masked(text), list[MarkerGroup]()
    for match in _SHAPE.finditer(prose):
        numbers = _numbers(match[0])
        follows = bool(groups) and prose[groups[-1].end : match.start()] in ("", " ", ",", ", ")
        if not _is_marker(prose, match, numbers, sources, follows):
            continue
        start = match.start()
        if follows:
            earlier = groups.pop()
            start, numbers = earlier.start, (*earlier.numbers, *numbers)
        groups.append(MarkerGroup(start, match.end(), tuple(dict.fromkeys(numbers))))
    return groups


def _numbers(marker: str) -> tuple[int, ...]:
    found: list[int] = []
    for first, last in regex.findall(r"(\d+)(?:[-–](\d+))?", marker):
        found += [*range(int(first), int(last or first)), int(last or first)]
    return tuple(found)


def _is_marker(
    prose: str,
    match: regex.Match[str],
    numbers: tuple[int, ...],
    sources: Mapping[int, Source],
    follows_one: bool,
) -> bool:
    if not numbers:
        return True
    name = None if follows_one else _NAME_BEFORE.match(prose, 0, match.start())
    if len(numbers) == 1 and not (name and match[0][1].isdigit() and match[0][0] == "["):
        return not _is_value(prose, match, numbers[0], sources)
    written = (name[0] if name else "") + match[0]
    if not sources.keys() >= set(numbers) or any(written in s.text for s in sources.values()):
        return False
    if name:
        return _CLAUSE_END.match(prose, match.end()) is not None
    return _SPACED_MARKER.match(prose, match.end()) is None


def _is_value(
    prose: str, match: regex.Match[str], number: int, sources: Mapping[int, Source]
) -> bool:
    """As in "shape [768]": a source has those words, or no source's number is nearly so high."""
    word = _WORD_BEFORE.match(prose, 0, match.start())
    if word and any(word[0] + match[0] in source.text for source in sources.values()):
        return True
    return match[0][1].isdigit() and len(str(number)) > len(str(max(sources, default=0)))


def standard(text: str, mark: str) -> str:
    """With other models' markers and the user's own mark in the form that is read."""
    pattern = regex.compile(_ORNATE + rf"|{regex.escape(mark)}" * bool(mark), regex.M)
    return _in_place_of(
        text, pattern, lambda m: write(map(int, m.captures("number")), "bracket") or UNVERIFIED
    )


def without_marks(text: str, mark: str) -> str:
    marks = "|".join(map(regex.escape, filter(None, (mark, UNVERIFIED))))
    return _in_place_of(text, regex.compile(f" ?(?:{marks})"), lambda _: "")


def _in_place_of(
    text: str, pattern: regex.Pattern[str], new: Callable[[regex.Match[str]], str]
) -> str:
    def change(prose: str) -> str:
        code = masked(prose, code_only=True)
        return pattern.sub(lambda m: new(m) if code[m.start()] == m[0][0] else m[0], prose)

    return in_prose(text, change) if pattern.search(text) else text


def without(text: str, groups: Iterable[MarkerGroup]) -> str:
    """The text without these markers, or the blank before each."""
    pieces, position = [], 0
    for group in groups:
        pieces.append(text[position : group.start].removesuffix(" "))
        position = group.end
    return "".join([*pieces, text[position:]])


def write(numbers: Iterable[int], style: MarkerStyle) -> str:
    return "".join(_FORMATS[style].format(number) for number in numbers)


def defuse(prose: str, style: MarkerStyle) -> str:
    """Space out prose that would pass for a marker in this style, such as "(9)" or "x^2"."""
    return prose if style == "bracket" else _replaced(prose, *_LOOKALIKES[style])


def before_lookalikes(prose: str, style: MarkerStyle) -> str:
    """As much of it as `defuse` leaves alone, whatever follows."""
    return prose.partition(_FORMATS[style][0])[0].rstrip(" ,;") if style != "bracket" else prose


def in_brackets(text: str, style: MarkerStyle) -> str:
    """Prose that was shown in this style, with its markers as the model writes them."""
    return text if style == "bracket" else _replaced(text, _LOOKALIKES[style][0], r"[\1]")


def _replaced(text: str, pattern: str, template: str) -> str:
    prose = masked(text)
    return regex.sub(
        pattern, lambda m: m.expand(template) if prose[m.start()] == m[0][0] else m[0], text
    )
