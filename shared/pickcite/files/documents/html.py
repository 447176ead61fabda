"""Web pages, as a browser shows them before any script runs."""

from collections.abc import Callable, Mapping
from itertools import count
from typing import Any, NamedTuple

import regex

from pickcite.files.archives import name_of
from pickcite.files.documents.blocks import (
    BREAK,
    BULLET,
    HIDDEN,
    IMAGE,
    OBJECT,
    TICKED,
    UNTICKED,
    Block,
    Paragraph,
    Piece,
    paragraphs,
    styled,
)
from pickcite.files.documents.cells import Cell, Cells
from pickcite.files.documents.equations import mathml_equation
from pickcite.files.documents.numerals import numeral
from pickcite.files.documents.stylesheets import Cascade, apply_sheets
from pickcite.files.text import ENCODING

# Before a page's own rules come those of a browser.
_BROWSER = """<style>
:where(address, article, aside, blockquote, body, caption, center, dd, details, dialog, div, dl, dt,
fieldset, figcaption, figure, footer, form, h1, h2, h3, h4, h5, h6, header, hgroup, hr, legend, li,
main, menu, nav, ol, p, pre, section, summary, table, td, th, tr, ul) {display: block}
:where(button, select, textarea, input) {display: inline-block}
:where([hidden], dialog:not([open]), input[type=hidden i]) {display: none}
:where(sup) {vertical-align: super} :where(sub) {vertical-align: sub}
:where(pre, textarea) {white-space: pre}
:where(ul, menu) {list-style-type: disc} :where(ol) {list-style-type: decimal}
</style>"""
_STANDS_FOR: dict[str, Piece] = {
    **{"br": "\n", "img": IMAGE, "canvas": IMAGE, "svg": IMAGE},
    **dict.fromkeys(("iframe", "frame", "object", "embed", "video", "audio"), OBJECT),
    **dict.fromkeys(("head", "title", "script", "style", "template", "noscript", "datalist"), ""),
    **dict.fromkeys(("rp", "noframes", "noembed"), ""),
}
_DECLARATION = 'meta[charset], meta[content*="charset" i]'
_VOID = {"br", "hr", "img", "link", "meta", "input", "col", "area", "source", "wbr"}
_SPACE = regex.compile(r"[ \t\r\n\f]{2,}|[\t\r\n\f]")
_CONTROLS = regex.compile(r"[\x00-\x08]")
_NOTHING = regex.compile(r"0*\.?0+(?:[a-z]+|%)?")
_NUMBER = regex.compile(r"\s*([-+]?\d{1,9})")
_WHITE = regex.compile(r"white|#fff(?:fff)?|rgb\(255,\s*255,\s*255\)")
_LEVELS = {f"h{level}": level for level in range(1, 7)}
_ORDER = {"caption": -2, "thead": -1, "tfoot": 1}
_PARTS = {*_ORDER, "tbody", "tr", "td", "th"}
_MAX_SPAN = 1000


class _Type(NamedTuple):
    raised: bool = False
    lowered: bool = False
    struck: bool = False
    depth: int = -1
    """Within lists."""
    is_on_white: bool = True


def read(
    markup: bytes | str, linked: Callable[[str], bytes | None], encoding: str = ENCODING
) -> tuple[list[Block], dict[str, str]]:
    """`linked` gives a file beside the page. `encoding` is for a page that declares none."""
    import turbohtml

    page = turbohtml.parse(markup, positions=False, scripting=True)
    if isinstance(markup, bytes) and encoding != ENCODING and not page.select_one(_DECLARATION):
        return read(markup.decode(encoding), linked)
    root, title = page.select_one("html"), page.select_one("head > title")
    assert root is not None
    stated = {"title": title.text} if title else {}
    for name in ("author", "date"):
        if tag := page.select_one(f'meta[name="{name}" i][content]'):
            stated[name] = tag.attr("content") or ""
    is_whole = apply_sheets(page, linked)
    root.insert_adjacent_html("afterbegin", _BROWSER)
    return paragraphs(_Page(page).read(root, _Type(is_on_white=is_whole))), stated


def from_xhtml(markup: bytes) -> bytes | str:
    """To an HTML parser, XHTML's `<title/>` would hold all the rest."""
    from lxml import etree

    try:
        root = etree.fromstring(markup, etree.XMLParser(resolve_entities=False))
    except etree.XMLSyntaxError:
        return markup
    for one in root.iter(etree.Element):
        one.text = one.text or (None if name_of(one) in _VOID else "")
    return str(etree.tostring(root, encoding="unicode"))


class _Page:
    def __init__(self, page: Any) -> None:
        from turbohtml import Element, Text

        self._element, self._text, self._style_of = Element, Text, Cascade(page).style_of

    def read(self, element: Any, around: _Type, label: str = "") -> list[Piece]:
        tag = element.tag
        if _STANDS_FOR.get(tag) == "":
            return []
        style = self._style_of(element)
        if _is_gone(element, style):
            return _hidden(element)
        if tag in _STANDS_FOR:
            return [_STANDS_FOR[tag]]
        own = _within(element, style, around)
        match tag:
            case "table":
                return [BREAK, *self._table(element, own)]
            case "math":
                return [_equation(element)]
            case "input" | "select":
                return [f" {_state(element)} "]
        pieces = self._inside(element, style, own)
        if tag == "pre":
            code = "".join(x if isinstance(x, str) else _line(x) for x in pieces)
            code = _CONTROLS.sub("", code).strip("\n")
            return [Paragraph(code, is_code=True)] if code.strip() else []
        if tag in ("rt", "q"):
            return ["(", *pieces, ")"] if tag == "rt" else ["“", *pieces, "”"]
        level = _LEVELS.get(tag, 0)
        if level or label:
            return [BREAK, *paragraphs(pieces, level, label, max(0, own.depth)), BREAK]
        if style["display"] in ("inline", "contents", "ruby"):
            return pieces
        gap: Piece = " " if style["display"].startswith("inline") else BREAK
        return [gap, *pieces, gap]

    def _inside(self, element: Any, style: Mapping[str, str], own: _Type) -> list[Piece]:
        is_unseen = (
            style["visibility"] in ("hidden", "collapse")
            or _NOTHING.fullmatch(style["font-size"])
            or (own.is_on_white and _WHITE.fullmatch(style["color"].lower()))
        )
        is_kept = style["white-space"].startswith(("pre", "break"))
        is_a_row_of_boxes = style["display"].endswith(("flex", "grid"))
        pieces: list[Piece] = []
        labels = self._labels(element)
        for node in element:
            if isinstance(node, self._element):
                pieces += self.read(node, own, labels.get(node, ""))
                pieces += [" "] * is_a_row_of_boxes
            elif isinstance(node, self._text):
                text = _CONTROLS.sub("", node.data if is_kept else _SPACE.sub(" ", node.data))
                pieces.append(HIDDEN if is_unseen and text.strip() else styled(text, *own[:3]))
        return pieces

    def _labels(self, element: Any) -> dict[Any, str]:
        """Of its items, if it is a list."""
        if element.tag not in ("ol", "ul", "menu"):
            return {}
        items = (one for one in element if isinstance(one, self._element) and one.tag == "li")
        styles = {x: own for x in items if (own := self._style_of(x))["display"] != "none"}
        step = -1 if "reversed" in element.attrs else 1
        numbers = count(_number(element, "start", 1 if step > 0 else len(styles)), step)
        labels = {}
        for item, style in styles.items():
            numbers = count(_number(item, "value", next(numbers)), step)
            kind, number = style["list-style-type"], next(numbers)
            if kind == "decimal":
                kind = item.attr("type") or element.attr("type") or kind
            written = None if kind == "disc" else numeral(number, kind, repeats=False)
            labels[item] = f"{written}." if written else "" if kind == "none" else BULLET
        return labels

    def _table(self, table: Any, around: _Type) -> list[Block]:
        cells, pieces, row, header = Cells(), list[Piece](), 0, 0
        for group in sorted(self._shown(table, pieces), key=lambda x: _ORDER.get(x.tag, 0)):
            if group.tag == "caption":
                pieces += self.read(group, around)
                continue
            rows = [group] if group.tag == "tr" else self._shown(group, pieces)
            end = row + len(rows)
            for element in rows:
                own, column = self._shown(element, pieces), 0
                is_header = group.tag == "thead" or all(one.tag == "th" for one in own)
                header += header == row and is_header
                kind = _within(element, self._style_of(element), around)
                for one in own:
                    while column in cells.rows[row]:
                        column += 1
                    down = range(row, min(end, row + (max(0, _number(one, "rowspan", 1)) or end)))
                    width = min(max(1, _number(one, "colspan", 1)), _MAX_SPAN)
                    cells.put(Cell.of(self.read(one, kind)), down, range(column, column + width))
                row += 1
        return [*paragraphs(pieces), *cells.table(header)]

    def _shown(self, parent: Any, left_out: list[Piece]) -> list[Any]:
        """The parts of a table that are right below `parent`."""
        found = []
        for one in parent:
            if isinstance(one, self._element) and one.tag in _PARTS:
                style = self._style_of(one)
                if _is_gone(one, style) or style["visibility"] == "collapse":
                    left_out += _hidden(one)
                else:
                    found.append(one)
        return found


def _is_gone(element: Any, style: Mapping[str, str]) -> bool:
    """A sheet's `opacity: 0` is where a script fades text in, so only an element's own counts."""
    if style["display"] == "none":
        return True
    is_clear = _NOTHING.fullmatch(style["opacity"]) and "opacity" in (element.attr("style") or "")
    is_flat = style["overflow-y"] == "hidden" and _NOTHING.fullmatch(style["height"])
    is_moved = style["position"] != "static" and regex.match(r"-\d{4,}", style["left"])
    return bool(is_clear or is_moved or (is_flat and _NOTHING.fullmatch(style["padding-bottom"])))


def _hidden(element: Any) -> list[Piece]:
    return [HIDDEN] * bool(element.text.strip())


def _within(element: Any, style: Any, around: _Type) -> _Type:
    is_inline = style["display"] == "inline"
    has_ground = style["background-color"] not in ("transparent", "rgba(0, 0, 0, 0)") and not (
        _WHITE.fullmatch(style["background-color"].lower())
    )
    has_ground = has_ground or style["background-image"] != "none" or style["position"] != "static"
    has_ground = has_ground or "bgcolor" in element.attrs or "background" in element.attrs
    has_ground = has_ground or "background:" in (element.attr("style") or "")
    return _Type(
        around.raised or (is_inline and style["vertical-align"] == "super"),
        around.lowered or (is_inline and style["vertical-align"] == "sub"),
        around.struck or element.tag in ("s", "del", "strike"),
        around.depth + (element.tag in ("ol", "ul", "menu")),
        around.is_on_white and not has_ground,
    )


def _number(element: Any, attribute: str, usual: int) -> int:
    found = (given := element.attr(attribute)) and _NUMBER.match(given)
    return int(found[1]) if found else usual


def _line(block: Block) -> str:
    return f"{block.text}\n" if isinstance(block, Paragraph) and block.text else ""


def _equation(element: Any) -> str:
    from lxml import html

    return mathml_equation(html.fragment_fromstring(element.html))


def _state(control: Any) -> str:
    """What a form's control shows."""
    if control.tag == "select":
        chosen = control.select("option[selected]") or control.select("option")[:1]
        return ", ".join(one.text.strip() for one in chosen)
    kind = (control.attr("type") or "").lower()
    if kind in ("checkbox", "radio"):
        return TICKED if control.checked else UNTICKED
    return (
        ""
        if kind in ("password", "image", "file")
        else _CONTROLS.sub("", control.attr("value") or "")
    )
