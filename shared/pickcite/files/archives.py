"""Office files and books are zip archives of XML, so their size on disk says little."""

import posixpath
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import unquote
from zipfile import BadZipFile, ZipFile

from pickcite.errors import InputError

Element: TypeAlias = Any
"""Of lxml."""


class Archive(ZipFile):
    """Refuses to unpack more than `limit` bytes in all."""

    def __init__(self, path: Path, kind: str, limit: int) -> None:
        try:
            super().__init__(path)
        except BadZipFile:
            raise InputError(
                f"{path} is not {kind}, or is damaged or protected by a password."
            ) from None
        self._path, self._limit, self._unpacked = path, limit, 0
        self._names = {name.lower(): name for name in self.namelist()}
        self._relations: dict[str, dict[str, tuple[str, str]]] = {}
        self._check(sum(one.file_size for one in self.infolist() if ".xml" in one.filename))

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._names

    def part(self, name: str) -> bytes:
        if name not in self:
            raise InputError(f"{self._path} is damaged: it lacks its part {name}.")
        entry = self.getinfo(self._names[name.lower()])
        self._unpacked += entry.file_size
        self._check(self._unpacked)
        return self.read(entry)

    def xml(self, name: str) -> Element:
        from lxml import etree

        parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
        return etree.fromstring(self.part(name), parser)

    def target(self, part: str, element: Element, attribute: str = "id") -> str:
        """In Office's files: the part that an element of `part` refers to."""
        return self._relations_of(part)[value_of(element, attribute) or ""][1]

    def related(self, part: str, kind: str) -> list[str]:
        """In Office's files: the parts of a kind that belong to `part`. "" is the whole file."""
        found = self._relations_of(part).values()
        return [name for its, name in found if its == kind and name in self]

    def main_part(self, usual: str) -> str:
        return next(iter(self.related("", "officeDocument")), usual)

    def _relations_of(self, part: str) -> dict[str, tuple[str, str]]:
        if part not in self._relations:
            folder, name = posixpath.split(part)
            listing = posixpath.join(folder, "_rels", f"{name}.rels")
            self._relations[part] = {
                one.get("Id"): (
                    posixpath.basename(one.get("Type")),
                    beside(part, one.get("Target")),
                )
                for one in (self.xml(listing) if listing in self else ())
            }
        return self._relations[part]

    def _check(self, size: int) -> None:
        if size > self._limit:
            self.close()
            raise InputError(
                f"{self._path} unpacks to over the limit of {self._limit >> 20:,} MiB. Split it."
            )


def beside(part: str, address: str) -> str:
    """The name of the part that an address in `part` means."""
    path = posixpath.join("/", posixpath.dirname(part), unquote(address.partition("#")[0]))
    return posixpath.normpath(path).lstrip("/")


# Namespaces are passed over, as each edition of a format has its own.
def name_of(element: Element) -> str:
    return _local(element.tag)


@cache
def _local(tag: object) -> str:
    return tag.rpartition("}")[2] if isinstance(tag, str) else ""


def value_of(element: Element, attribute: str = "val") -> str | None:
    """Of an element that may be None. An attribute with a namespace goes before one without."""
    if element is None:
        return None
    ending = "}" + attribute
    for key, value in element.items():
        if key.endswith(ending):
            return str(value)
    found: str | None = element.get(attribute)
    return found


def child(element: Element, *names: str) -> Element:
    """The first one down this path, or None."""
    for name in names:
        element = None if element is None else next(children(element, name), None)
    return element


def children(element: Element, *names: str) -> Iterator[Element]:
    return iter(()) if element is None else element.iterchildren(*(f"{{*}}{n}" for n in names))


def below(element: Element, *names: str) -> Iterator[Element]:
    return iter(()) if element is None else element.iter(*(f"{{*}}{name}" for name in names))
