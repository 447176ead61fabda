"""Markers in text. The model always writes `[n]`; other styles are applied afterwards."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import regex

from pickcite.citations.markdown import masked
from pickcite.citations.options import MarkerStyle
from pickcite.text.sentences import CLOSERS, STOPS
from pickcite.verification import Source

_FORMATS = {"bracket": "[{}]", "paren": "({})", "curly": "{{{}}}", "caret": "^{}"}
_LOOKALIKES = {
    "paren": (r"\((\d+)\)", r"( \1 )"),
    "curly": (r"\{(\d+)\}", r"{ \1 }"),
    "caret": (r"\^(\d+)", r"^ \1"),
}

SHAPE = (
    r"\[(?:\^|(?i:source|doc|document) ?)?\d{1,3}(?:(?:, ?|[-–])\d{1,3})*+\]|[【［]\d{1,3}[】］]"
)
"""What may be a marker, as any model writes them. A longer number is a year or an index."""

HALF_MARKER = regex.compile(r" ?[\[【［][\d, ]*\Z")

_SHAPE = regex.compile(SHAPE)
_NAME_BEFORE = regex.compile(r"(?r)[A-Za-z_]\w{0,40}(?<![^\W_A-Za-z0-9])(?:\[\w{1,20}\])*")
_CLAUSE_END = regex.compile(rf"(?:{SHAPE})*+[{CLOSERS}]*+ *+(?:[{STOPS},;:|](?!\w)|$)", regex.M)
_SPACED_MARKER = regex.compile(rf" (?:{SHAPE})")


@dataclass(frozen=True)
class Group:
    """A run of markers."""

    start: int
    end: int
    numbers: tuple[int, ...]


def find(text: str, sources: Mapping[int, Source]) -> list[Group]:
    """The markers in prose, as against an index such as `items[0]` or an interval."""
    prose, groups = masked(text), list[Group]()
    for match in _SHAPE.finditer(prose):
        numbers = _numbers(match[0])
        follows = bool(groups) and prose[groups[-1].end : match.start()] in ("", " ", ",", ", ")
        if not _is_marker(prose, match, numbers, sources, follows):
            continue
        start = match.start()
        if follows:
            earlier = groups.pop()
            start, numbers = earlier.start, (*earlier.numbers, *numbers)
        groups.append(Group(start, match.end(), tuple(dict.fromkeys(numbers))))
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
    name = None if follows_one else _NAME_BEFORE.match(prose, 0, match.start())
    if len(numbers) == 1 and not (name and match[0][1].isdigit() and match[0][0] == "["):
        return True
    written = (name[0] if name else "") + match[0]
    if not sources.keys() >= set(numbers) or any(written in s.text for s in sources.values()):
        return False
    if name:
        return _CLAUSE_END.match(prose, match.end()) is not None
    return _SPACED_MARKER.match(prose, match.end()) is None


def without(text: str, groups: Iterable[Group]) -> str:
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


def in_brackets(text: str, style: MarkerStyle) -> str:
    """Prose that was shown in this style, with its markers as the model writes them."""
    return text if style == "bracket" else _replaced(text, _LOOKALIKES[style][0], r"[\1]")


def _replaced(text: str, pattern: str, template: str) -> str:
    prose = masked(text)
    return regex.sub(
        pattern, lambda m: m.expand(template) if prose[m.start()] == m[0][0] else m[0], text
    )
