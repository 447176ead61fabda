"""Finds the passages that bear on a claim, by their words and by their meaning."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import regex
from numpy.typing import NDArray

from pickcite.text.embeddings import Embed
from pickcite.text.passages import passages
from pickcite.text.terms import terms
from pickcite.verification.protocol import Span
from pickcite.verification.source import Source

Scores: TypeAlias = NDArray[np.float64]

# The question's words help to find the place, but it is the claim that must be there.
_HINT_WEIGHT = 0.5
# A passage joins the evidence if it holds this share of the claim that the others do not. One
# that adjoins them needs less.
GAIN, _ADJOINING_GAIN = 0.06, 0.04
_MAX_PASSAGES = 5


class Index:
    """A passage is known by its position in `spans`."""

    def __init__(self, sources: Mapping[int, Source], embed: Embed | None = None) -> None:
        self.sources, self._embed = sources, embed
        self.spans = [Span(n, *at) for n in sorted(sources) for at in passages(sources[n].text)]
        self.numbers = np.array([span.source_number for span in self.spans])
        holders = defaultdict(list)
        for position, span in enumerate(self.spans):
            for word in terms(self.text(span)):
                holders[word].append(position)
        self._holders = {word: np.array(found) for word, found in holders.items()}
        self._vectors = self._vectorize([self.text(span) for span in self.spans])

    def text(self, span: Span) -> str:
        return self.sources[span.source_number].text[span.start : span.end]

    def header_of(self, position: int) -> int:
        """The first row of the table that a passage is in, or else the passage itself."""
        span, first = self.spans[position], position
        text = self.sources[span.source_number].text
        line = text.rfind("\n", 0, span.start) + 1
        for above in range(position, -1, -1):
            other = self.spans[above]
            if other.source_number != span.source_number or text.count("\n", other.end, line) > 1:
                break
            line = text.rfind("\n", 0, other.start) + 1
            if not text.startswith("|", line):
                break
            first = above
        return first

    def weights(self, text: str) -> dict[str, float]:
        """The words of a text, each weighted by its rarity. They sum to 1."""
        rarity = {
            word: math.log(1 + (len(self.spans) + 1) / max(1, len(self._holders.get(word, ()))))
            for word in sorted(terms(text))
        }
        total = math.fsum(rarity.values())
        return {word: value / total for word, value in rarity.items()}

    def by_words(self, claim: str, hints: str = "") -> Scores:
        """For each passage, the share of the claim's words that it holds, and a bit for hints."""
        claimed = self.weights(claim)
        hinted = {w: _HINT_WEIGHT * x for w, x in self.weights(hints).items() if w not in claimed}
        return self._held(claimed | hinted)

    def by_meaning(self, text: str) -> Scores | None:
        vectors = self._vectorize([text])
        return None if vectors is None or self._vectors is None else self._vectors @ vectors[0]

    def best(self, scores: Scores, within: Collection[int] = ()) -> int:
        allowed = np.isin(self.numbers, list(within)) if within else True
        return int(np.where(allowed, scores, -np.inf).argmax())

    def completed(self, claim: str, chosen: Sequence[int], further: float) -> list[int]:
        """The chosen passages, and those that hold what they lack of the claim.

        `further` is the share of the claim that a passage of yet another source must add.
        """
        chosen, lacking = list(chosen), self.weights(claim)
        while len(chosen) < _MAX_PASSAGES:
            lacking = self._lacking(lacking, chosen)
            known = np.isin(self.numbers, self.numbers[chosen])
            needed = np.where(known, GAIN, further)
            near = [at + step for at in chosen for step in (-1, 1) if 0 <= at + step < len(known)]
            needed[[at for at in near if known[at]]] = _ADJOINING_GAIN
            gains = self._held(lacking) / needed
            if gains.max() < 1:
                break
            chosen.append(int(gains.argmax()))
        return chosen

    def overlap(self, claim: str, chosen: Sequence[int]) -> float:
        """The share of the claim's words that the passages hold together."""
        return 1 - math.fsum(self._lacking(self.weights(claim), chosen).values())

    def holding(self, line: str, scores: Scores) -> int | None:
        """The passage that holds a line word for word. Of several, the one that scores best."""
        words = sorted((self._holders.get(word, ()) for word in terms(line)), key=len)
        whole = regex.compile(rf"(?<![\w-]){regex.escape(line)}(?![\w-])", cache_pattern=False)
        for at in sorted(words[0] if words else (), key=lambda at: -scores[at]):
            if whole.search(" ".join(self.text(self.spans[at]).split())):
                return int(at)
        return None

    def touching(self, span: Span) -> list[int]:
        first = bisect_right(self.spans, Span(span.source_number, span.start + 1, 0)) - 1
        return list(range(first, bisect_right(self.spans, Span(span.source_number, span.end, 0))))

    def joined(self, chosen: Iterable[int]) -> tuple[Span, ...]:
        """The passages in the order given, with those that adjoin as one span."""
        left, spans = dict.fromkeys(chosen), []
        while left:
            first = last = next(iter(left))
            number = self.spans[first].source_number
            while first - 1 in left and self.numbers[first - 1] == number:
                first -= 1
            while last + 1 in left and self.numbers[last + 1] == number:
                last += 1
            spans.append(Span(number, self.spans[first].start, self.spans[last].end))
            left = {at: None for at in left if not first <= at <= last}
        return tuple(spans)

    def _held(self, weights: Mapping[str, float]) -> Scores:
        scores = np.zeros(len(self.spans))
        for word, weight in weights.items():
            if word in self._holders:
                scores[self._holders[word]] += weight
        return scores

    def _lacking(self, weights: Mapping[str, float], chosen: Sequence[int]) -> dict[str, float]:
        held = set().union(*(terms(self.text(self.spans[at])) for at in chosen))
        return {word: weight for word, weight in weights.items() if word not in held}

    def _vectorize(self, texts: list[str]) -> NDArray[np.float32] | None:
        if self._embed is None:
            return None
        from pickcite.decisions.fitting.head import vectorize

        return vectorize(texts, self._embed)
