"""EPUB books."""

from collections import defaultdict
from collections.abc import Iterator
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

    for reference in below(child(root, "spine"), "itemref"):
        item = items[reference.get("idref")]
        if (part := beside(main, item.get("href"))) in locked:
            raise PermissionError("it is locked against copying")
        own: list[Block] = [IMAGE]
        if "html" in item.get("media-type", "html"):
            own, _ = html.read(html.from_xhtml(archive.part(part)), partial(linked, part))
        blocks += _in_chapters(own, titles.get(part, []))
    found = reversed(list(below(child(root, "metadata"), *_PROPERTIES)))
    return blocks, {_PROPERTIES[name_of(one)]: one.text or "" for one in found}


def _in_chapters(blocks: list[Block], titles: list[str]) -> Iterator[Block]:
    """Of one file, which the table of contents names so. A chapter may go on in the next file."""

    def chapter(title: str) -> Division:
        return Division(title and f'chapter "{shortened(title)}"', is_searched_by_heading=True)

    first = next((one for one in blocks if isinstance(one, Paragraph)), Paragraph(""))
    if len(titles) == 1 and not first.level:
        yield chapter(titles[0])
        yield from [Paragraph(titles[0], level=1)] * bool(first.text)
    elif len(titles) > 1 or first.level:
        yield chapter(first.text if len(titles) < 2 else "")
    # Unless each is found, what follows one that is not would be put in the chapter before it.
    texts = {one.text.casefold() for one in blocks if isinstance(one, Paragraph) and one.level}
    known = {title.casefold() for title in titles}
    known = known if len(titles) > 1 and known <= texts else set()
    for block in blocks:
        if isinstance(block, Paragraph) and block.level and block.text.casefold() in known:
            yield chapter(block.text)
        yield block


def _titles(archive: Archive, main: str, items: list[Element]) -> dict[str, list[str]]:
    """Those that the table of contents has in each file."""
    titles = defaultdict[str, list[str]](list)
    for item in sorted(items, key=lambda one: "nav" not in one.get("properties", "").split()):
        is_new = "nav" in item.get("properties", "").split()
        if is_new or item.get("media-type") == "application/x-dtbncx+xml":
            root = archive.xml(part := beside(main, item.get("href")))
            lists = (one for one in below(root, "nav") if value_of(one, "type") == "toc")
            links = [(one.get("href", ""), one) for one in below(next(lists, None), "a")] or [
                (child(one, "content").get("src"), child(one, "navLabel"))
                for one in below(root, "navPoint")
            ]
            for address, label in links:
                titles[beside(part, address)].append(" ".join("".join(label.itertext()).split()))
            break
    return titles
