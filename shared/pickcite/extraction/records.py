"""What an extraction is made of, and the same as JSON data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias

from pydantic_core import to_jsonable_python

from pickcite.citations import Citation, Source

FieldVerdict: TypeAlias = Literal[
    "supported", "not_stated", "missing", "doubtful", "conflicting", "unsupported", "invalid"
]

_NAMING = ("id", "title", "url", "page", "file")


@dataclass(frozen=True)
class FieldCitation(Citation):
    """Its `evidence` is the sentence or row in which the value's own words stand."""

    words_start: int = 0
    words_end: int = 0
    """With `words_start`, the half-open slice of the source that is those words."""

    @property
    def words(self) -> str:
        return self.source.text[self.words_start : self.words_end]

    @property
    def place(self) -> str | None:
        """Where a reader finds those words, if that is known."""
        return self.source.place(self.words_start, self.words_end)

    def to_record(self) -> dict[str, Any]:
        """Of its source it holds the name and the evidence, and nothing else."""
        named = {key: value for key in _NAMING if (value := getattr(self.source, key)) is not None}
        if self.source.locations:
            named["locations"] = [[0, self.place, "", ""]]
        return vars(self) | {"source": named, "evidence": self.evidence}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """With a source that is blank but for the evidence."""
        own = dict(record)
        text = " " * own["source_start"] + own.pop("evidence")
        own["source"] = Source(text, **own["source"])
        return cls(**own)


@dataclass(frozen=True)
class Rival:
    """Another value that a source gives for the same field."""

    value: Any
    confidence: float
    citations: tuple[FieldCitation, ...]


@dataclass(frozen=True)
class ExtractedField:
    value: Any
    verdict: FieldVerdict
    confidence: float
    """The probability that the value is right. For None, that the field is not stated."""
    citations: tuple[FieldCitation, ...] = ()
    rivals: tuple[Rival, ...] = ()
    """What other sources, or other parts of a long one, say in its place."""

    @property
    def needs_review(self) -> bool:
        return self.verdict not in ("supported", "not_stated")

    def to_record(self) -> dict[str, Any]:
        return _record(self) | {"rivals": [*map(_record, self.rivals)]}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        own = _restored(record)
        own["rivals"] = tuple(Rival(**_restored(one)) for one in record["rivals"])
        return cls(**own)


def _record(one: ExtractedField | Rival) -> dict[str, Any]:
    citations = [citation.to_record() for citation in one.citations]
    return vars(one) | {"value": to_jsonable_python(one.value), "citations": citations}


def _restored(record: Mapping[str, Any]) -> dict[str, Any]:
    return {**record, "citations": (*map(FieldCitation.from_record, record["citations"]),)}
