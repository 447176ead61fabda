"""An answer's sources as passages, and chosen passages as evidence or as a judge reads them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import groupby, pairwise
from pathlib import PurePath

from pickcite.text.embeddings import Embedder
from pickcite.text.outline import Place, places
from pickcite.text.passages import passages
from pickcite.text.search import Index
from pickcite.text.terms import plain, refers_back
from pickcite.verification.exact import Holdings
from pickcite.verification.protocol import Span
from pickcite.verification.source import Source

_GAP = "\n[…]\n"
# Characters that leave room for a claim in the 512 tokens that an entailment model takes.
ROOM = 1600


class Corpus:
    """A passage is known by its position in `spans`."""

    def __init__(self, sources: Mapping[int, Source], embed: Embedder | None = None) -> None:
        self.sources = dict(sources)
        self.spans: list[Span] = []
        self._places: list[Place] = []
        self.positions: dict[int, range] = {}
        """Of each source's passages."""
        for number, source in sorted(sources.items()):
            found, first = list(passages(source.text)), len(self.spans)
            self.spans += (Span(number, *at) for at in found)
            self._places += places(source.text, found, source.headings)
            self.positions[number] = range(first, len(self.spans))
        self.holdings = {number: Holdings(source) for number, source in sources.items()}
        self.texts = [self.text(span) for span in self.spans]
        self.index = Index(self.texts, embed)

    def text(self, span: Span) -> str:
        return self.sources[span.source_number].text[span.start : span.end]

    def source_of(self, position: int) -> int:
        return self.spans[position].source_number

    def _above(self, position: int) -> list[int]:
        first = self.positions[self.source_of(position)].start
        return [first + at for at in self._places[position].above]

    def inherited(self, shown: Iterable[int]) -> list[str]:
        """The headings and header rows over these passages that are not in their sources' text."""
        return [*dict.fromkeys(line for at in sorted(shown) for line in self._places[at].inherited)]

    def joined(self, chosen: Iterable[int]) -> tuple[Span, ...]:
        """The passages in the order given, with those that adjoin as one span."""
        left, spans = dict.fromkeys(chosen), []
        while left:
            first = last = next(iter(left))
            while first - 1 in left and self._adjoin(first - 1, first):
                first -= 1
            while last + 1 in left and self._adjoin(last, last + 1):
                last += 1
            spans.append(Span(self.source_of(first), self.spans[first].start, self.spans[last].end))
            left = {at: None for at in left if not first <= at <= last}
        return tuple(spans)

    def in_place(self, chosen: Sequence[int], neighbours: bool = True) -> str:
        """The passages as they stand, under their source's name and their headings, gaps marked.

        Their neighbours come with them, those of the first passages first, while there is room.
        """
        shown = self.with_meaning(chosen)
        for at, other in ((at, at + step) for at in chosen for step in (-1, 1) if neighbours):
            if self._adjoin(at, other) and self.fits(more := {*shown, other, *self._above(other)}):
                shown = more
        by_source = groupby(sorted(shown), self.source_of)
        return "\n\n".join(self._excerpt(number, list(own)) for number, own in by_source)

    def with_meaning(self, chosen: Sequence[int]) -> set[int]:
        """With their headings, lead-ins and header rows, and the sentence before an "It"."""
        before = (
            at - 1 for at in chosen if refers_back(self.texts[at]) and self._adjoin(at, at - 1)
        )
        return {one for at in (*chosen, *before) for one in (at, *self._above(at))}

    def fits(self, shown: Collection[int]) -> bool:
        texts = [*self.inherited(shown), *(self.texts[at] for at in shown)]
        return sum(len(plain(text)) for text in texts) <= ROOM

    def _adjoin(self, one: int, other: int) -> bool:
        """Whether two passages that follow each other are in one section of one source."""
        return (
            other in self.positions[self.source_of(one)]
            and self._places[one].section == self._places[other].section
        )

    def _excerpt(self, number: int, shown: list[int]) -> str:
        source, text = self.sources[number], plain(self.texts[shown[0]])
        for last, at in pairwise(shown):
            between = source.text[self.spans[last].end : self.spans[at].start]
            follows = at == last + 1 or last in self._above(at)
            text += ("\n" if "\n" in between else " ") if follows else _GAP
            text += plain(self.texts[at])
        text = "\n".join([*map(plain, self.inherited(shown)), text])
        name = source.title or PurePath(source.file or "").name
        return f"Source {number}{f', {plain(name)}' if name else ''}:\n{text}"
