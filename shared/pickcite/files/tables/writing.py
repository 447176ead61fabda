"""Writing a table, a row at a time, in the form that its name says."""

import csv
import datetime
import io
import json
import math
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any, TypeAlias

import regex

from pickcite.errors import InputError, missing_extra
from pickcite.files.tables import copies
from pickcite.files.tables.table import KINDS, OTHER_FORMATS, Row, Table, TableForm, Written
from pickcite.files.text import BYTE_ORDER_MARK
from pickcite.saving import replacing

Write: TypeAlias = Callable[[Mapping[str, Any]], object]

_FORMULA = regex.compile(r"\s*[=@]|[\t\r]|\s*[-+](?![\d.,]*(?:[eE][-+]?\d+)?\s*\Z)")
# Of a cell that stood in CSV before, only what calculates, calls a function or starts a program.
_ACTIVE = regex.compile(r"(?s)\s*+(?:=|[-+@](?:[\d. ]++[+*^]|.*?\w\(|[^|]*+\|.*!))")
_JSON_NUMBER = regex.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CHARACTERS, _EXCEL_DIGITS = 2**20, 2**14, 2**15 - 1, 15
_ADDED = 5
_TIME_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


def form_for(path: Path | None, table: Table) -> TableForm:
    """What the name says, and otherwise what the table came as. None is standard output."""
    given = table.form
    if path is None:
        return TableForm(given.kind) if given.kind in ("json", "jsonl") else TableForm()
    suffix = path.suffix.lower()
    if suffix in (*OTHER_FORMATS, ".xlsm"):
        raise InputError(f"Cannot write {path}. Name a .csv, .tsv, .jsonl, .json or .xlsx file.")
    if suffix == table.path.suffix.lower():
        form = given
    elif kind := KINDS.get(suffix):
        separator = "\t" if kind == "tsv" else given.separator.replace("\t", ",")
        form = replace(given, kind=kind, separator=separator)
    else:
        form = given if given.kind in ("csv", "tsv") else TableForm()
    if form.kind == "xlsx":
        _check_fits_excel(table)
    return form


@contextmanager
def extended(
    table: Table, names: Sequence[str], form: TableForm, output: Path | Callable[[str], object]
) -> Iterator[Callable[[Row, Sequence[Any]], object]]:
    """The table with more columns. What it gives takes each row in turn, with its new cells."""
    if isinstance(output, Path) and form.kind == "xlsx" and table.sheet:
        with TemporaryFile("w+") as file:
            yield lambda row, cells: print(json.dumps([row.line, *cells]), file=file)
            file.seek(0)
            copies.save_copy(table.path, table.sheet, output, names, map(json.loads, file))
        return
    header = {**table.header, **dict(zip(names, names, strict=True))}
    kept = table.header if table.form.kind in ("csv", "tsv") else {}
    with (
        file_writer(output, form, header, kept)
        if isinstance(output, Path)
        else text_writer(output, form, header, kept)
    ) as write:
        yield lambda row, cells: write(row.fields | dict(zip(names, cells, strict=True)))


@contextmanager
def file_writer(
    path: Path, form: TableForm, header: Mapping[str, str], kept: Container[str] = ()
) -> Iterator[Write]:
    """The `kept` columns came from CSV."""
    if form.kind == "xlsx":
        with _workbook(path, header) as write:
            yield write
        return
    # A lone surrogate is written as the escape that it came as.
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline=form.line_end) as file:

        def emit(text: str) -> None:
            file.write(text)
            file.flush()  # So that a run that is killed keeps every row that it finished.

        emit(BYTE_ORDER_MARK * (form.marked and form.kind in ("csv", "tsv")))
        with text_writer(emit, form, header, kept) as write:
            yield write


@contextmanager
def text_writer(
    emit: Callable[[str], object],
    form: TableForm,
    header: Mapping[str, str],
    kept: Container[str] = (),
) -> Iterator[Write]:
    if form.kind == "jsonl":
        yield lambda fields: emit(_json(fields) + "\n")
    elif form.kind == "json":
        before = iter(["\n"])
        emit("[")
        try:
            yield lambda fields: emit(next(before, ",\n") + _json(fields))
        finally:
            emit("\n]\n")
    else:
        risks = [_ACTIVE if key in kept else _FORMULA for key in header]
        emit(_line(header.values(), risks, form.separator))
        yield lambda fields: emit(_line(map(fields.get, header), risks, form.separator))


def as_text(value: object) -> str:
    if isinstance(value, Written):
        return value.text
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())  # Excel keeps a date as its midnight.
    if isinstance(value, (str, Decimal, *_TIME_FORMATS)):
        return str(value)
    return "" if value is None else _json(value)


def _json(value: object) -> str:
    """A number keeps its digits."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_json(key)}: {_json(one)}" for key, one in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_json, value))}]"
    if isinstance(value, Written) and _JSON_NUMBER.fullmatch(value.text):
        return value.text
    if isinstance(value, Written):  # JSON's numbers start with no zero.
        is_code = regex.match(r"0\d", value.text)
        return _json(value.text) if is_code else repr(value).removesuffix(".0")
    return json.dumps(value, ensure_ascii=False, default=as_text)


def _line(values: Iterable[Any], risks: Sequence[regex.Pattern[str]], separator: str) -> str:
    """A spreadsheet would run text that starts like a formula, so that gets an apostrophe."""
    cells = [
        "'" * bool((risk if isinstance(value, str) else _ACTIVE).match(text)) + text
        for value, risk in zip(values, risks, strict=True)
        for text in [as_text(value)]
    ]
    line = io.StringIO()
    # With its own line end, as Python 3.11 quotes only the line breaks that are a part of it.
    csv.writer(line, delimiter=separator).writerow(cells)
    return line.getvalue().removesuffix("\r\n") + "\n"


def _check_fits_excel(table: Table) -> None:
    if find_spec("xlsxwriter") is None:
        raise missing_extra("files", "Writing Excel")
    width = table.sheet.width if table.sheet else len(table.header)
    if table.count >= _EXCEL_ROWS or width > _EXCEL_COLUMNS - _ADDED:
        raise InputError(f"{table.path} is larger than a sheet of Excel. Write CSV instead.")
    for row in () if table.sheet else table.rows():
        if any(len(_storable(cell)) > _EXCEL_CHARACTERS for cell in row.fields.values()):
            raise InputError(
                f"{table.path}, line {row.line}: a cell is over Excel's limit of "
                f"{_EXCEL_CHARACTERS:,} characters. Write CSV instead."
            )


def _storable(value: object) -> str:
    return as_text(value).encode(errors="backslashreplace").decode()


@contextmanager
def _workbook(path: Path, header: Mapping[str, str]) -> Iterator[Write]:
    """Saved once it is whole. Until then its rows wait in a temporary folder."""
    from xlsxwriter import Workbook

    with TemporaryDirectory(ignore_cleanup_errors=True) as folder, replacing(path) as file:
        book = Workbook(file, {"constant_memory": True, "tmpdir": folder})
        sheet, numbers = book.add_worksheet(), iter(range(_EXCEL_ROWS))
        formats = {kind: book.add_format({"num_format": f}) for kind, f in _TIME_FORMATS.items()}

        def write(fields: Mapping[str, Any]) -> None:
            row = next(numbers)
            for column, value in enumerate(map(fields.get, header)):
                if isinstance(value, datetime.datetime) and value.time() == datetime.time():
                    value = value.date()
                if type(value) in formats:
                    sheet.write_datetime(row, column, value, formats[type(value)])
                elif _is_exact_in_excel(value):
                    sheet.write(row, column, float(value) if isinstance(value, Written) else value)
                elif text := _storable(value):
                    _write_text(sheet, row, column, text)

        write(header)
        sheet.freeze_panes(1, 0)
        yield write
        book.close()


def _write_text(sheet: Any, row: int, column: int, text: str) -> None:
    if len(text) > _EXCEL_CHARACTERS:
        raise InputError(
            f"A cell of row {row + 1} is over Excel's limit of {_EXCEL_CHARACTERS:,} characters. "
            "Write CSV instead."
        )
    if text.startswith("<r>"):  # XlsxWriter 3.3 would take it for the XML of a rich string.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)


def _is_exact_in_excel(value: object) -> bool:
    if isinstance(value, Decimal):
        return len(value.as_tuple().digits) <= _EXCEL_DIGITS
    if isinstance(value, float):
        return math.isfinite(value)
    return isinstance(value, int) and abs(value) < 10**_EXCEL_DIGITS
