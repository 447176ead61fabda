"""An extraction, as data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pickcite.citations import Source
from pickcite.engines import Usage
from pickcite.extraction import html
from pickcite.extraction.records import ExtractedField


@dataclass(frozen=True)
class Extraction:
    value: Any
    """Of the schema's type, validated. None if `error` says why there can be none."""
    error: str | None
    data: dict[str, Any] = field(repr=False)
    """The same as JSON, with None for whatever is not stated. It is there after an error too."""
    fields: dict[str, ExtractedField] = field(repr=False)
    """Each leaf by its dotted path, such as `lines.0.price`."""
    sources: Mapping[int, Source] = field(repr=False)
    usage: Usage = field(default=Usage(), repr=False)

    @property
    def missing(self) -> list[str]:
        """The required fields that no source states."""
        return [path for path, one in self.fields.items() if one.verdict == "missing"]

    @property
    def to_review(self) -> list[str]:
        """The fields that a person should look at."""
        return [path for path, one in self.fields.items() if one.needs_review]

    def to_html(self) -> str:
        """HTML without scripts: the fields beside the sources, each a link to its words."""
        return html.to_html(self.fields, self.sources, self.error)

    _repr_html_ = to_html
