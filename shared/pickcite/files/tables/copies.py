"""A copy of a workbook with more columns. All else in it stays as it was."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZipFile

import regex

from pickcite.errors import InputError
from pickcite.files.archives import Archive, Element, below, child, children, value_of
from pickcite.files.tables.table import Sheet
from pickcite.files.tables.workbooks import MAX_UNPACKED
from pickcite.saving import replacing

_ROWS = "pickcite-rows"
_NOT_XML = regex.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_MACROS = regex.compile(rb"<[^<>]*vbaProject[^<>]*>")
_WITH_MACROS = b"application/vnd.ms-excel.sheet.macroEnabled.main+xml"
_WITHOUT = b"application/vnd.openxmlformats-officedocument.spreadsheetml.sheet.main+xml"


def save_copy(
    source: Path, sheet: Sheet, path: Path, names: Sequence[str], rows: Iterator[Sequence[Any]]
) -> None:
    """Each of `rows` is a row's number, and then its new cells."""
    from lxml import etree

    with (
        Archive(source, "an Excel workbook", MAX_UNPACKED) as archive,
        replacing(path) as file,
        ZipFile(file, "w", ZIP_DEFLATED) as copy,
    ):
        main = archive.main_part("xl/workbook.xml")
        sheets = children(child(archive.xml(main), "sheets"), "sheet")
        part = archive.target(main, next(one for one in sheets if one.get("name") == sheet.name))
        for entry in archive.infolist():
            name = entry.filename
            if name.lower() == part.lower():
                with (
                    archive.open(entry) as old,
                    copy.open(name, "w", force_zip64=_is_big(entry)) as new,
                ):
                    _extend(old, new, sheet, names, rows)
            elif name in archive.related(part, "table"):
                table = archive.xml(name)
                _extend_table(table, sheet, names)
                copy.writestr(name, etree.tostring(table, encoding="UTF-8"))
            elif name.endswith((".rels", "[Content_Types].xml")) and "vbaProject" not in name:
                copy.writestr(
                    name, _MACROS.sub(b"", archive.part(name)).replace(_WITH_MACROS, _WITHOUT)
                )
            elif "vbaProject" not in name:  # An .xlsx file may hold no macros.
                with (
                    archive.open(entry) as old,
                    copy.open(name, "w", force_zip64=_is_big(entry)) as new,
                ):
                    shutil.copyfileobj(old, new)


def _is_big(entry: Any) -> bool:
    return bool(entry.file_size > 2**29)


def _extend(
    old: IO[bytes],
    new: IO[bytes],
    sheet: Sheet,
    names: Sequence[str],
    rows: Iterator[Sequence[Any]],
) -> None:
    """Only one row at a time is in memory."""
    from lxml import etree

    parser = etree.iterparse(old, tag="{*}row", resolve_entities=False)
    number, pending = 0, (sheet.header, *names)
    with TemporaryFile() as written:
        for _, row in parser:
            number = int(row.get("r", number + 1))
            if pending and number == pending[0]:
                _add_cells(row, number, sheet, pending[1:])
                pending = tuple(next(rows, ()))
            row.getparent().remove(row)
            written.write(etree.tostring(row, encoding="UTF-8"))
        if pending:
            raise InputError(f"The sheet {sheet.name!r} is damaged: row {pending[0]} is misplaced.")
        root = parser.root
        child(root, "sheetData").text = _ROWS
        for size in children(root, "dimension"):
            size.set("ref", f"A1:{_letters(sheet.width + len(names))}{number}")
        _widen(child(root, "autoFilter"), sheet, len(names))
        before, _, after = etree.tostring(root, encoding="UTF-8").partition(f">{_ROWS}<".encode())
        new.write(before + b">")
        written.seek(0)
        shutil.copyfileobj(written, new)
        new.write(b"<" + after)


def _add_cells(row: Element, number: int, sheet: Sheet, values: Sequence[Any]) -> None:
    """They take the place of empty cells that only have a style."""
    from lxml import etree
    from openpyxl.utils import coordinate_to_tuple

    def element(parent: Element, name: str, **attributes: str) -> Element:
        return etree.SubElement(parent, row.tag.removesuffix("row") + name, attributes)

    row.attrib.pop("spans", None)
    column, later, style = 0, [], {}
    for cell in list(children(row, "c")):
        column = coordinate_to_tuple(cell.get("r"))[1] if cell.get("r") else column + 1
        if column > sheet.width:
            row.remove(cell)
            later += [cell] * (column > sheet.width + len(values) and "r" in cell.attrib)
        elif number == sheet.header and cell.get("s"):
            style = {"s": cell.get("s")}
    later += children(row, "extLst")
    for column, value in enumerate(values, sheet.width + 1):
        cell = element(row, "c", r=f"{_letters(column)}{number}", **style)
        if isinstance(value, bool | int | float):
            cell.set("t", "b" if isinstance(value, bool) else "n")
            element(cell, "v").text = str(value + 0)
        elif value:
            cell.set("t", "inlineStr")
            element(element(cell, "is"), "t").text = _escaped(str(value))
    row.extend(later)


def _extend_table(table: Element, sheet: Sheet, names: Sequence[str]) -> None:
    """Or sorting the table in Excel would leave the new cells behind."""
    from lxml import etree

    if value_of(table, "headerRowCount") != "0" and _widen(table, sheet, len(names)):
        _widen(child(table, "autoFilter"), sheet, len(names))
        columns = child(table, "tableColumns")
        last = max(int(one.get("id")) for one in below(columns, "tableColumn"))
        for key, name in enumerate(names, last + 1):
            etree.SubElement(columns, columns[0].tag, id=str(key), name=name)
        columns.set("count", str(len(columns)))


def _widen(element: Element, sheet: Sheet, count: int) -> bool:
    """A range that starts at the header and ends where the new columns start."""
    from openpyxl.utils import range_boundaries

    if element is None or not element.get("ref"):
        return False
    left, top, right, bottom = range_boundaries(element.get("ref"))
    if is_ours := (top, right) == (sheet.header, sheet.width):
        element.set("ref", f"{_letters(left)}{top}:{_letters(right + count)}{bottom}")
    return is_ours


def _letters(column: int) -> str:
    from openpyxl.utils import get_column_letter

    return str(get_column_letter(column))


def _escaped(text: str) -> str:
    return _NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
