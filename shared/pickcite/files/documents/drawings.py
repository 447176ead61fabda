"""What Word, PowerPoint and Excel draw alike: shapes' text, tables, charts and diagrams."""

from collections.abc import Iterable, Iterator, Sequence

import regex

from pickcite.files import number_formats
from pickcite.files.archives import Archive, Element, below, child, children, name_of, value_of
from pickcite.files.documents.blocks import (
    BULLET,
    HIDDEN,
    IMAGE,
    OBJECT,
    Block,
    Omission,
    Piece,
    in_font,
    paragraphs,
    styled,
)
from pickcite.files.documents.cells import Cell, Cells
from pickcite.files.documents.equations import office_equation
from pickcite.files.documents.numerals import numeral

_SCHEME = regex.compile(r"(alpha|roman|arabic)(Uc|Lc)?(ParenBoth|ParenR|Period|Plain)")
_AROUND = {"ParenBoth": "({})", "ParenR": "{})", "Period": "{}.", "Plain": "{}"}
_PRIVATE = set(map(chr, range(0xF000, 0xF100)))
_PROPERTIES = {"title": "title", "creator": "author", "created": "date"}


def stated_by(archive: Archive) -> dict[str, str]:
    """The title, author and date of an Office file."""
    parts = archive.related("", "core-properties")
    found = (one for part in parts for one in children(archive.xml(part), *_PROPERTIES))
    stated = {_PROPERTIES[name_of(one)]: one.text or "" for one in found}
    return stated | {"date": stated.get("date", "")[:4]}


def drawn(archive: Archive, part: str, element: Element) -> list[Block]:
    """Of anything in DrawingML."""
    match name_of(element):
        case "txBody" | "rich":
            return text_of(element)
        case "tbl":
            return _table(element)
        case "chart" if value_of(element, "id"):
            return _chart(archive.xml(archive.target(part, element)))
        case "relIds":
            diagram = archive.xml(archive.target(part, element, "dm"))
            bodies = (child(point, "t") for point in below(diagram, "pt"))
            return [block for body in bodies for block in text_of(body)]
        case "pic" | "imagedata":
            return [IMAGE]
        case "oleObj" | "OLEObject" | "contentPart" | "control":
            return [OBJECT]
        case "AlternateContent":
            return drawn(archive, part, element[0]) if len(element) else []
    if is_hidden(element):
        return [HIDDEN]
    return [block for one in element for block in drawn(archive, part, one)]


def is_hidden(shape: Element) -> bool:
    about = child(shape[0], "cNvPr") if len(shape) else None
    return value_of(child(shape, "docPr") if about is None else about, "hidden") in ("1", "true")


def text_of(body: Element, inherited: Sequence[Element] = ()) -> list[Block]:
    """`inherited` has the lists of styles that apply where a paragraph has none, nearest first."""
    blocks, counts = list[Block](), dict[int, tuple[object, int]]()
    for paragraph in children(body, "p"):
        own = child(paragraph, "pPr")
        depth = min(int(value_of(own, "lvl") or 0), 8)
        pieces = list(_words(paragraph))
        if not any(isinstance(one, str) and one.strip() for one in pieces):
            continue
        levels = (child(one, f"lvl{depth + 1}pPr") for one in (child(body, "lstStyle"), *inherited))
        kinds = ("buNone", "buAutoNum", "buChar", "buBlip")
        bullet = next((x for one in (own, *levels) for x in children(one, *kinds)), None)
        before, counts = counts.get(depth), {up: n for up, n in counts.items() if up < depth}
        label = "" if bullet is None or name_of(bullet) == "buNone" else BULLET
        if bullet is not None and name_of(bullet) == "buAutoNum":
            scheme = bullet.get("type", ""), int(bullet.get("startAt", 1))
            counts[depth] = scheme, before[1] + 1 if before and before[0] == scheme else scheme[1]
            label = _label(counts[depth][1], scheme[0])
        blocks += paragraphs(pieces, label=label, depth=depth)
    return blocks


def _label(number: int, scheme: str) -> str:
    found = _SCHEME.match(scheme)
    kind, case, around = found.groups() if found else ("arabic", "", "Period")
    style = "decimal" if kind == "arabic" else "upper" * (case == "Uc") + kind
    return _AROUND[around].format(numeral(number, style))


def _words(paragraph: Element) -> Iterator[Piece]:
    for one in paragraph:
        match name_of(one):
            case "br":
                yield "\n"
            case "r" | "fld":
                run, text = child(one, "rPr"), "".join(t.text or "" for t in children(one, "t"))
                shift = float((value_of(run, "baseline") or "0").rstrip("%"))
                is_struck = value_of(run, "strike") in ("sngStrike", "dblStrike")
                text = in_font(text, value_of(child(run, "latin"), "typeface"))
                if symbols := value_of(child(run, "sym"), "typeface"):
                    text = "".join(in_font(x, symbols) if x in _PRIVATE else x for x in text)
                yield styled(text, shift > 0, shift < 0, is_struck)
            case "m":
                yield office_equation(one)
            case "AlternateContent" if len(one):
                yield from _words(one[0])


def _table(table: Element) -> list[Block]:
    cells, rows = Cells(), list(children(table, "tr"))
    for row, element in enumerate(rows):
        for column, one in enumerate(children(element, "tc")):
            if column not in cells.rows[row]:
                height, width = (int(one.get(name, 1)) for name in ("rowSpan", "gridSpan"))
                down = range(row, min(row + height, len(rows)))
                cells.put(
                    Cell.of(text_of(child(one, "txBody"))), down, range(column, column + width)
                )
    return cells.table()


def _chart(chart: Element) -> list[Block]:
    """Its titles, and the values that it plots as a table."""
    titles = (
        [*text_of(child(one, "tx", "rich")), *paragraphs(_points(child(one, "tx")).values())]
        for one in below(chart, "title")
    )
    blocks, cells, categories = [block for title in titles for block in title], Cells(), None
    for series in below(chart, "ser"):
        names = _points(next(children(series, "cat", "xVal"), None))
        if names != categories:
            blocks, cells, categories, column = [*blocks, *cells.table(1)], Cells(), names, 0
            _column(cells, column, "", names.items())
        name = " ".join(one.text or "" for one in below(child(series, "tx"), "v"))
        values = _points(next(children(series, "val", "yVal"), None))
        _column(cells, column := column + 1, name, values.items())
    return [*blocks, *cells.table(1)] if categories is not None else [*blocks, Omission("charts")]


def _column(cells: Cells, column: int, name: str, values: Iterable[tuple[int, str]]) -> None:
    for row, text in ((-1, name), *values):
        cells.put(Cell.of([text]), [row + 1], [column])


def _points(data: Element) -> dict[int, str]:
    """Of categories on several levels, the innermost."""
    first = next(below(data, "pt"), None)
    points = children(None if first is None else first.getparent(), "pt")
    texts = {int(one.get("idx")): child(one, "v").text or "" for one in points}
    if (code := next(below(data, "formatCode"), None)) is None:
        return texts
    numeric = regex.compile(r"-?[\d.]+(?:[eE][-+]?\d+)?").fullmatch
    numbers = {at: (float(x), code.text or "General") for at, x in texts.items() if numeric(x)}
    shown = number_formats.shown(numbers.values())
    return texts | {at: shown[number] for at, number in numbers.items()}
