"""A cited answer, as data."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import TypeVar

from pickcite.citations.records import Annotated, Citation, Evidence, Marker
from pickcite.citations.render.csl import Style

T = TypeVar("T", Citation, Evidence, Marker)


@dataclass(frozen=True)
class CitedText(Annotated):
    """Text with its markers and citations. The pieces of a stream add up to the whole."""

    def __add__(self, other: "CitedText") -> "CitedText":
        return joined([self, other])

    def renumbered(self) -> "CitedText":
        """The same answer with its sources numbered 1, 2, 3 as they are first cited."""
        judged = (one.source_number for claim in self.claims for one in claim.evidence)
        numbers = {n: new for new, n in enumerate(dict.fromkeys([*self.cited_sources, *judged]), 1)}
        pieces, ends, growth = [], [0], [0]
        for marker in self.markers:
            old = self.text[marker.start : marker.end]
            new = old.replace(str(marker.source_number), str(numbers[marker.source_number]))
            pieces += [self.text[ends[-1] : marker.start], new]
            ends.append(marker.end)
            growth.append(growth[-1] + len(new) - len(old))

        def numbered(items: tuple[T, ...]) -> tuple[T, ...]:
            return tuple(replace(one, source_number=numbers[one.source_number]) for one in items)

        moved = self._moved(lambda offset: offset + growth[bisect_right(ends, offset) - 1])
        return CitedText(
            "".join([*pieces, self.text[ends[-1] :]]),
            numbered(moved.citations),
            numbered(moved.markers),
            tuple(replace(claim, evidence=numbered(claim.evidence)) for claim in moved.claims),
            moved.marks,
        )

    def part(self, start: int, end: int) -> "CitedText":
        """A slice of the text, with whatever starts in it. The parts add up to the whole."""
        return CitedText(
            self.text[start:end],
            tuple(one for one in self.citations if start <= one.claim_start < end),
            tuple(one for one in self.markers if start <= one.start < end),
            tuple(one for one in self.claims if start <= one.start < end),
            tuple(one for one in self.marks if start <= one[0] < end),
        )._moved(lambda offset: offset - start)

    def after(self, count: int) -> "CitedText":
        """What a stream has left to give once it has given `count` characters of this.

        A claim that began in those has a negative offset, until the pieces are added up.
        """
        return replace(self._moved(lambda offset: offset - count), text=self.text[count:])

    def _moved(self, to: Callable[[int], int]) -> "CitedText":
        def slices(given: tuple[tuple[int, int], ...]) -> tuple[tuple[int, int], ...]:
            return tuple((to(start), to(end)) for start, end in given)

        citations = (
            replace(c, claim_start=to(c.claim_start), claim_end=to(c.claim_end))
            for c in self.citations
        )
        claims = (
            replace(
                c, start=to(c.start), end=to(c.end), unsupported_spans=slices(c.unsupported_spans)
            )
            for c in self.claims
        )
        markers = (replace(m, start=to(m.start), end=to(m.end)) for m in self.markers)
        return CitedText(self.text, (*citations,), (*markers,), (*claims,), slices(self.marks))

    def to_markdown(self, style: Style | None = None) -> str:
        """The text, followed by a list of the cited sources with title, page and URL.

        With a CSL `style`, such as "apa", "ieee" or the path of a .csl file, the markers and the
        list are that style's, from each source's metadata.
        """
        from pickcite.citations.render.markdown import to_markdown

        return to_markdown(self, style)

    def to_html(self, style: Style | None = None) -> str:
        """HTML without scripts, in which each claim shows its verdict and opens its evidence."""
        from pickcite.citations.render.html import to_html

        return to_html(self, style)

    _repr_html_ = to_html


def joined(pieces: Iterable[CitedText]) -> CitedText:
    moved, start = [], 0
    for piece in pieces:
        moved.append(piece._moved(partial(add, start)) if start else piece)
        start += len(piece.text)
    return CitedText(
        "".join(piece.text for piece in moved),
        tuple(citation for piece in moved for citation in piece.citations),
        tuple(marker for piece in moved for marker in piece.markers),
        tuple(claim for piece in moved for claim in piece.claims),
        tuple(mark for piece in moved for mark in piece.marks),
    )
