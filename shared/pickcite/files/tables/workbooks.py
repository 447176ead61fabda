"""Excel workbooks."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, cast

from pickcite.errors import InputError, PickciteError, missing_extra
from pickcite.files import number_formats
from pickcite.files.archives import Archive
from pickcite.files.number_formats import Formatted
from pickcite.files.tables import grids
from pickcite.files.tables.grids import HEADER_WITHIN, Header, Record
from pickcite.files.tables.table import Sheet, Table, TableForm, Written, fold, holds

MAX_UNPACKED = 2**31

_AT_ONCE = 200


def read(path: Path, columns: Sequence[str], sheet: str | None) -> Table:
    Archive(path, "an Excel workbook", MAX_UNPACKED).close()
    with _opened(path) as book:
        heads = {
            one.title: list(islice(_records(path, one), HEADER_WITHIN))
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

    width = 0

    def records() -> Iterator[Record]:
        nonlocal width
        with _opened(path) as book:
            for line, cells in _records(path, book[title]):
                filled = (at for at in range(len(cells), width, -1) if cells[at - 1] is not None)
                width = next(filled, width)
                if line > header.line:
                    yield line, cells

    table = grids.table_of(path, TableForm("xlsx", marked=True), header, records)
    table.notes.extend([f"{path}: reading the sheet {title!r}"] if len(heads) > 1 else [])
    return replace(table, sheet=Sheet(title, header.line, width))


@contextmanager
def _opened(path: Path, saved_values: bool = False) -> Iterator[Any]:
    try:
        import openpyxl
    except ImportError:
        raise missing_extra("files", "Reading Excel") from None
    # They are about styles and extensions that it would not save again.
    warnings.filterwarnings("ignore", module="openpyxl")
    try:
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=saved_values)) as book:
            yield book
    except PickciteError:
        raise
    except Exception as error:  # A parser may raise anything on a damaged file.
        raise InputError(f"{path} cannot be read as an Excel workbook: {error}") from error


def _records(path: Path, sheet: Any) -> Iterator[Record]:
    """A formula gives its saved value, or else itself. openpyxl reads one or the other."""
    with ExitStack() as stack:
        saved, rows = None, _rows(sheet)
        while some := list(islice(rows, _AT_ONCE)):
            found = []
            for line, cells in some:
                values = [cell.value for cell in cells]
                if any(cell.data_type == "f" for cell in cells):
                    saved = saved or _rows(stack.enter_context(_opened(path, True))[sheet.title])
                    values = list(map(_result, cells, next(x for at, x in saved if at == line)))
                found.append((line, list(zip(values, cells, strict=True))))
            numbers = (x for _, row in found for pair in row if (x := _formatted(*pair)))
            shown = number_formats.shown(numbers)
            yield from ((line, [_kept(*pair, shown) for pair in row]) for line, row in found)


def _rows(sheet: Any) -> Iterator[tuple[int, Any]]:
    sheet.reset_dimensions()  # Some programs state too small a size, which would cut the table.
    return enumerate(sheet.iter_rows(), 1)


def _result(cell: Any, saved: Any) -> Any:
    if saved.value is None and cell.data_type == "f":
        return "" if saved.data_type == "str" else getattr(cell.value, "text", cell.value)
    return saved.value


def _formatted(value: object, cell: Any) -> Formatted | None:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    code = cell.number_format if is_number else "General"
    return None if code == "General" else (cast(float, value), code)


def _kept(value: Any, cell: Any, shown: Mapping[Formatted, str]) -> Any:
    """A number is as its cell shows it, unless that rounds it."""
    from openpyxl.utils.escape import unescape

    if number := _formatted(value, cell):
        text = shown[number].strip()
        if _digits(text) == _digits(f"{value:.14e}".partition("e")[0]) and text:
            return Written(text, value)
    return unescape(value) if isinstance(value, str) else value


def _digits(text: str) -> str:
    return "".join(filter(str.isdecimal, text)).strip("0")


def _headers(head: list[Record], columns: Sequence[str]) -> list[Header]:
    named = ((line, list(map(_name, cells))) for line, cells in head)
    return [Header(line, names, line) for line, names in named if holds(names, columns)]


def _name(cell: object) -> str:
    return "" if cell is None else str(getattr(cell, "text", cell)).strip()
