"""OpenDocument texts, spreadsheets and presentations."""

from collections.abc import Iterator, Mapping
from typing import TypeAlias

import regex

from pickcite.files.archives import (
    Archive,
    Element,
    below,
    beside,
    child,
    children,
    name_of,
    value_of,
)
from pickcite.files.documents.blocks import (
    BREAK,
    COMMENT,
    DELETED,
    HIDDEN,
    IMAGE,
    OBJECT,
    TICKED,
    UNTICKED,
    Aside,
    Block,
    Division,
    Piece,
    footnote,
    in_font,
    paragraphs,
    styled,
)
from pickcite.files.documents.cells import HIDDEN_CELLS, HIDDEN_SHEET, UNSAVED, Cell, Cells
from pickcite.files.documents.equations import mathml_equation
from pickcite.files.documents.opendocument_styles import OpenDocumentStyles
from pickcite.files.documents.slides import hidden_slide, slide

Style: TypeAlias = Mapping[str, str]

_STANDS_FOR: dict[str, Piece] = {
    **{"s": " ", "tab": "\t", "line-break": "\n", "annotation": COMMENT, "deletion": DELETED},
    **{"image": IMAGE, "object-ole": OBJECT, "plugin": OBJECT, "hidden-text": HIDDEN},
    **dict.fromkeys(("desc", "number", "change-info", "forms", "notes", "script"), ""),
}
_SHAPES = {"frame", "custom-shape", "rect", "ellipse", "line", "connector", "polygon", "path", "g"}
_PROPERTIES = {"title": "title", "initial-creator": "author", "creation-date": "date"}
_SPACE = regex.compile(r"[ \t\r\n]+")
_CONTENT, _ABOUT = "content.xml", ("META-INF/manifest.xml", "meta.xml")
_LATEST = " "
_SPANS = ("rows", "columns")
_MOST = {"row": 2**20, "column": 2**14, "cell": 2**14}


def read(archive: Archive) -> tuple[list[Block], dict[str, str]]:
    manifest, meta = (archive.xml(x) if x in archive else None for x in _ABOUT)
    if next(below(manifest, "encryption-data"), None) is not None:
        raise PermissionError("it is protected by a password")
    stated = {_PROPERTIES[name_of(one)]: one.text or "" for one in below(meta, *_PROPERTIES)}
    return _OpenDocument(archive).blocks(), stated | {"date": stated.get("date", "")[:4]}


class _OpenDocument:
    """Any element that it does not know is read through, so that no words are lost."""

    def __init__(self, archive: Archive) -> None:
        self._archive, self._root = archive, archive.xml(_CONTENT)
        self._common = archive.xml("styles.xml") if "styles.xml" in archive else None
        self._styles = OpenDocumentStyles([self._common, self._root])
        forms = (one for form in below(self._root, "form") for one in form)
        self._controls = {value_of(one, "id"): one for one in forms}
        self._has_slides = child(self._root, "body", "presentation") is not None
        self._headings: dict[int, int] = {}
        self._lists: dict[str | None, dict[int, int]] = {}
        """The counts of each list by its id, and of each style's latest list by the style."""

    def blocks(self) -> list[Block]:
        body = child(self._root, "body")
        if (sheets := child(body, "spreadsheet")) is not None:
            return [block for one in children(sheets, "table") for block in self._sheet(one)]
        if (slides := child(body, "presentation")) is not None:
            pages = enumerate(children(slides, "page"), 1)
            return [block for number, page in pages for block in self._slide(number, page)]
        text = [Division(is_searched_by_heading=True), *paragraphs(self._inside(body, {}))]
        return [*self._margins("header"), *text, *self._margins("footer")]

    def _margins(self, kind: str) -> list[Block]:
        used = {"Standard", *(value_of(x, "master-page-name") for x in below(self._root, "style"))}
        pages = {value_of(one, "name"): one for one in below(self._common, "master-page")}
        used |= {value_of(pages.get(name), "next-style-name") for name in used}
        found = list[list[Block]]()
        for page in (page for name, page in pages.items() if name in used):
            for one in children(page, kind, f"{kind}-left", f"{kind}-first"):
                blocks = paragraphs(self._inside(one, {}))
                found += [blocks] * (value_of(one, "display") != "false" and blocks not in found)
        return [Division(f"page {kind}"), Aside([block for one in found for block in one])]

    def _slide(self, number: int, page: Element) -> list[Block]:
        style = self._styles.of("drawing-page", value_of(page, "style-name"))
        if style.get("visibility") == "hidden":
            return hidden_slide(number)
        title, body = list[Piece](), list[Piece]()
        for shape in page:
            (title if value_of(shape, "class") == "title" else body).extend(self._read(shape, {}))
        footers = children(page.getparent(), "footer-decl")
        name = value_of(page, "use-footer-name") if style.get("display-footer") == "true" else None
        body += [one.text or "" for one in footers if value_of(one, "name") == name]
        notes = (x for one in children(child(page, "notes"), "frame") for x in self._read(one, {}))
        return slide(number, *(paragraphs(_in_line(some)) for some in (title, body, notes)))

    def _sheet(self, table: Element) -> list[Block]:
        name = value_of(table, "name") or ""
        if self._styles.of("table", value_of(table, "style-name")).get("display") == "false":
            return [Division(f'sheet "{name}"'), HIDDEN_SHEET]
        cells, hidden, left_out = self._cells(table)
        shapes = paragraphs(self._inside(child(table, "shapes"), {}))
        return [*cells.sheet(name, hidden), *left_out, *shapes]

    def _inside(self, element: Element, style: Style, is_text: bool = False) -> list[Piece]:
        """Only within a paragraph `is_text` what stands between the elements."""
        pieces: list[Piece] = [_text(element.text, style)] if is_text else []
        for one in () if element is None else element:
            pieces += self._read(one, style, is_text)
            pieces += [_text(one.tail, style)] if is_text else []
        return pieces

    def _read(self, element: Element, style: Style, is_text: bool = False) -> list[Piece]:
        name = name_of(element)
        if name in ("p", "h", "span"):
            family = "text" if name == "span" else "paragraph"
            style = {**style, **self._styles.of(family, value_of(element, "style-name"))}
        if "none" in (style.get("display"), value_of(element, "display")):
            return [HIDDEN] * bool("".join(element.itertext()).strip())
        match name:
            case "p" | "h":
                return [BREAK, *self._paragraph(element, style)]
            case "hidden-text" if value_of(element, "is-hidden") != "true":
                return [_text(element.text, style)]
            case _ if name in _STANDS_FOR:
                return [_STANDS_FOR[name]]
            case _ if name.endswith("-source") or (name == "title" and "svg" in element.tag):
                return []
            case "list":
                return [*self._list(element, style.get("list-style-name"), None, 0)]
            case "table":
                cells, _, left_out = self._cells(element)
                header = sum(1 for _ in children(child(element, "table-header-rows"), "table-row"))
                return [*cells.table(header and header + 1), *left_out]
            case "note":
                mark = "".join(child(element, "note-citation").itertext())
                return footnote(mark, self._inside(child(element, "note-body"), {}))
            case "ruby":
                base, above = (self._inside(one, style, True) for one in element)
                return [*base, "(", *above, ")"]
            case "math":
                return [mathml_equation(element)]
            case "control":
                return [_state(self._controls.get(value_of(element, "control")))]
            case "fieldmark":
                state = {value_of(one, "name"): value_of(one, "value") for one in element}
                box = TICKED if state.get("Checkbox_Checked") == "true" else UNTICKED
                return [box * ("FORMCHECKBOX" in (value_of(element, "type") or ""))]
            case _ if name in _SHAPES:
                return self._shape(element)
        return self._inside(element, style, is_text)

    def _paragraph(self, element: Element, style: Style) -> list[Block]:
        pieces = self._inside(element, style, is_text=True)
        if any(value_of(x, "is-hidden") == "true" for x in children(element, "hidden-paragraph")):
            return [HIDDEN]
        if name_of(element) == "p":
            return paragraphs(pieces)
        level, label = min(int(value_of(element, "outline-level") or 1), 10), ""
        is_listed = name_of(element.getparent()).startswith("list-") or "list-style-name" in style
        if not is_listed and value_of(element, "is-list-header") != "true":
            label = self._styles.count("", self._headings, level - 1, element)
        return paragraphs(pieces, level, label)

    def _list(
        self, element: Element, style: str | None, counts: dict[int, int] | None, depth: int
    ) -> Iterator[Block]:
        style = value_of(element, "style-name") or style
        if counts is None:
            goes_on = value_of(element, "continue-numbering") == "true"
            earlier = value_of(element, "continue-list") or (style if goes_on else "")
            if self._has_slides and _follows_a_list(element):
                earlier = _LATEST
            counts = self._lists[style] = self._lists[_LATEST] = self._lists.get(earlier, {})
            self._lists[value_of(element, "id") or style] = counts
        for item in children(element, "list-item", "list-header"):
            is_counted = name_of(item) == "list-item" and len(item) and name_of(item[0]) != "list"
            label = self._styles.count(style, counts, depth, item) if is_counted else ""
            pieces: list[Piece] = []
            for one in item:
                is_list = name_of(one) == "list"
                pieces += (
                    self._list(one, style, counts, depth + 1) if is_list else self._read(one, {})
                )
            yield from paragraphs(pieces, label=label, depth=depth)

    def _shape(self, shape: Element) -> list[Piece]:
        if (embedded := child(shape, "object")) is None:
            first = child(shape, "table")  # The image beside it is only its preview.
            pieces = self._inside(shape, {}) if first is None else self._read(first, {})
            return [Aside(paragraphs(pieces))]
        part = beside(_CONTENT, f"{value_of(embedded, 'href')}/{_CONTENT}")
        root = self._archive.xml(part) if part in self._archive else embedded
        if (equation := next(below(root, "math"), None)) is not None:
            return [mathml_equation(equation)]
        if (chart := child(root, "body", "chart")) is not None:
            return [Aside(paragraphs(self._inside(chart, {})))]
        return [OBJECT]

    def _cells(self, table: Element) -> tuple[Cells, set[int], list[Block]]:
        """With the hidden rows, and what is left out."""
        cells, left_out = Cells(), dict[Block, None]()
        hidden_rows, hidden_columns = (
            {at for its, one in _repeated(table, kind) if _is_hidden(one) for at in its}
            for kind in ("row", "column")
        )
        for rows, row in _repeated(table, "row"):
            for columns, one in _repeated(row, "cell"):
                if name_of(one) != "table-cell":
                    continue
                if not len(one):
                    left_out |= dict.fromkeys([UNSAVED] * bool(value_of(one, "formula")))
                    continue
                height, width = (int(value_of(one, f"number-{x}-spanned") or 1) for x in _SPANS)
                down = [at for at in _longer(rows, height) if at not in hidden_rows]
                across = [at for at in _longer(columns, width) if at not in hidden_columns]
                style = self._styles.of("table-cell", value_of(one, "style-name"))
                cell = Cell.of(self._inside(one, style))
                for some in [across] if width > 1 else ([at] for at in across):
                    cells.put(Cell(cell.text, cell.blocks), down, some)
                left_out |= dict.fromkeys(
                    [HIDDEN_CELLS] * bool(cell.text and not (down and across))
                )
        return cells, hidden_rows, list(left_out)


def _repeated(parent: Element, kind: str) -> Iterator[tuple[range, Element]]:
    """Each row, column or cell, with the numbers for which it stands."""

    def within(element: Element) -> Iterator[Element]:
        for one in element:
            if name_of(one).endswith(f"table-{kind}"):
                yield one
            elif kind in name_of(one):
                yield from within(one)

    start, counted = 1, "rows" if kind == "row" else "columns"
    for one in within(parent):
        times = int(value_of(one, f"number-{counted}-repeated") or 1)
        yield range(start, start := min(start + times, _MOST[kind] + 1)), one


def _follows_a_list(element: Element) -> bool:
    """On a slide, that is the same list in another style."""
    before = element.getprevious()
    return before is not None and name_of(before) == "list"


def _longer(numbers: range, span: int) -> range:
    return range(numbers.start, numbers.stop + min(span, _MOST["row"]) - 1)


def _is_hidden(element: Element) -> bool:
    return value_of(element, "visibility") in ("collapse", "filter")


def _in_line(pieces: Iterator[Piece] | list[Piece]) -> Iterator[Piece]:
    """On a slide, shapes are the text itself."""
    for piece in pieces:
        yield from _in_line([*piece.blocks]) if isinstance(piece, Aside) else [piece]


def _text(text: str | None, style: Style) -> str:
    if not text:
        return ""
    shift = style.get("text-position", "0").split()[0]
    is_lowered = shift.startswith(("sub", "-"))
    is_raised = not is_lowered and shift not in ("0", "0%")
    is_struck = style.get("text-line-through-style", "none") != "none"
    text = in_font(_SPACE.sub(" ", text), style.get("font-name"))
    return styled(text, is_raised, is_lowered, is_struck)


def _state(control: Element) -> str:
    """What a form's control shows."""
    if control is None:
        return ""
    if name_of(control) in ("checkbox", "radio"):
        state = value_of(control, "current-state") or value_of(control, "current-selected")
        box = TICKED if state in ("checked", "true") else UNTICKED
        return f"{box} {value_of(control, 'label') or ''} "
    chosen = (one for one in control if value_of(one, "current-selected") == "true")
    texts = (value_of(control, name) for name in ("current-value", "value", "label"))
    return f" {next(filter(None, texts), None) or value_of(next(chosen, None), 'label') or ''} "
