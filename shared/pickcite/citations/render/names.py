"""How a source is named to a reader: its title, the places that are cited, and its address."""

from collections.abc import Iterable
from itertools import groupby
from urllib.parse import quote

from pickcite.citations.records import Annotated, Citation, Evidence
from pickcite.citations.sources import file_in, first_in
from pickcite.verification import Source

ADDRESS = r"""https?://[^\s<>"]*[^\s<>".,;]"""
"""A web address in a reference, without the stop after it."""


def title_of(source: Source) -> str:
    metadata = source.metadata
    known = source.title or first_in(metadata, "title") or source.file or file_in(metadata)
    return " ".join((known or source.id or source.text[:60] + "…").split())


def describe(source: Source, cited: Iterable[Citation | Evidence] = ()) -> str:
    """A source in a few words: its title or file, and the places of what is `cited` in it."""
    places = [one.place for one in cited] or [source.page and source.place()]
    return ", ".join(
        filter(None, [title_of(source), "; ".join(filter(None, dict.fromkeys(places)))])
    )


def by_source(answer: Annotated) -> list[tuple[int, list[Citation]]]:
    ordered = sorted(answer.citations, key=lambda one: (one.source_number, one.source_start))
    return [(n, list(own)) for n, own in groupby(ordered, lambda one: one.source_number)]


def web_address(source: Source) -> str | None:
    if source.url and source.url.lower().startswith(("http://", "https://")):
        return quote(source.url, safe="%/:?#@!$&+,;=~")
    return None
