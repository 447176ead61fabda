"""A text cut into passages (sentences, items, rows and code), and those packed into chunks."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise, zip_longest

import regex

from pickcite.text import sentences

CHUNK_SIZE = 1000
SEARCHED = 5
"""How many passages a search gives, unless it is told another number."""
PART_TOKENS = 3000
"""Of a long text, what a model reads at a time, however long its context is.

Attention is quadratic, and an extraction's grammar takes time for each word.
"""

_MAX_LENGTH = 800
# Text is wrapped between these widths, and a wrapped line is at least so full.
_MIN_WIDTH, _MAX_WIDTH, _FULL = 20, 160, 0.7
_BLOCK = regex.compile(r"(?ms)^[ \t]*+(`{3,}+|~{3,}+)[^\n`]*+\n.*?(?:^[ \t]*+\1|\Z)|^[^\n]*")
_STRUCTURE = regex.compile(r"\s*(?:#+ |\||```|~~~)")
_UNDIVIDED = regex.compile(r"\s*(?:#+ |\|)")
ITEM = regex.compile(
    r"\s*(?:[-*+•▪◦]|\d{1,2}[.)]|(?:[a-z]|[ivx]+)\)|\d{1,2}(?:\.\d{1,2})+\.(?=\s\p{Lu}))\s"
)


def passages(text: str) -> Iterator[tuple[int, int]]:
    """Each passage's start and end, without the blanks around it."""
    for start, end, is_code in _paragraphs(text):
        item = ITEM.match(text, start, end)
        first = item.end() if item else start
        is_whole = is_code or _UNDIVIDED.match(text, start, end)
        ends = () if is_whole else (first + at for at in sentences.ends(text[first:end]))
        for a, b in pairwise([start, *ends, end]):
            yield from _bounded(text, a, b)


def chunks(text: str, found: Iterable[tuple[int, int]] | None = None) -> Iterator[tuple[int, int]]:
    """Runs of passages, of a paragraph or so, that a model is shown. None exceeds `CHUNK_SIZE`."""
    run: list[tuple[int, int]] = []
    for passage in passages(text) if found is None else found:
        run.append(passage)
        while run[-1][1] - run[0][0] > CHUNK_SIZE:
            cuts = [at for at in range(1, len(run)) if run[at][0] - run[0][0] > CHUNK_SIZE // 4]
            cut = max(
                cuts or [len(run) - 1], key=lambda at: (_break(text, *run[at - 1 : at + 1]), at)
            )
            yield run[0][0], run[cut - 1][1]
            del run[:cut]
    if run:
        yield run[0][0], run[-1][1]


def _break(text: str, before: tuple[int, int], after: tuple[int, int]) -> tuple[bool, bool, int]:
    """How good a place for a cut: not after a heading or lead-in, before a heading, at a blank."""
    leads_in = text.startswith("#", before[0]) or text.endswith(":", *before)
    return (
        not leads_in,
        text.startswith("#", after[0]),
        min(2, text.count("\n", before[1], after[0])),
    )


def is_wrapped(line: str, following: str, usual: int = 0) -> bool:
    """Whether the break between two lines is only a typesetter's, in text of the `usual` width."""
    line, words = line.rstrip(), following.split(None, 1)
    if not line or not words or ITEM.match(following) or line.endswith((":", "**")):
        return False
    if _STRUCTURE.match(line) or _STRUCTURE.match(following):
        return False
    width = max(len(line), len(following), usual, _MIN_WIDTH)
    return words[0][0].islower() or _FULL * width <= len(line) + len(words[0]) <= _MAX_WIDTH


def _paragraphs(text: str) -> Iterator[tuple[int, int, bool]]:
    blocks, start = list(_BLOCK.finditer(text)), 0
    usual = _usual_width(text)
    for block, following in zip_longest(blocks, blocks[1:]):
        if following is None or not is_wrapped(block[0], following[0], usual):
            yield start, block.end(), bool(block[1])
            start = block.end()


def _usual_width(text: str) -> int:
    """Half of the text is in lines no longer than this. Tables are never wrapped."""
    widths = sorted(len(line) for line in text.split("\n") if not _STRUCTURE.match(line)) or [0]
    return widths[bisect_left(list(accumulate(widths)), sum(widths) / 2)]


def _bounded(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """A long stretch with no punctuation is cut at a line's end, or else at a blank."""
    while start < end:
        cut = min(end, start + _MAX_LENGTH)
        if cut < end:
            breaks = (text.rfind(blank, start + _MAX_LENGTH // 2, cut) for blank in "\n ")
            cut = next((at for at in breaks if at > 0), cut)
        piece = text[start:cut]
        if stripped := piece.strip():
            first = start + len(piece) - len(piece.lstrip())
            yield first, first + len(stripped)
        start = cut
