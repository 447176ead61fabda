"""PowerPoint presentations."""

from collections.abc import Iterator
from functools import cache

from pickcite.files.archives import Archive, Element, below, child, children, name_of
from pickcite.files.documents import drawings
from pickcite.files.documents.blocks import COMMENT, HIDDEN, Block
from pickcite.files.documents.slides import hidden_slide, slide

_TITLES = ("title", "ctrTitle")


def read(archive: Archive) -> tuple[list[Block], dict[str, str]]:
    main = archive.main_part("ppt/presentation.xml")
    root, reader, blocks = archive.xml(main), _Presentation(archive), list[Block]()
    size = child(root, "sldSz")
    reader.size = (int(size.get("cx")), int(size.get("cy"))) if size is not None else None
    slides = children(child(root, "sldIdLst"), "sldId")
    for number, one in enumerate(slides, int(root.get("firstSlideNum", 1))):
        blocks += reader.slide(number, archive.target(main, one))
    return blocks, drawings.stated_by(archive)


class _Presentation:
    def __init__(self, archive: Archive) -> None:
        self._archive, self._xml, self._read = archive, cache(archive.xml), set[str]()
        self.size: tuple[int, int] | None = None

    def slide(self, number: int, part: str) -> list[Block]:
        archive, root = self._archive, self._archive.xml(part)
        if root.get("show") in ("0", "false"):
            return hidden_slide(number)
        layouts = archive.related(part, "slideLayout")[:1]
        layouts += [master for one in layouts for master in archive.related(one, "slideMaster")[:1]]
        title, body = list[Block](), list[Block]()
        for shape in self._shapes(child(root, "cSld", "spTree")):
            own = self._shape(part, shape, [*map(self._xml, layouts)])
            (title if _kind(shape) in _TITLES else body).extend(own)
        for layout in layouts:  # What stands on many slides is read on the first.
            if root.get("showMasterSp") in ("0", "false"):
                break
            root = self._xml(layout)
            if layout not in self._read:
                self._read.add(layout)
                shapes = (x for x in self._shapes(child(root, "cSld", "spTree")) if not _kind(x))
                body += (one for shape in shapes for one in self._shape(layout, shape, []))
        notes = (
            block
            for page in archive.related(part, "notesSlide")
            for shape in below(archive.xml(page), "sp")
            if _kind(shape) in (None, "body")
            for block in drawings.text_of(child(shape, "txBody"))
        )
        body += [COMMENT] * bool(archive.related(part, "comments"))
        return slide(number, title, body, list(notes))

    def _shapes(self, tree: Element) -> Iterator[Element]:
        for one in () if tree is None else tree:
            if name_of(one) == "AlternateContent" and len(one):
                yield from self._shapes(one[0])
            else:
                yield one

    def _shape(self, part: str, shape: Element, layouts: list[Element]) -> list[Block]:
        if drawings.is_hidden(shape) or self._is_off_the_slide(shape):
            return [HIDDEN] * any((one.text or "").strip() for one in below(shape, "t"))
        if name_of(shape) != "sp" or not (kind := _kind(shape)):
            return drawings.drawn(self._archive, part, shape)
        if kind == "sldNum":
            return []
        index = _placeholder(shape).get("idx")
        inherited = [
            child(one, "txBody", "lstStyle")
            for layout in layouts[:1]
            for one in below(layout, "sp")
            if _kind(one) and _placeholder(one).get("idx") == index
        ]
        if kind in ("body", "obj"):
            inherited += [child(master, "txStyles", "bodyStyle") for master in layouts[1:]]
        return drawings.text_of(child(shape, "txBody"), inherited)

    def _is_off_the_slide(self, shape: Element) -> bool:
        frame = child(next(children(shape, "spPr", "grpSpPr"), shape), "xfrm")
        corner, extent = child(frame, "off"), child(frame, "ext")
        if self.size is None or corner is None or extent is None or frame.get("rot"):
            return False
        return any(
            not -int(extent.get(f"c{axis}")) <= int(corner.get(axis)) < length
            for axis, length in zip("xy", self.size, strict=True)
        )


def _placeholder(shape: Element) -> Element:
    return child(shape, "nvSpPr", "nvPr", "ph")


def _kind(shape: Element) -> str | None:
    """Of a placeholder."""
    return None if (found := _placeholder(shape)) is None else str(found.get("type", "obj"))
