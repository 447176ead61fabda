"""What the reader of each format makes of a file: paragraphs, grids, and what it leaves out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import regex

BULLET, NOTE, TICKED, UNTICKED = "-", "[^", "☒", "☐"

# Until a paragraph is whole, characters that no XML can hold enclose each run of these.
_RAISED, _LOWERED, _STRUCK = "\x01{}\x02", "\x03{}\x04", "\x05{}\x06"
_ENCLOSED = regex.compile(r"([\x01\x03\x05])([^\x01-\x06]*+)[\x02\x04\x06]")
_UNSEEN = regex.compile(r"[\x00-\x08\x0e-\x1f\x7f\xad\u200b\ufeff]")
_BLANKS = regex.compile(r"\s{2,}+")
_BOXES = str.maketrans("🗹🗷🗵⌧◻□❑❒🞎", "☑☒☒☒☐☐☐☐☐")


@dataclass(frozen=True)
class Paragraph:
    text: str
    level: int = 0
    """Of a heading."""
    label: str = ""
    """The bullet or number before it."""
    depth: int = 0
    """Within its list."""
    is_code: bool = False


@dataclass(frozen=True)
class Grid:
    """A table, with a merged cell's text under each of its columns and in each of its rows."""

    rows: Sequence[Sequence[str]]
    header: int = 1
    """How many rows its header has."""
    numbers: Sequence[int] = ()
    """Of a sheet's rows."""


@dataclass(frozen=True)
class Division:
    """Where a slide, a sheet, a chapter or a page header starts."""

    name: str = ""
    unit: str = ""
    is_searched_by_heading: bool = False
    """Whether it is so long that a place in it also needs its heading."""


@dataclass(frozen=True)
class Omission:
    kind: str


@dataclass(frozen=True)
class Aside:
    """A footnote or a text box, which is read after the paragraph that it hangs on."""

    blocks: Sequence["Block"]


Block: TypeAlias = Paragraph | Grid | Division | Omission | Aside
Piece: TypeAlias = str | Block

HIDDEN, DELETED = Omission("hidden text"), Omission("deleted text")
IMAGE, OBJECT, COMMENT = Omission("images"), Omission("embedded objects"), Omission("comments")
BREAK = Paragraph("")


def styled(text: str, raised: bool = False, lowered: bool = False, struck: bool = False) -> str:
    """Type that changes what the words say. Without it, 10³ would be 103."""
    text = (_RAISED if raised else _LOWERED if lowered else "{}").format(text)
    return _STRUCK.format(text) if struck else text


def in_font(text: str, font: str | None) -> str:
    """In Symbol "m" is a μ, and in Wingdings "þ" is a ticked box."""
    if not font or not font.startswith(("Symbol", "Wingdings", "Webdings")):
        return text
    from mammoth.docx.dingbats import dingbats

    codes = (dingbats.get((font, ord(one) % 0xF000), ord(one)) for one in text)
    return "".join(map(chr, codes)).translate(_BOXES)


def paragraphs(
    pieces: Iterable[Piece], level: int = 0, label: str = "", depth: int = 0
) -> list[Block]:
    """Words that follow each other become a paragraph. The first takes the label and the level."""
    blocks, words, later = list[Block](), list[str](), list[Block]()
    for piece in (*pieces, BREAK):
        if isinstance(piece, str):
            words.append(piece)
        elif isinstance(piece, (Omission, Aside)):
            later.append(piece)
        else:
            if words and (text := _finished("".join(words))):
                blocks.append(Paragraph(text))
            blocks += later if piece is BREAK else [*later, piece]
            words, later = [], []
    return _headed(blocks, level, label, depth) if level or label else blocks


def _headed(blocks: list[Block], level: int, label: str, depth: int) -> list[Block]:
    at, first = next(
        ((at, one) for at, one in enumerate(blocks) if isinstance(one, Paragraph | Grid)), (0, None)
    )
    if isinstance(first, Paragraph) and not first.is_code and not (label and first.label):
        blocks[at] = Paragraph(first.text, level or first.level, label or first.label, depth)
    elif label not in ("", BULLET):
        blocks.insert(0, Paragraph("", level, label, depth))
    return blocks


def footnote(mark: str, pieces: Iterable[Piece]) -> list[Piece]:
    return [f"{NOTE}{mark}]", Aside(paragraphs(pieces, label=f"{NOTE}{mark}]:"))]


def _finished(text: str) -> str:
    if not text.isprintable():
        text = text.replace("\x06\x05", "").replace("\x02\x01", "").replace("\x04\x03", "")
        text = _UNSEEN.sub("", _ENCLOSED.sub(_marked, _ENCLOSED.sub(_marked, text)))
    if "  " in text or "\n" in text:
        text = _BLANKS.sub(
            lambda found: "\n" if "\n" in found[0] else "\t" if "\t" in found[0] else " ", text
        )
    return text.strip()


def _marked(found: regex.Match[str]) -> str:
    kind, inside = found.groups()
    before, words, after = inside.partition(inside.strip() or "\0")
    follows_a_digit = found.string[found.start() - 1 : found.start()].isdigit()
    if kind == "\x05":
        mark = "~~"
    elif kind == "\x03":  # H2O reads as it should.
        mark = "~" * follows_a_digit
    else:  # So do 1st, ® and [1].
        is_plain = regex.fullmatch(r"\p{L}{2,}|\W+|\[.*\]", words)
        mark = "" if is_plain else "^"
    return f"{before}{mark}{words}{mark}{after}" if words else inside
