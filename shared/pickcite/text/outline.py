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
_TITLE_LEVEL = 7


@dataclass(frozen=True)
class Place:
    above: tuple[int, ...]
    """The passages that give this one its meaning, by their positions."""
    section: int
    """The position of the heading at which its section starts, or -1."""


def places(text: str, passages: Sequence[tuple[int, int]]) -> Iterator[Place]:
    headings: dict[int, int] = {}
    lead_in: tuple[int, ...] = ()
    header: tuple[int, ...] = ()
    section, last_end, in_item = -1, 0, False
    for at, (start, end) in enumerate(passages):
        passage, breaks = text[start:end], text.count("\n", last_end, start) if at else 2
        if breaks:
            is_row = passage.startswith("|")
            in_item = is_row or bool(ITEM.match(passage)) or passage.startswith(("```", "~~~"))
            header = header if is_row and breaks == 1 else ()
            # The lines that follow a lead-in without a gap are its list, with or without bullets.
            lead_in = lead_in if in_item or breaks == 1 or lead_in == (at - 1,) else ()
        if level := _level(text, start, end) if breaks and not in_item else 0:
            headings = {up: place for up, place in headings.items() if up < level}
            lead_in = lead_in * (level == _TITLE_LEVEL)
            section = section if level == _TITLE_LEVEL else at
        yield Place((*headings.values(), *lead_in, *header), section)
        if level:
            headings[level] = at
        elif passage.startswith("|"):
            header = header or (at,)
        elif _LEAD_IN.match(passage) and not (in_item and lead_in):
            lead_in = (at,)
        last_end = end


def _level(text: str, start: int, end: int) -> int:
    """Of the heading that a passage at the start of a line is, or 0."""
    if hashes := _HASHES.match(text, start, end):
        return len(hashes[0])
    if underline := _UNDERLINE.match(text, end):
        return 1 if underline[1] == "=" else 2
    return _TITLE_LEVEL if _LINE_END.match(text, end) and _TITLE.fullmatch(text[start:end]) else 0
