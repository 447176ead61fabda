"""What CSV and Excel share: finding the header, and naming the cells below it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from pickcite.errors import InputError
from pickcite.files.tables.table import Row, Table, TableForm, fold, unused

HEADER_WITHIN = 20

Record: TypeAlias = tuple[int, Sequence[Any]]
"""A line's number, and its cells."""


@dataclass(frozen=True)
class Header:
    line: int
    names: list[str]
    last_line: int
    separator: str = ","

    @property
    def width(self) -> int:
        return sum(map(bool, self.names))


def choose_header(path: Path, candidates: Sequence[Header], columns: Sequence[str]) -> Header:
    """The first of the lines that name all of `columns`."""
    header = min(candidates, key=lambda one: (one.line, -len(one.names)))
    wider = next((one for one in candidates if one.width > 1), header)
    if header.width == 1 and wider.line != header.line:
        raise InputError(
            f"{path}: the header could be line {header.line} or line {wider.line}. If the first "
            "is a title, remove it. If not, rename the column."
        )
    for column in columns:
        if list(map(fold, header.names)).count(fold(column)) > 1:
            raise InputError(f"{path}, line {header.line}: two columns are named {column!r}.")
    return header


def no_header(path: Path, columns: Sequence[str], first: str) -> InputError:
    if not first:
        return InputError(f"{path} is empty.")
    return InputError(
        f"{path} has no header with the columns {list(columns)} in its first {HEADER_WITHIN} "
        f"lines; it starts {first!r:.100}. Name yours with --text-column (and --label-column)."
    )


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def table_of(
    path: Path, form: TableForm, header: Header, records: Callable[[], Iterable[Record]]
) -> Table:
    """A column with no name is kept if it holds anything."""

    def filled() -> Iterator[Record]:
        for line, cells in records():
            # Files that were joined repeat their header.
            names = [cell.strip() if isinstance(cell, str) else cell or "" for cell in cells]
            if not all(map(is_blank, cells)) and (header.width == 1 or names != header.names):
                yield line, cells

    count, used = 0, {index for index, name in enumerate(header.names) if name}
    for _, cells in filled():
        count += 1
        used.update(i for i, cell in enumerate(cells) if i not in used and not is_blank(cell))
    names, keys = dict[str, str](), dict[int, str]()
    given = dict(enumerate(header.names))
    reserved = dict.fromkeys(header.names)
    for index in sorted(used):
        name = given.get(index) or unused(f"column {index + 1}", reserved)
        keys[index] = unused(name, reserved) if name in names else name
        names[keys[index]], reserved[keys[index]] = name, None

    def rows() -> Iterator[Row]:
        for line, cells in filled():
            yield Row(line, {key: cells[i] if i < len(cells) else "" for i, key in keys.items()})

    notes = [f"{path}: the header is on line {header.line}"] if header.line > 1 else []
    return Table(path, form, names, count, rows, notes)
