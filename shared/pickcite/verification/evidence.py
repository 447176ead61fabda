"""The sets of passages that may be a claim's evidence. A verifier's judgement chooses one."""

from collections.abc import Iterator

import numpy as np

from pickcite.text.terms import needs_context
from pickcite.verification.index import GAIN, Index, Scores
from pickcite.verification.protocol import Claim, Finding, Span

# A cited source that matches less than this, relative to the best, may have been cited in error.
_WEAK = 0.5
# Unless the verifier asks for it, a further source must add this share of the claim.
_FURTHER_GAIN = 0.18
# A source with none of the claim's words is judged on so many passages.
_BLIND_PASSAGES = 4


class Search:
    def __init__(self, index: Index, claim: Claim) -> None:
        self._index, self._claim = index, claim
        before = claim.before * needs_context(claim.text)
        self._words = index.by_words(claim.text, f"{claim.question} {before}")
        self._meaning = index.by_meaning(claim.text)
        self._scores = self._words
        if (topical := index.by_meaning(f"{claim.question} {before} {claim.text}")) is not None:
            self._scores = self._words + topical

    def nearest(self) -> list[int]:
        """Passages of each cited source, or else of whichever matches best."""
        return self._from(self._scores, self._claim.cited)

    def trimmed(self) -> list[int]:
        """The same, without the cited sources that hardly match."""
        best = {n: self._scores[self._index.best(self._scores, [n])] for n in self._claim.cited}
        strong = [n for n, score in best.items() if score >= _WEAK * max(best.values())]
        return self._from(self._scores, tuple(strong))

    def first_source(self, chosen: list[int]) -> list[int]:
        numbers = self._index.numbers
        return [at for at in chosen if numbers[at] == numbers[chosen[0]]]

    def rivals(self) -> Iterator[list[int]]:
        """The best in any source, alone and with all that others add; the best by meaning alone;
        and the best of another source.
        """
        yield (best := self._from(self._scores, ()))
        yield self._index.completed(self._claim.text, best, GAIN)
        if self._meaning is not None:
            yield self._from(self._meaning, ())
        elsewhere = np.where(self._index.numbers == self._index.numbers[best[0]], 0, self._scores)
        if elsewhere.max() >= _WEAK * self._scores.max() > 0:
            yield self._from(elsewhere, ())

    def match(self, chosen: list[int]) -> float:
        """From 0 to 1, how much of the claim the passages hold, in its words or its meaning."""
        nearness = 0.0 if self._meaning is None else float(self._meaning[chosen].max())
        return max(self._index.overlap(self._claim.text, chosen), nearness)

    def _from(self, scores: Scores, cited: tuple[int, ...]) -> list[int]:
        index = self._index
        firsts = [index.best(scores, [number]) for number in cited] or [index.best(scores)]
        chosen = sorted(firsts, key=lambda at: -scores[at])
        for first in firsts:
            if not scores[first]:
                same = np.flatnonzero(index.numbers == index.numbers[first])
                chosen += same[1:_BLIND_PASSAGES].tolist()
        return index.completed(self._claim.text, chosen, np.inf if cited else _FURTHER_GAIN)


def nearest_evidence(index: Index, claim: Claim) -> tuple[Span, ...]:
    return index.joined(Search(index, claim).nearest())


def code_finding(index: Index, claim: Claim) -> Finding:
    """Code is supported only if a source holds each of its lines: no model is asked."""
    lines = [line.strip(" \t>").removeprefix("$ ") for line in claim.text.splitlines()]
    wanted = {
        " ".join(line.split()): None
        for line in lines
        if any(map(str.isalnum, line)) and not line.startswith(("```", "~~~", "# ", "// "))
    }
    if not wanted:
        return Finding("no_claim")
    scores = index.by_words(claim.text)
    places = [at for line in wanted if (at := index.holding(line, scores)) is not None]
    if len(places) == len(wanted):
        return Finding("supported", 1.0, index.joined(places))
    return Finding("partly_supported" if places else "not_found", 0.0, index.joined(places))
