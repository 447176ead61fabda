"""Where each passage of a text stands: under which headings, header row or lead-in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import regex

from pickcite.text.passages import ITEM
from pickcite.text.sentences import CLOSERS, STOPS

_HASHES = regex.compile(r"#{1,6}(?= )")
_UNDERLINE = regex.compile(r"[ \t]*\r?\n([=-])\1{2,}[ \t]*(?:\r?\n|\Z)")
_LINE_END = regex.compile(r"[ \t\r]*(?:\n|\Z)")
# Text from a PDF has no markup, and a heading there is a short line that is no sentence.
_TITLE = regex.compile(rf"(?=.*\p{{L}})[^|`~\n]{{1,80}}(?<![{STOPS},;:：][{CLOSERS}]*)")
_LEAD_IN = regex.compile(rf"(?r)[:：][{CLOSERS}]*")
# The rows above a line of dashes, or else the first.
_HEADER = regex.compile(r"(?m)(?:[ \t]*\|.*\n){1,4}?(?=[ \t]*\|[ :|]*-[-: |\r]*$)|.*")
_TITLE_LEVEL, _HEADER_PASSAGES = 7, 4


@dataclass(frozen=True)
class Place:
    above: tuple[int, ...]
    """The passages that give this one its meaning, by their positions."""
    section: int
    """The position of the heading at which its section starts, or -1."""
    inherited: tuple[str, ...] = ()
    """The lines that do so from before the text, where that was cut from a longer one."""


def places(text: str, passages: Sequence[tuple[int, int]], before: str = "") -> Iterator[Place]:
    """`before` has what `headings_of` gave for this text."""
    headings: dict[int, int] = {}
    lead_in: tuple[int, ...] = ()
    header: tuple[int, ...] = ()
    row: tuple[int, ...] = ()
    inherited = tuple(before.splitlines())
    header_end = 0 if any(line.startswith("|") for line in inherited) else None
    section, last_end, in_item = -1, 0, False
    for at, (start, end) in enumerate(passages):
        passage, breaks = text[start:end], text.count("\n", last_end, start) if at else 2
        if breaks:
            is_row = passage.startswith("|")
            in_item = is_row or bool(ITEM.match(passage)) or passage.startswith(("```", "~~~"))
            if at and not (is_row and breaks == 1):
                header, header_end = (), None
                inherited = tuple(line for line in inherited if not line.startswith("|"))
            if is_row and header_end is None:
                header_end = _HEADER.match(text, start).end()  # type: ignore[union-attr]
            # The lines that follow a lead-in without a gap are its list, with or without bullets.
            if not (in_item or breaks == 1 or lead_in == (at - 1,)):
                lead_in = ()
            row = ()
        if level := _level(text, start, end) if breaks and not in_item else 0:
            headings = {up: place for up, place in headings.items() if up < level}
            inherited = tuple(x for x in inherited if 0 < len(_hashes(x)) < level)
            lead_in = lead_in * (level == _TITLE_LEVEL)
            section = section if level == _TITLE_LEVEL else at
        yield Place((*headings.values(), *lead_in, *header, *row), section, inherited)
        if level:
            headings[level] = at
        elif start < (header_end or 0):
            header = (*header, at)[:_HEADER_PASSAGES]
        elif passage.startswith("|"):
            row = (at,)  # A long row is several passages, and its first cell says what it is of.
        elif _LEAD_IN.match(passage) and not (in_item and lead_in):
            lead_in = (at,)
        last_end = end


def headings_of(
    text: str, passages: Sequence[tuple[int, int]], parts: Sequence[tuple[int, int]]
) -> Iterator[str]:
    """For each run of passages, the headings, the lead-in and the header that it stands under."""
    starts = {start for start, _ in parts}
    for (start, _), place in zip(passages, places(text, passages), strict=True):
        if start in starts:
            yield "\n".join(" ".join(text[slice(*passages[at])].split()) for at in place.above)


def _hashes(line: str) -> str:
    return found[0] if (found := _HASHES.match(line)) else ""


def _level(text: str, start: int, end: int) -> int:
    """Of the heading that a passage at the start of a line is, or 0."""
    if hashes := _HASHES.match(text, start, end):
        return len(hashes[0])
    if underline := _UNDERLINE.match(text, end):
        return 1 if underline[1] == "=" else 2
    return _TITLE_LEVEL if _LINE_END.match(text, end) and _TITLE.fullmatch(text[start:end]) else 0
