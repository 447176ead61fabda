"""A Word document's styles, and the numbers that Word puts before its paragraphs."""

from collections import defaultdict
from typing import TypeAlias

import regex

from pickcite.files.archives import Element, child, children, name_of, value_of
from pickcite.files.documents.blocks import BULLET, TICKED, UNTICKED, in_font
from pickcite.files.documents.numerals import numeral

Properties: TypeAlias = dict[str, Element]

_LEVELS = 9
_HEADING = regex.compile(r"(?i)heading (\d)|title")


def properties(element: Element) -> Properties:
    return {} if element is None else {name_of(one): one for one in element}


def is_on(element: Element) -> bool:
    return element is not None and value_of(element) not in ("0", "false", "off")


class WordStyles:
    def __init__(self, root: Element) -> None:
        self._styles = {value_of(one, "styleId"): one for one in children(root, "style")}
        self._found: dict[tuple[str | None, str], Properties] = {}
        self.usual = next(
            (
                key
                for key, one in self._styles.items()
                if value_of(one, "type") == "paragraph" and value_of(one, "default") == "1"
            ),
            None,
        )

    def of(self, style: str | None, kind: str) -> Properties:
        """Its `pPr` or `rPr`, over those of the styles that it is based on."""
        if (style, kind) not in self._found:
            self._found[style, kind] = {}  # Styles may be based on each other.
            if (own := self._styles.get(style)) is not None:
                found = self.of(value_of(child(own, "basedOn")), kind) | properties(
                    child(own, kind)
                )
                if kind == "pPr":
                    found |= properties(child(own, kind, "numPr")) | {"name": child(own, "name")}
                self._found[style, kind] = found
        return self._found[style, kind]


def heading_level(paragraph: Properties) -> int:
    if (outline := value_of(paragraph.get("outlineLvl"))) is not None:
        return (int(outline) + 1) % (_LEVELS + 1)
    named = _HEADING.fullmatch(value_of(paragraph.get("name")) or "")
    return int(named[1] or 1) if named else 0


class ListNumbers:
    """Counts on with each paragraph that it labels."""

    def __init__(self, root: Element, styles: WordStyles) -> None:
        self._styles = styles
        self._kinds = {value_of(x, "abstractNumId"): x for x in children(root, "abstractNum")}
        self._lists = {value_of(one, "numId"): one for one in children(root, "num")}
        self._definitions: dict[str | None, tuple[str | None, dict[int, Properties]]] = {}
        self._restarts: dict[tuple[str | None, int], int] = {}
        self._counts = defaultdict[str | None, dict[int, int]](dict)
        self.has_unknown_style = False

    def label(self, paragraph: Properties, style: str | None) -> tuple[str, int]:
        """With its depth."""
        if (key := value_of(paragraph.get("numId"))) not in self._lists:
            return "", 0
        kind, levels = self._definition(key)
        bound = (at for at, one in levels.items() if style and value_of(one.get("pStyle")) == style)
        depth = int(value_of(paragraph.get("ilvl")) or next(bound, 0))
        if (level := levels.get(depth)) is None:
            return "", 0
        counts = self._counts[kind]
        for at, one in levels.items():
            start = int(value_of(one.get("start")) or 0)
            if at < depth:
                counts.setdefault(at, start)
            elif at == depth:
                counts[at] = self._restarts.pop((key, at), counts.get(at, start - 1) + 1)
            elif depth < int(value_of(one.get("lvlRestart")) or at):
                counts.pop(at, None)
        text = value_of(level.get("lvlText")) or ""
        if value_of(level.get("numFmt")) == "bullet":
            sign = in_font(text, value_of(child(level.get("rPr"), "rFonts"), "ascii"))
            return sign if sign in (TICKED, UNTICKED, "☑") else BULLET * bool(text.strip()), depth

        def number(found: regex.Match[str]) -> str:
            at = int(found[1]) - 1
            named = value_of(levels.get(at, {}).get("numFmt")) or "decimal"
            if named == "none" or at not in counts:
                return ""
            is_legal = is_on(level.get("isLgl")) and named != "decimalZero"
            written = numeral(counts[at], "decimal" if is_legal or named == "bullet" else named)
            self.has_unknown_style |= written is None
            return written or str(counts[at])

        return regex.sub(r"%(\d)", number, text).strip(), depth

    def _definition(self, key: str | None) -> tuple[str | None, dict[int, Properties]]:
        """Lists of one kind share their count."""
        if key not in self._definitions:
            kind = value_of(child(self._lists[key], "abstractNumId"))
            if link := value_of(child(self._kinds.get(kind), "numStyleLink")):
                linked = self._lists.get(value_of(self._styles.of(link, "pPr").get("numId")))
                kind = value_of(child(linked, "abstractNumId")) or kind
            levels = {
                _depth(one): properties(one) for one in children(self._kinds.get(kind), "lvl")
            }
            for change in children(self._lists[key], "lvlOverride"):
                levels |= {_depth(change): properties(one) for one in children(change, "lvl")}
                if (start := child(change, "startOverride")) is not None:
                    self._restarts[key, _depth(change)] = int(value_of(start) or 0)
                    levels.get(_depth(change), {})["start"] = start
            self._definitions[key] = kind, levels
        return self._definitions[key]


def _depth(level: Element) -> int:
    return int(value_of(level, "ilvl") or 0)
