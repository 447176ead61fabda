"""Cells, merged or not, as grids in which each value stands under its own heading."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

import regex

from pickcite.files.documents.blocks import (
    BULLET,
    NOTE,
    Aside,
    Block,
    Division,
    Grid,
    Omission,
    Paragraph,
    Piece,
    paragraphs,
)

MAX_CELLS = 4_000_000
HIDDEN_SHEET, HIDDEN_CELLS = Omission("hidden sheets"), Omission("hidden rows or columns")
UNSAVED = Omission("formulas without a saved result")

_MAX_HEADER = 4
_BETWEEN_DIGITS = regex.compile(r"(?<=\d)[\n\t](?=\d)")
_VALUE = regex.compile(r"[^\p{L}]*\d[^\p{L}]*")


@dataclass(frozen=True, eq=False, slots=True)
class Cell:
    """A merged one stands in each of its slots."""

    text: str
    blocks: Sequence[Block] = ()

    @classmethod
    def of(cls, pieces: Iterable[Piece]) -> "Cell":
        blocks = paragraphs(pieces)
        return cls(on_one_line("\n".join(_lines(blocks))), blocks)


Slots: TypeAlias = list[Cell | None]


class Cells:
    def __init__(self) -> None:
        self.rows = defaultdict[int, dict[int, Cell]](dict)
        self._count = 0

    def put(self, cell: Cell, rows: Sequence[int], columns: Sequence[int]) -> None:
        self._count += len(rows) * len(columns)
        _check(self._count)
        for row in rows:
            self.rows[row].update(dict.fromkeys(columns, cell))

    def table(self, header: int = 0) -> list[Block]:
        """`header` is the number of rows that the file declares as that."""
        rows = [row for _, row in sorted(self.rows.items())]
        cells = dict.fromkeys(cell for row in rows for _, cell in sorted(row.items()))
        numbers = [number for number, row in sorted(self.rows.items()) if _filled(row)]
        slots = _slots([self.rows[number] for number in numbers])
        if not slots or len(slots[0]) == 1:
            return [block for cell in cells for block in cell.blocks]
        is_data = len(slots) > 1 and not any(map(_is_section, _filled(self.rows[numbers[0]])))
        is_data = is_data and len(_filled(self.rows[numbers[0]])) > 1
        if any(map(_is_section, cells)) and not is_data:
            return list(_laid_out(rows))
        header = sum(number < header for number in numbers)
        return [_grid(slots, header), *(one for cell in cells for one in _beside(cell.blocks))]

    def sheet(self, name: str, hidden: Container[int]) -> list[Block]:
        """`hidden` has the numbers of the rows that are."""
        blocks: list[Block] = [Division(f'sheet "{name}"'), Paragraph(name, level=1)]
        for numbers in self._tables(hidden):
            blocks.append(_grid(_slots([self.rows[number] for number in numbers]), 0, numbers))
        cells = dict.fromkeys(
            one for row in self.rows.values() for one in row.values() if one.blocks
        )
        return [*blocks, *(one for cell in cells for one in _beside(cell.blocks))]

    def _tables(self, hidden: Container[int]) -> Iterator[list[int]]:
        """After an empty row, a row of words starts a table, if it is unlike the last."""
        table, last = list[int](), -1
        for number, row in sorted(self.rows.items()):
            if not (filled := _filled(row)):
                continue
            if table and not all(at in hidden for at in range(last + 1, number)):
                before = _filled(self.rows[last])
                had_values = any(_VALUE.fullmatch(cell.text) for cell in before)
                has_values = any(_VALUE.fullmatch(cell.text) for cell in filled)
                if not has_values and (had_values or len(filled) != len(before)):
                    yield table
                    table = []
            table.append(last := number)
        if table:
            yield table


def on_one_line(text: str) -> str:
    return text if text.isprintable() else " ".join(_BETWEEN_DIGITS.sub(" / ", text).split())


def _check(count: int) -> None:
    if count > MAX_CELLS:
        raise OverflowError(f"a table is over the limit of {MAX_CELLS:,} cells")


def _filled(row: dict[int, Cell]) -> list[Cell]:
    return list(dict.fromkeys(cell for _, cell in sorted(row.items()) if cell.text))


def _slots(rows: Sequence[dict[int, Cell]]) -> list[Slots]:
    """Without the columns in which no text starts."""
    columns = sorted(
        {
            at
            for row in rows
            for at, cell in row.items()
            if cell.text and row.get(at - 1) is not cell
        }
    )
    _check(len(rows) * len(columns))
    return [list(map(row.get, columns)) for row in rows]


def _grid(slots: Sequence[Slots], header: int, numbers: Sequence[int] = ()) -> Grid:
    """A header goes on below a title, and below a cell that stands over several columns."""
    if not 0 < header < len(slots):
        header, most = 1, min(len(slots) - 1, _MAX_HEADER)
        while header < most and _goes_on(slots[:header], slots[header]):
            header += 1
    rows = [[cell.text if cell else "" for cell in row] for row in slots]
    for row, own in zip(rows, slots, strict=True):
        if len(set(own)) == 1:  # Across the whole table, it is said once.
            row[1:] = [""] * (len(row) - 1)
    return Grid(rows, header, numbers)


def _goes_on(header: Sequence[Slots], below: Slots) -> bool:
    """Whether the row below belongs to the header."""
    *above, row = header
    is_first = all(map(_is_title, above))
    if _is_title(row):
        return is_first
    pairs = zip(pairwise(row), pairwise(below), strict=True)
    parts = ((c, d) for (a, b), (c, d) in pairs if a and a.text and a is b and c is not d)
    is_parted = any(all(one and regex.search(r"\w", one.text) for one in two) for two in parts)
    return is_parted and (is_first or row[0] is below[0])


def _is_title(row: Slots) -> bool:
    filled = [cell for cell in row if cell and cell.text]
    return len(set(filled)) == 1 and (len(row) > 2 or len(filled) > 1 or row[-1] not in filled)


def _is_section(cell: Cell) -> bool:
    """Whether it holds a table, or a heading with text under it."""
    return any(
        isinstance(block, Grid) or (isinstance(block, Paragraph) and block.level and more)
        for block, more in zip(cell.blocks, [*cell.blocks[1:], None], strict=False)
    )


def _laid_out(rows: Sequence[dict[int, Cell]]) -> Iterator[Block]:
    """Of a table that only arranges a page."""
    seen = set[Cell]()
    for row in rows:
        cells = [cell for cell in dict.fromkeys(row[at] for at in sorted(row)) if cell not in seen]
        seen.update(cells)
        texts = [cell.text for cell in cells if cell.text]
        if len(texts) > 1 and not any(map(_is_section, cells)):
            yield Grid([texts])
            yield from (one for cell in cells for one in _beside(cell.blocks))
        else:
            yield from (block for cell in cells for block in cell.blocks)


def _is_note(block: Block) -> bool:
    return isinstance(block, Aside) and any(
        isinstance(one, Paragraph) and one.label.startswith(NOTE) for one in block.blocks
    )


def _lines(blocks: Iterable[Block]) -> Iterator[str]:
    for block in blocks:
        if isinstance(block, Paragraph):
            yield f"{'•' if block.label == BULLET else block.label} {block.text}".strip()
        elif isinstance(block, Grid):
            yield "; ".join(", ".join(filter(None, row)) for row in block.rows)
        elif isinstance(block, Aside) and not _is_note(block):
            yield from _lines(block.blocks)


def _beside(blocks: Iterable[Block]) -> Iterator[Block]:
    """What a cell holds besides its line: footnotes, and what is left out."""
    for block in blocks:
        if isinstance(block, Aside) and not _is_note(block):
            yield from _beside(block.blocks)
        elif not isinstance(block, Paragraph | Grid):
            yield block
