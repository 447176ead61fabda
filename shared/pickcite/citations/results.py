"""A cited answer, as data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from pickcite.citations.sources import Source


@dataclass(frozen=True)
class Citation:
    source_number: int
    source: Source = field(repr=False)
    claim_start: int
    claim_end: int
    """With `claim_start`, the half-open slice of the answer that is the claim."""
    source_start: int
    source_end: int
    """With `source_start`, the half-open slice of the source that is the evidence."""
    support: float | None
    """The probability that the evidence supports the claim, or None when unchecked."""

    @property
    def evidence(self) -> str:
        return self.source.text[self.source_start : self.source_end]


@dataclass(frozen=True)
class Marker:
    start: int
    end: int
    source_number: int


@dataclass(frozen=True)
class CitedText:
    """Text with its markers and citations. The pieces of a stream add up to the whole."""

    text: str = ""
    citations: tuple[Citation, ...] = ()
    markers: tuple[Marker, ...] = ()

    def __add__(self, other: "CitedText") -> "CitedText":
        shift = len(self.text)
        citations = (
            replace(c, claim_start=c.claim_start + shift, claim_end=c.claim_end + shift)
            for c in other.citations
        )
        markers = (replace(m, start=m.start + shift, end=m.end + shift) for m in other.markers)
        return CitedText(
            self.text + other.text, (*self.citations, *citations), (*self.markers, *markers)
        )

    def claim(self, citation: Citation) -> str:
        return self.text[citation.claim_start : citation.claim_end]

    @property
    def cited_sources(self) -> Mapping[int, Source]:
        """The sources that are cited, by number, in the order of their first citation."""
        return {citation.source_number: citation.source for citation in self.citations}

    def renumbered(self) -> "CitedText":
        """The same answer with its sources numbered 1, 2, 3 as they are first cited."""
        numbers = {old: new for new, old in enumerate(self.cited_sources, 1)}
        text, markers, growth, position = "", [], [], 0
        for marker in self.markers:
            number = numbers[marker.source_number]
            old = self.text[marker.start : marker.end]
            new = old.replace(str(marker.source_number), str(number))
            text += self.text[position : marker.start] + new
            markers.append(Marker(len(text) - len(new), len(text), number))
            growth.append((marker.end, len(new) - len(old)))
            position = marker.end

        def moved(offset: int) -> int:
            return offset + sum(change for end, change in growth if end <= offset)

        citations = [
            replace(
                citation,
                source_number=numbers[citation.source_number],
                claim_start=moved(citation.claim_start),
                claim_end=moved(citation.claim_end),
            )
            for citation in self.citations
        ]
        return CitedText(text + self.text[position:], tuple(citations), tuple(markers))

    def to_markdown(self) -> str:
        """The text, followed by a list of the cited sources with title, page and URL."""
        from pickcite.citations.display import to_markdown

        return to_markdown(self)

    def to_html(self) -> str:
        """Escaped HTML without scripts, in which a marker reveals its highlighted evidence."""
        from pickcite.citations.display import to_html

        return to_html(self)

    _repr_html_ = to_html
