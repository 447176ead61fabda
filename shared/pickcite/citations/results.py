"""A cited answer, as data."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, replace

from pickcite.citations.records import Annotated, CheckedClaim, Citation, Marker
from pickcite.citations.references import Style

__all__ = ["CheckedClaim", "Citation", "CitedText", "Marker", "joined"]


@dataclass(frozen=True)
class CitedText(Annotated):
    """Text with its markers and citations. The pieces of a stream add up to the whole."""

    def __add__(self, other: "CitedText") -> "CitedText":
        return joined([self, other])

    def renumbered(self) -> "CitedText":
        """The same answer with its sources numbered 1, 2, 3 as they are first cited."""
        numbers = {old: new for new, old in enumerate(self.cited_sources, 1)}
        pieces, markers, ends, growth = [], [], [0], [0]
        for marker in self.markers:
            number = numbers[marker.source_number]
            old = self.text[marker.start : marker.end]
            new = old.replace(str(marker.source_number), str(number))
            pieces += [self.text[ends[-1] : marker.start], new]
            start = marker.start + growth[-1]
            markers.append(Marker(start, start + len(new), number))
            ends.append(marker.end)
            growth.append(growth[-1] + len(new) - len(old))

        def moved(offset: int) -> int:
            return offset + growth[bisect_right(ends, offset) - 1]

        citations = [
            replace(
                citation,
                source_number=numbers[citation.source_number],
                claim_start=moved(citation.claim_start),
                claim_end=moved(citation.claim_end),
            )
            for citation in self.citations
        ]
        claims = tuple(replace(c, start=moved(c.start), end=moved(c.end)) for c in self.claims)
        text = "".join([*pieces, self.text[ends[-1] :]])
        return CitedText(text, tuple(citations), tuple(markers), claims)

    def _shifted(self, by: int) -> "CitedText":
        """With its offsets moved, for a place in a longer text."""
        if not by:
            return self
        citations = (
            replace(c, claim_start=c.claim_start + by, claim_end=c.claim_end + by)
            for c in self.citations
        )
        return CitedText(
            self.text,
            tuple(citations),
            tuple(replace(m, start=m.start + by, end=m.end + by) for m in self.markers),
            tuple(replace(c, start=c.start + by, end=c.end + by) for c in self.claims),
        )

    def to_markdown(self, style: Style | None = None) -> str:
        """The text, followed by a list of the cited sources with title, page and URL.

        With a CSL `style`, such as "apa", "ieee" or the path of a .csl file, the markers and the
        list are that style's, from each source's metadata.
        """
        from pickcite.citations.display import to_markdown

        return to_markdown(self, style)

    def to_html(self, style: Style | None = None) -> str:
        """HTML without scripts, in which each claim shows its verdict and opens its evidence."""
        from pickcite.citations.html import to_html

        return to_html(self, style)

    _repr_html_ = to_html


def joined(pieces: Iterable[CitedText]) -> CitedText:
    moved, start = [], 0
    for piece in pieces:
        moved.append(piece._shifted(start))
        start += len(piece.text)
    return CitedText(
        "".join(piece.text for piece in moved),
        tuple(citation for piece in moved for citation in piece.citations),
        tuple(marker for piece in moved for marker in piece.markers),
        tuple(claim for piece in moved for claim in piece.claims),
    )
