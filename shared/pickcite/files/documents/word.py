"""Word documents, with tracked changes accepted."""

from collections.abc import Iterator, Sequence
from itertools import count

import regex

from pickcite.files.archives import Archive, Element, below, child, children, name_of, value_of
from pickcite.files.documents import drawings
from pickcite.files.documents.blocks import (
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
    Omission,
    Piece,
    footnote,
    in_font,
    paragraphs,
    styled,
)
from pickcite.files.documents.cells import Cell, Cells
from pickcite.files.documents.equations import office_equation
from pickcite.files.documents.numerals import numeral
from pickcite.files.documents.word_styles import (
    ListNumbers,
    Properties,
    WordStyles,
    heading_level,
    is_on,
    properties,
)

_STANDS_FOR: dict[str, Piece] = {
    **{"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"},
    **{"del": DELETED, "commentReference": COMMENT, "altChunk": OBJECT, "subDoc": OBJECT},
    **dict.fromkeys(("moveFrom", "pPr", "rPr", "sdtPr", "sdtEndPr", "sectPr", "tcPr"), ""),
}
# Word works these out each time, and saves no result.
_UNSAVED = regex.compile(r"\s*(?:AUTONUM|LISTNUM|EQ|SYMBOL|MACROBUTTON)")
_FIELD, _NUMBERS = Omission("fields without a saved result"), Omission("the style of list numbers")


def read(archive: Archive) -> tuple[list[Block], dict[str, str]]:
    return _WordDocument(archive).blocks(), drawings.stated_by(archive)


class _WordDocument:
    """Any element that it does not know is read through, so that no words are lost."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._part = self._main = archive.main_part("word/document.xml")
        self._root = archive.xml(self._main)
        self._styles = WordStyles(self._related("styles"))
        self._numbers = ListNumbers(self._related("numbering"), self._styles)
        self._notes = {
            (kind, value_of(one, "id")): one
            for kind in ("footnote", "endnote")
            for one in children(self._related(f"{kind}s"), kind)
        }
        self._note_counts = {"footnote": count(1), "endnote": count(1)}
        self._open_fields: list[bool] = []
        """Whether each is still in its instruction, which is not shown."""
        self._is_plain = next(below(self._root, "background", "anchor", "pict"), None) is None

    def _related(self, kind: str) -> Element:
        return next(map(self._archive.xml, self._archive.related(self._main, kind)), None)

    def blocks(self) -> list[Block]:
        headers = self._margins("header")
        body = paragraphs(self._inside(child(self._root, "body"), {}))
        unknown = [_NUMBERS] * self._numbers.has_unknown_style
        body = [Division(is_searched_by_heading=True), *body, *unknown]
        return [*headers, *body, *self._margins("footer")]

    def _margins(self, kind: str) -> list[Block]:
        """Each page header or footer that is in use, once."""
        found = list[list[Block]]()
        has_even = is_on(child(self._related("settings"), "evenAndOddHeaders"))
        for section in below(self._root, "sectPr"):
            used = {"default": True, "even": has_even, "first": is_on(child(section, "titlePg"))}
            for one in children(section, f"{kind}Reference"):
                if used.get(value_of(one, "type") or "default"):
                    part = self._archive.target(self._main, one)
                    root = self._archive.xml(part)
                    self._is_plain &= next(below(root, "anchor", "pict"), None) is None
                    if (blocks := self._in_part(part, root)) not in found:
                        found.append(blocks)
        return [Division(f"page {kind}"), Aside([block for one in found for block in one])]

    def _in_part(self, part: str, element: Element) -> list[Block]:
        outer, self._part, self._open_fields = (self._part, self._open_fields), part, []
        blocks = paragraphs(self._inside(element, {}))
        self._part, self._open_fields = outer
        return blocks

    def _inside(self, element: Element, run: Properties) -> list[Piece]:
        """`run` has the properties of the text."""
        pieces: list[Piece] = []
        for one in () if element is None else element:
            match name := name_of(one):
                case "t":
                    pieces.append(self._text(one.text or "", run))
                case "r":
                    pieces += self._run(one, run)
                case "p":
                    first = [pieces.pop()] if pieces and isinstance(pieces[-1], str) else []
                    pieces += self._paragraph(one, first)
                case _ if name in _STANDS_FOR:
                    pieces.append(_STANDS_FOR[name])
                case "tbl":
                    pieces += self._table(one)
                case "sym":
                    sign = chr(int(value_of(one, "char") or "20", 16))
                    pieces.append(in_font(sign, value_of(one, "font")))
                case "oMath" | "oMathPara":
                    pieces.append(office_equation(one))
                case "ruby":
                    base, above = (self._inside(child(one, x), run) for x in ("rubyBase", "rt"))
                    pieces += [*base, "(", *above, ")"]
                case "fldChar":
                    pieces.append(self._field(one))
                case "instrText":
                    pieces.append(_FIELD if _UNSAVED.match(one.text or "") else "")
                case "footnoteReference" | "endnoteReference":
                    pieces += self._note(name.removesuffix("Reference"), one)
                case "drawing" | "pict" | "object":
                    pieces.append(Aside(list(self._drawing(one))))
                case "AlternateContent":
                    pieces += self._inside(next(iter(one), None), run)
                case _:
                    pieces += self._inside(one, run)
        return pieces

    def _paragraph(self, element: Element, first: Sequence[Piece]) -> Sequence[Piece]:
        own = properties(child(element, "pPr"))
        style = value_of(own.get("pStyle")) or self._styles.usual
        paragraph = self._styles.of(style, "pPr") | own | properties(own.get("numPr"))
        run = self._styles.of(style, "rPr")
        if "shd" in paragraph or name_of(element.getparent()) != "body":
            run = run | {"shd": element}
        pieces = [*first, *self._inside(element, run)]
        self._open_fields = [False] * len(self._open_fields)
        mark = run | properties(own.get("rPr"))
        is_gone = is_on(mark.get("vanish")) or "del" in mark or "moveFrom" in mark
        if (is_gone or "sectPr" in own) and not any(isinstance(x, str) and x for x in pieces):
            return paragraphs(pieces)
        if value_of(own.get("framePr"), "dropCap") in ("drop", "margin"):
            # It is the large first letter of the next paragraph.
            return ["".join(one for one in pieces if isinstance(one, str))]
        label, depth = self._numbers.label(paragraph, style)
        return paragraphs(pieces, heading_level(paragraph), label, depth)

    def _run(self, element: Element, inherited: Properties) -> list[Piece]:
        run = inherited
        if len(element) and name_of(element[0]) == "rPr":
            own = properties(element[0])
            run = run | self._styles.of(value_of(own.get("rStyle")), "rPr") | own
        is_white = "color" in run and (value_of(run["color"]) or "").upper() == "FFFFFF"
        is_white = is_white and self._is_plain and not run.keys() & {"shd", "highlight"}
        if not is_white and not is_on(run.get("vanish")):
            return self._inside(element, run)
        for one in children(element, "fldChar"):
            self._field(one)
        return [HIDDEN] if any((one.text or "").strip() for one in below(element, "t")) else []

    def _text(self, text: str, run: Properties) -> str:
        if any(self._open_fields):
            return ""
        if "rFonts" in run:
            text = in_font(text, value_of(run["rFonts"], "ascii"))
        shift = value_of(run.get("vertAlign"))
        is_struck = is_on(run.get("strike")) or is_on(run.get("dstrike"))
        return styled(text, shift == "superscript", shift == "subscript", is_struck)

    def _field(self, sign: Element) -> str:
        """A box to tick and a list to choose from have their state where other fields have text."""
        match value_of(sign, "fldCharType"):
            case "begin":
                self._open_fields.append(True)
            case "separate":
                self._open_fields[-1:] = [False]
            case _:
                del self._open_fields[-1:]
        if (box := child(sign, "ffData", "checkBox")) is not None:
            state = properties(box)
            return TICKED if is_on(state.get("checked", state.get("default"))) else UNTICKED
        choice = child(sign, "ffData", "ddList")
        chosen = int(value_of(child(choice, "result")) or value_of(child(choice, "default")) or 0)
        entries = [value_of(one) or "" for one in children(choice, "listEntry")]
        return "".join(entries[chosen : chosen + 1])

    def _note(self, kind: str, reference: Element) -> list[Piece]:
        if (note := self._notes.pop((kind, value_of(reference, "id")), None)) is None:
            return []
        [part, *_] = self._archive.related(self._main, f"{kind}s")
        if value_of(reference, "customMarkFollows") in ("1", "true"):
            return [Aside(self._in_part(part, note))]
        style = value_of(child(self._root, "body", "sectPr", f"{kind}Pr", "numFmt"))
        number = next(self._note_counts[kind])
        mark = numeral(number, style or ("1" if kind == "footnote" else "i")) or str(number)
        return footnote(mark, self._in_part(part, note))

    def _drawing(self, element: Element) -> Iterator[Block]:
        if child(element, "OLEObject") is not None:  # The image beside it is only its preview.
            yield OBJECT
            return
        for one in element:
            match name_of(one):
                case "txbxContent":
                    yield from self._in_part(self._part, one)
                case "textpath":
                    yield from paragraphs([one.get("string", "")])
                case "chart" | "relIds" | "contentPart" | "control" | "txBody":
                    yield from drawings.drawn(self._archive, self._part, one)
                case "pic" | "imagedata":
                    yield IMAGE
                case "Fallback":
                    pass
                case _:
                    yield from [HIDDEN] if drawings.is_hidden(one) else self._drawing(one)

    def _table(self, table: Element) -> list[Block]:
        cells, header, row, deleted = Cells(), 0, 0, list[Block]()
        for element in _within(table, "tr"):
            about = properties(child(element, "trPr"))
            if "del" in about:
                deleted = [DELETED]
                continue
            header += header == row and is_on(about.get("tblHeader"))
            column = int(value_of(about.get("gridBefore")) or 0)
            for one in _within(element, "tc"):
                own, cell = properties(child(one, "tcPr")), None
                if "vMerge" in own and value_of(own["vMerge"]) != "restart":
                    cell = cells.rows[row - 1].get(column)
                elif "hMerge" in own and value_of(own["hMerge"]) != "restart":
                    cell = cells.rows[row].get(column - 1)
                columns = range(column, column := column + int(value_of(own.get("gridSpan")) or 1))
                cells.put(cell or Cell.of(self._inside(one, {})), [row], columns)
            row += 1
        return [*cells.table(header), *deleted]


def _within(element: Element, name: str) -> Iterator[Element]:
    """Rows and cells may stand in content controls."""
    for one in element:
        yield from [one] if name_of(one) == name else _within(one, name)
