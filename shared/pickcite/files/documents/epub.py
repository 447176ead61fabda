"""EPUB books."""

from functools import partial

from pickcite.files.archives import Archive, Element, below, beside, child, name_of, value_of
from pickcite.files.documents import html
from pickcite.files.documents.blocks import IMAGE, Block, Division, Paragraph
from pickcite.files.documents.layout import shortened

_PROPERTIES = {"title": "title", "creator": "author", "date": "date"}
_LOCKS = "META-INF/encryption.xml"


def read(archive: Archive) -> tuple[list[Block], dict[str, str]]:
    main = next(below(archive.xml("META-INF/container.xml"), "rootfile")).get("full-path")
    root, blocks = archive.xml(main), list[Block]()
    items = {one.get("id"): one for one in below(child(root, "manifest"), "item")}
    locks = below(archive.xml(_LOCKS) if _LOCKS in archive else None, "CipherReference")
    locked = {beside("", one.get("URI")) for one in locks}
    titles = _titles(archive, main, list(items.values()))
    sheets: dict[str, bytes | None] = {}

    def linked(part: str, address: str) -> bytes | None:
        if (name := beside(part, address)) not in sheets:
            sheets[name] = archive.part(name) if name in archive else None
        return sheets[name]

    for number, reference in enumerate(below(child(root, "spine"), "itemref")):
        item = items[reference.get("idref")]
        if (part := beside(main, item.get("href"))) in locked:
            raise PermissionError("it is locked against copying")
        own: list[Block] = [IMAGE]
        if "html" in item.get("media-type", "html"):
            own, _ = html.read(html.from_xhtml(archive.part(part)), partial(linked, part))
        first = next((one for one in own if isinstance(one, Paragraph)), Paragraph(""))
        # A long chapter may go on in a file of its own, which has no title.
        if title := first.text if first.level and part not in titles else titles.get(part):
            blocks.append(Division(f'chapter "{shortened(title)}"', is_searched_by_heading=True))
            blocks += [Paragraph(title, level=1)] * bool(first.text and not first.level)
        elif not number:
            blocks.append(Division("front matter", is_searched_by_heading=True))
        blocks += own
    found = reversed(list(below(child(root, "metadata"), *_PROPERTIES)))
    return blocks, {_PROPERTIES[name_of(one)]: one.text or "" for one in found}


def _titles(archive: Archive, main: str, items: list[Element]) -> dict[str, str]:
    """The first that the table of contents gives each file."""
    for item in sorted(items, key=lambda one: "nav" not in one.get("properties", "").split()):
        is_new = "nav" in item.get("properties", "").split()
        if is_new or item.get("media-type") == "application/x-dtbncx+xml":
            root = archive.xml(part := beside(main, item.get("href")))
            lists = (one for one in below(root, "nav") if value_of(one, "type") == "toc")
            links = [(one.get("href", ""), one) for one in below(next(lists, None), "a")] or [
                (child(one, "content").get("src"), child(one, "navLabel"))
                for one in below(root, "navPoint")
            ]
            named = ((beside(part, to), " ".join("".join(x.itertext()).split())) for to, x in links)
            return dict(reversed(list(named)))
    return {}
