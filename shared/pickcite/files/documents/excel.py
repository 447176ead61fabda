"""Excel workbooks, with each number in its cell's format."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cache

from pickcite.files import number_formats
from pickcite.files.archives import Archive, Element, below, child, children, name_of, value_of
from pickcite.files.documents import drawings
from pickcite.files.documents.blocks import (
    COMMENT,
    OBJECT,
    TICKED,
    UNTICKED,
    Block,
    Division,
    Omission,
    styled,
)
from pickcite.files.documents.cells import (
    HIDDEN_CELLS,
    HIDDEN_SHEET,
    UNSAVED,
    Cell,
    Cells,
    on_one_line,
)
from pickcite.files.documents.word_styles import is_on
from pickcite.files.number_formats import Formatted

_TRUE = ("1", "true")
_TRUTHS = {("b", "1"): "TRUE", ("b", "0"): "FALSE"}
# Excel shows these two as the reader's own country does, so the file does not say how.
_LOCAL_DATES = {14: "yyyy-mm-dd", 22: "yyyy-mm-dd hh:mm"}
_ASIAN_DATES = (*range(27, 37), *range(50, 59))


def read(archive: Archive) -> tuple[list[Block], dict[str, str]]:
    main = archive.main_part("xl/workbook.xml")
    root, blocks = archive.xml(main), list[Block]()
    reader = _Workbook(archive, main, value_of(child(root, "workbookPr"), "date1904") in _TRUE)
    for sheet in children(child(root, "sheets"), "sheet"):
        name = sheet.get("name")
        if sheet.get("state", "visible") == "visible":
            blocks += reader.sheet(name, archive.target(main, sheet))
        else:
            blocks += [Division(f'sheet "{name}"'), HIDDEN_SHEET]
    return blocks, drawings.stated_by(archive)


class _Workbook:
    def __init__(self, archive: Archive, main: str, from_1904: bool) -> None:
        from openpyxl.styles.numbers import BUILTIN_FORMATS

        self._archive, self._from_1904 = archive, from_1904
        strings, styles = (
            next(map(archive.xml, archive.related(main, kind)), None)
            for kind in ("sharedStrings", "styles")
        )
        self._strings = [_string(one) for one in children(strings, "si")]
        codes = BUILTIN_FORMATS | _LOCAL_DATES | dict.fromkeys(_ASIAN_DATES, _LOCAL_DATES[14])
        own = children(child(styles, "numFmts"), "numFmt")
        codes |= {int(one.get("numFmtId")): one.get("formatCode") for one in own}
        struck = [is_on(child(font, "strike")) for font in children(child(styles, "fonts"), "font")]
        kinds = dict(enumerate(children(child(styles, "cellXfs"), "xf")))
        self._codes = {str(at): codes.get(int(x.get("numFmtId", 0))) for at, x in kinds.items()}
        self._struck = {
            str(at) for at, x in kinds.items() if any(struck[int(x.get("fontId", 0)) :][:1])
        }

    def sheet(self, name: str, part: str) -> list[Block]:
        from openpyxl.utils import range_boundaries

        root = self._archive.xml(part)
        hidden_rows, hidden_columns = set[int](), set[int]()
        for one in children(child(root, "cols"), "col"):
            if _is_hidden(one, "width"):
                hidden_columns.update(
                    range(int(one.get("min")), min(int(one.get("max")), 2**14) + 1)
                )
        values, struck, left_out = dict[tuple[int, int], str | Formatted](), set(), list[Block]()
        for at, one in _cells(root, hidden_rows):
            if (value := self._value(one)) is None:
                left_out = [UNSAVED]
            elif value:
                values[at] = value
                struck.update([at] * (one.get("s") in self._struck))
        numbers = (value for value in values.values() if isinstance(value, tuple))
        shown = number_formats.shown(numbers, self._from_1904)
        found = {}
        for at, value in values.items():
            text = shown[value].strip() if isinstance(value, tuple) else on_one_line(value).strip()
            found[at] = Cell(f"~~{text}~~" if at in struck and text else text)
        for at, box in self._boxes(part, root):
            found[at] = Cell(f"{found[at].text} {box}" if at in found else box)
        rows = sorted({row for row, _ in found} - hidden_rows)
        columns = sorted({column for _, column in found} - hidden_columns)
        cells = Cells()
        for (row, column), cell in found.items():
            if row not in hidden_rows and column not in hidden_columns:
                cells.rows[row][column] = cell
            elif HIDDEN_CELLS not in left_out:
                left_out.append(HIDDEN_CELLS)
        for merge in children(child(root, "mergeCells"), "mergeCell"):
            left, top, right, bottom = range_boundaries(merge.get("ref"))
            if first := found.get((top, left)):
                cells.put(first, _between(rows, top, bottom), _between(columns, left, right))
        return [*cells.sheet(name, hidden_rows), *left_out, *self._beside(part, root)]

    def _value(self, cell: Element) -> str | Formatted | None:
        """None for a formula whose result was not saved."""
        kind, last = cell.get("t"), cell[-1] if name_of(cell[-1]) == "v" else child(cell, "v")
        if kind == "inlineStr":
            return _string(child(cell, "is"))
        if not (text := "" if last is None else last.text or ""):
            return None if kind != "str" and child(cell, "f") is not None else ""
        if kind in (None, "n"):
            code = self._codes.get(cell.get("s", "0")) or "General"
            is_as_written = code == "General" and len(text) < 12 and "E" not in text.upper()
            return text.removesuffix(".0") if is_as_written else (float(text), code)
        if self._codes.get(cell.get("s")) == ";;;":
            return ""
        return self._strings[int(text)] if kind == "s" else _TRUTHS.get((kind, text), text)

    def _boxes(self, part: str, root: Element) -> Iterator[tuple[tuple[int, int], str]]:
        """Boxes to tick float over the cells."""
        if child(root, "legacyDrawing") is None or next(below(root, "control"), None) is None:
            return
        from lxml import etree

        markup = self._archive.part(self._archive.target(part, child(root, "legacyDrawing")))
        drawing = etree.fromstring(markup, etree.XMLParser(recover=True, resolve_entities=False))
        for box in below(drawing, "ClientData"):
            if box.get("ObjectType") in ("Checkbox", "Radio"):
                column, _, row, *_ = map(int, child(box, "Anchor").text.split(","))
                sign = TICKED if box.findtext("{*}Checked") == "1" else UNTICKED
                words = (
                    text for x in children(box.getparent(), "textbox") for text in x.itertext()
                )
                yield (row + 1, column + 1), " ".join([sign, *"".join(words).split()])

    def _beside(self, part: str, root: Element) -> Iterator[Block]:
        for drawing in self._archive.related(part, "drawing"):
            yield from drawings.drawn(self._archive, drawing, self._archive.xml(drawing))
        yield from [COMMENT] * bool(self._archive.related(part, "comments"))
        yield from [OBJECT] * (child(root, "oleObjects") is not None)
        if any(one.text for one in children(child(root, "headerFooter"), "oddHeader", "oddFooter")):
            yield Omission("headers and footers for printing")


def _cells(sheet: Element, hidden_rows: set[int]) -> Iterator[tuple[tuple[int, int], Element]]:
    """Those that hold anything, by row and column. It adds to `hidden_rows`."""
    from openpyxl.utils import column_index_from_string

    row, column_of = 0, cache(column_index_from_string)
    for element in children(child(sheet, "sheetData"), "row"):
        row, column = int(element.get("r", row + 1)), 0
        if _is_hidden(element, "ht"):
            hidden_rows.add(row)
        for cell in children(element, "c"):
            name = cell.get("r")
            column = column_of(name.rstrip("0123456789")) if name else column + 1
            if len(cell):
                yield (row, column), cell


def _is_hidden(element: Element, size: str) -> bool:
    return element.get("hidden") in _TRUE or not float(element.get(size, 1))


def _between(numbers: Sequence[int], first: int, last: int) -> Sequence[int]:
    return numbers[bisect_left(numbers, first) : bisect_right(numbers, last)]


def _string(element: Element) -> str:
    from openpyxl.utils.escape import unescape

    if element is None:
        return ""
    if len(element) == 1 and name_of(element[0]) == "t":
        return str(unescape(element[0].text or ""))
    pieces = []
    for run in (element, *children(element, "r")):
        shift = value_of(child(run, "rPr", "vertAlign"))
        is_struck = is_on(child(run, "rPr", "strike"))
        text = unescape("".join(one.text or "" for one in children(run, "t")))
        pieces.append(styled(text, shift == "superscript", shift == "subscript", is_struck))
    return Cell.of(pieces).text
