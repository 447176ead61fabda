"""Excel workbooks."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from pickcite.errors import InputError, PickciteError, missing_extra
from pickcite.files.archives import Archive
from pickcite.files.tables import grids
from pickcite.files.tables.grids import HEADER_WITHIN, Header, Record
from pickcite.files.tables.table import Form, Table, fold, holds

_MAX_UNPACKED = 2**31


def read(path: Path, columns: Sequence[str], sheet: str | None) -> Table:
    Archive(path, "an Excel workbook", _MAX_UNPACKED).close()
    with _opened(path) as book:
        heads = {
            one.title: list(islice(_records(one), HEADER_WITHIN))
            for one in book.worksheets
            if (fold(one.title) == fold(sheet) if sheet else one.sheet_state == "visible")
        }
        if not heads:
            raise InputError(f"{path} has no sheet {sheet!r}; it has {book.sheetnames}.")
    found = {title: one for title, head in heads.items() if (one := _headers(head, columns))}
    if not found:
        filled = (cells for head in heads.values() for _, cells in head if any(cells))
        raise grids.no_header(path, columns, ", ".join(map(_name, next(filled, ()))))
    if len(found) > 1:
        raise InputError(f"{path} has such a table on the sheets {list(found)}. Pass --sheet.")
    [(title, candidates)] = found.items()
    header = grids.choose_header(path, candidates, columns)

    def records() -> Iterator[Record]:
        with _opened(path) as book:
            yield from islice(_records(book[title]), header.line, None)

    table = grids.table_of(path, Form("xlsx", marked=True), header, records)
    table.notes.extend([f"{path}: reading the sheet {title!r}"] if len(heads) > 1 else [])
    return table


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        import openpyxl
    except ImportError:
        raise missing_extra("files", "Reading Excel") from None
    # They are about styles and extensions that it would not save again.
    warnings.filterwarnings("ignore", module="openpyxl")
    try:
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            yield book
    except PickciteError:
        raise
    except Exception as error:  # A parser may raise anything on a damaged file.
        raise InputError(f"{path} cannot be read as an Excel workbook: {error}") from error


def _records(sheet: Any) -> Iterator[Record]:
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # Some programs state too small a size, which would cut the table.
    for line, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        yield line, [unescape(cell) if isinstance(cell, str) else cell for cell in cells]


def _headers(head: list[Record], columns: Sequence[str]) -> list[Header]:
    named = ((line, list(map(_name, cells))) for line, cells in head)
    return [Header(line, names, line) for line, names in named if holds(names, columns)]


def _name(cell: object) -> str:
    return "" if cell is None else str(cell).strip()
