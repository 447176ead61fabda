"""Sources, their numbers, and how the model is shown them."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import regex

from pickcite.errors import InputError
from pickcite.prompts.limits import MAX_CHARACTERS
from pickcite.text.locations import Location
from pickcite.verification import Source

MAX_SOURCES = 500

_STORED = ("text", "id", "title", "url", "page", "file")
_READ = (*_STORED, "context", "headings", "locations")
PLACEMENT = "pickcite"
"""The key of a framework's metadata under which a source's locations travel."""
# A footnote mark that the model copied would pass for a marker. An index such as a[7] is kept.
_FOOTNOTE = regex.compile(r"(?<![A-Za-z0-9_\])])(?:\[\d+\])+")


class Numbering:
    """Gives each source a number, which it keeps for the rest of a conversation."""

    def __init__(self, earlier: Mapping[str, int] | None = None) -> None:
        self._numbers = dict(earlier or {})
        self._last = max(self._numbers.values(), default=0)
        self.sources: dict[int, Source] = {}
        """Those in scope: the ones that the prompt holds."""

    @property
    def numbers(self) -> dict[str, int]:
        """By each source's fingerprint: what a later turn passes as `earlier`."""
        return dict(self._numbers)

    def add(self, sources: Iterable[Source]) -> dict[int, Source]:
        return self.admit(self.number(sources))

    def number(self, sources: Iterable[Source]) -> dict[int, Source]:
        """Number one list of sources. A source that it holds twice gets two numbers."""
        numbered = {}
        for key, source in fingerprints(sources).items():
            if key not in self._numbers:
                self._last = self._numbers[key] = self._last + 1
            numbered[self._numbers[key]] = source
        return numbered

    def admit(self, numbered: dict[int, Source]) -> dict[int, Source]:
        """Put sources in scope."""
        self.sources |= numbered
        if len(self.sources) > MAX_SOURCES:
            raise InputError(f"An answer takes at most {MAX_SOURCES} sources. Retrieve fewer.")
        return numbered


def numbered(sources: Iterable[Source | str]) -> dict[int, Source]:
    """Those that have text, by their places in the list, from 1."""
    if isinstance(sources, str):
        raise InputError("sources must be a list, not one string.")
    if not isinstance(sources, Iterable):
        raise InputError(f"sources must be a list; got {sources!r:.100}.")
    listed = list(sources)
    check_size(one for one in listed if isinstance(one, str))
    found = Numbering().add(one if isinstance(one, Source) else Source(one) for one in listed)
    if not (citable := {n: source for n, source in found.items() if source.text.strip()}):
        raise InputError("There is no source with any text to cite.")
    return citable


def fingerprints(sources: Iterable[Source]) -> dict[str, Source]:
    """Stored replies hold these keys, so how they are made must not change."""
    listed, found, seen = list(sources), {}, Counter[str]()
    check_size(source.text for source in listed)
    for source in listed:
        identity = json.dumps([source.id, source.title, source.text])
        found[hashlib.sha256(f"{seen[identity]}{identity}".encode()).hexdigest()[:16]] = source
        seen[identity] += 1
    return found


def check_size(texts: Iterable[str]) -> None:
    if (size := sum(map(len, texts))) > MAX_CHARACTERS:
        raise InputError(
            f"The sources hold {size:,} characters, over the limit of {MAX_CHARACTERS:,}. "
            "Split them, and retrieve the parts that the question needs."
        )


def to_records(sources: Mapping[int, Source]) -> list[dict[str, Any]]:
    """Sources as JSON data, to store with a reply. The caller's own metadata is left out."""
    return [
        {"number": number}
        | {name: value for name in _STORED if (value := getattr(source, name)) is not None}
        | _placement(source)
        for number, source in sources.items()
    ]


def _placement(source: Source) -> dict[str, Any]:
    found = {"headings": source.headings, "locations": list(map(list, source.locations))}
    return {key: value for key, value in found.items() if value}


def to_flat(source: Source) -> tuple[str, dict[str, str]]:
    """The text under its headings, for a framework's search, and metadata that any store takes."""
    last = source.headings.rpartition("\n")[2]
    rule = "\n|" + " --- |" * (last.count(" | ") + 1) + "\n" if last.startswith("|") else "\n\n"
    above = source.headings and source.headings + rule
    locations = [one._replace(start=one.start + len(above)) for one in source.locations]
    own = {"digest": _digest(above + source.text), "title": source.title, "locations": locations}
    metadata = {**source.metadata, "source": source.file, "place": source.place()}
    metadata |= {"page_label": source.page, PLACEMENT: json.dumps(own, ensure_ascii=False)}
    return above + source.text, {key: value for key, value in metadata.items() if value}


def from_flat(source: Source) -> Source:
    """With what `to_flat` kept. Of a text that was split again, the place is that of the whole."""
    if not isinstance(stored := source.metadata.get(PLACEMENT), str):
        return source
    own, place = json.loads(stored), first_in(source.metadata, "place")
    whole = [Location(0, place)] if place else []
    locations = own["locations"] if own["digest"] == _digest(source.text) else whole
    return replace(source, title=own["title"], locations=locations)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def from_records(records: object) -> dict[int, Source]:
    """Other providers store things of their own under the same key, and those are passed over."""
    return {
        record["number"]: Source(**{k: record[k] for k in _READ if k in record})
        for record in (records if isinstance(records, list | tuple) else ())
        if isinstance(record, Mapping) and {"number", "text"} <= record.keys()
    }


def file_in(metadata: Mapping[str, Any]) -> str | None:
    """The file's name, under the keys that the common loaders write."""
    return first_in(metadata, "file_name", "filename", "file_path", "source", "path")


def first_in(metadata: Mapping[str, Any], *keys: str) -> str | None:
    """The first of these values that says something. PDF loaders write empty titles."""
    values = (str(metadata[key]) for key in keys if metadata.get(key) is not None)
    return next((value for value in values if value.strip()), None)


def show(sources: Mapping[int, Source]) -> str:
    return "\n\n".join(f"[{number}] {_shown(source)}" for number, source in sources.items())


def shown_before(sources: Mapping[int, Source], text: str = "") -> str:
    return f"Sources:\n\n{show(sources)}\n\n{text}".rstrip()


def _shown(source: Source) -> str:
    above = (source.title or source.file, source.context, source.headings)
    text = "\n".join(filter(None, [*above, source.text]))
    return _FOOTNOTE.sub(lambda match: match[0].replace("[", "(").replace("]", ")"), text)
