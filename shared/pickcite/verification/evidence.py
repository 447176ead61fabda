"""Picks the passages that bear on a claim, one by one. The judges then say what they are worth."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from pickcite.text.terms import plain, terms, terms_in_order
from pickcite.verification.corpus import Corpus
from pickcite.verification.exact import capitalised
from pickcite.verification.protocol import Claim

FEATURES = ("rank", "nearness", "number", "name", "phrases", "roots", "likeness", "length", "count")

# Limits on the work for one claim.
_SHORTLIST, MAX_PASSAGES = 40, 6
_ROOT = 4


@dataclass(frozen=True)
class Picker:
    """A regression on `FEATURES` for whether a passage belongs with those chosen so far."""

    weights: Sequence[float]
    least: float
    """The score that a further passage needs."""


class Search:
    def __init__(self, corpus: Corpus, claim: Claim, picker: Picker) -> None:
        self._corpus, self._picker, index = corpus, picker, corpus.index
        self._cited, stated = claim.cited, plain(claim.statement)
        self._scores = _relative(index.by_words(stated))
        if (meaning := index.by_meaning(stated)) is not None:
            self._scores = _relative(self._scores + _relative(meaning))
        rarity = {term: index.rarity(term) for term in sorted(terms(stated))}
        total = math.fsum(rarity.values())
        self._weights = {term: value / total for term, value in rarity.items()}
        self._names = terms(" ".join(capitalised(stated)))
        self._phrases = _phrases(stated)

    def ranked_sources(self) -> list[int]:
        """Those with any text, by their best passage."""
        own = {number: at for number, at in self._corpus.positions.items() if at}
        return sorted(own, key=lambda n: -self._scores[own[n].start : own[n].stop].max())

    def candidates(self) -> Iterator[list[int]]:
        """In the cited sources; in the best source; in all, with more; in the second best."""
        ranked = self.ranked_sources()
        cited = [number for number in ranked if number in self._cited]
        yield [at for number in cited for at in self.within([number])]
        yield (best := self.within(ranked[:1]))
        yield self.within(ranked, best, least=-math.inf)
        yield self.within(ranked[1:2])

    def within(
        self, numbers: Collection[int], first: Sequence[int] = (), least: float | None = None
    ) -> list[int]:
        """The evidence that these sources have, the most telling first."""
        corpus, chosen, candidates = self._corpus, list(first), self.shortlist(numbers)
        while len(chosen) < MAX_PASSAGES and (left := self.left(candidates, chosen)):
            scores = self.features(left, chosen) @ self._picker.weights
            more = [*chosen, left[int(scores.argmax())]]
            is_weak = scores.max() < (self._picker.least if least is None else least)
            if chosen and (is_weak or not corpus.fits(corpus.with_meaning(more))):
                break
            chosen = more
        return chosen

    def shortlist(self, numbers: Collection[int]) -> list[int]:
        own = np.array([at for number in numbers for at in self._corpus.positions[number]], int)
        return list(own[np.argsort(-self._scores[own], kind="stable")[:_SHORTLIST]].tolist())

    def left(self, candidates: Sequence[int], chosen: Sequence[int]) -> list[int]:
        """The candidates that could add something of the claim."""
        lacking = {term[:_ROOT] for term in self._lacking(chosen)}
        return [
            at
            for at in candidates
            if at not in chosen and (not chosen or lacking & _roots(self._corpus.texts[at]))
        ]

    def features(self, candidates: Sequence[int], chosen: Sequence[int]) -> NDArray[np.float64]:
        return np.array(list(self._features(candidates, chosen)), dtype=float)

    def overlap(self, chosen: Sequence[int]) -> float:
        """The share of the claim's words, weighted by rarity, that the passages hold."""
        return 1 - math.fsum(self._weights[term] for term in self._lacking(chosen))

    def _lacking(self, chosen: Sequence[int]) -> set[str]:
        return set(self._weights).difference(*(terms(self._corpus.texts[at]) for at in chosen))

    def _features(self, candidates: Sequence[int], chosen: Sequence[int]) -> Iterator[list[float]]:
        corpus, lacking = self._corpus, self._lacking(chosen)
        texts = [corpus.texts[at] for at in chosen]
        phrases = self._phrases.difference(*map(_phrases, texts))
        likeness = _relative(corpus.index.by_words(" ".join(texts)))
        for at in candidates:
            text, own = corpus.texts[at], corpus.positions[corpus.source_of(at)]
            new, roots = lacking & terms(text), _roots(text)
            yield [
                self._scores[at],
                max((1 / abs(at - other) for other in chosen if other in own), default=0),
                any(term[0].isdigit() for term in new),
                bool(new & self._names),
                math.sqrt(len(phrases & _phrases(text)) / max(1, len(self._phrases))),
                math.fsum(self._weights[term] for term in lacking if term[:_ROOT] in roots),
                likeness[at],
                math.log(len(text)),
                len(chosen),
            ]


def _relative(scores: NDArray[np.floating]) -> NDArray[np.floating]:
    return scores / best if (best := scores.max(initial=0)) > 0 else scores


def _phrases(text: str) -> set[tuple[str, str]]:
    return set(pairwise(terms_in_order(text)))


def _roots(text: str) -> set[str]:
    return {term[:_ROOT] for term in terms(text)}
