"""Sources, their numbers, and how the model is shown them."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import regex

from pickcite.errors import InputError
from pickcite.prompts.limits import check_input

MAX_SOURCES = 500

# A footnote mark that the model copied would pass for a marker. An index such as a[7] is kept.
_FOOTNOTE = regex.compile(r"(?<![A-Za-z0-9_\])])(?:\[\d+\])+")


@dataclass(frozen=True)
class Source:
    text: str
    id: str | None = None
    title: str | None = None
    url: str | None = None
    page: str | None = None
    context: str | None = None
    """Shown to the model beside the title, and never cited."""
    metadata: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The caller's own. The model never sees it."""

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise InputError(f"A source's text must be a string; got {self.text!r:.100}.")
        check_input([self.text, self.id, self.title, self.context], "A source")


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
        """Number one list of sources. A source that it holds twice gets two numbers."""
        added, seen = {}, Counter[str]()
        for source in sources:
            identity = json.dumps([source.id, source.title, source.text])
            key = hashlib.sha256(f"{seen[identity]}{identity}".encode()).hexdigest()[:16]
            seen[identity] += 1
            if key not in self._numbers:
                self._last = self._numbers[key] = self._last + 1
            added[self._numbers[key]] = self.sources[self._numbers[key]] = source
            if len(self.sources) > MAX_SOURCES:
                raise InputError(f"An answer takes at most {MAX_SOURCES} sources. Retrieve fewer.")
        return added


def show(sources: Mapping[int, Source]) -> str:
    return "\n\n".join(f"[{number}] {_shown(source)}" for number, source in sources.items())


def _shown(source: Source) -> str:
    text = "\n".join(filter(None, [source.title, source.context, source.text]))
    return _FOOTNOTE.sub(lambda match: match[0].replace("[", "(").replace("]", ")"), text)
