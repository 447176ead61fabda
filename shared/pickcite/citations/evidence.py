"""Finds, by word overlap, the sentence or two of a source that bear on a claim."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import regex

from pickcite.citations import sentences
from pickcite.citations.sources import Source

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_WORD = regex.compile(rf"([{_UNSPACED}]+)|\d+(?:[.,]\d+)*|[^\W\d_{_UNSPACED}]+")
_STEM = 6
_MAX_SENTENCE = 800
# The question's words help to find the place, but it is the claim that must be there.
_QUESTION_WEIGHT = 0.5
# A neighbouring sentence joins the evidence if it holds this share of what is looked for.
_NEIGHBOUR_GAIN = 0.08


@dataclass(frozen=True)
class Evidence:
    number: int
    start: int
    end: int
    overlap: float
    """The share of the claim's words, weighted by rarity, that the evidence holds."""
    relevance: float
    """The same for the claim and the question together."""


def terms(text: str) -> set[str]:
    """Crude stems, whole numbers, and pairs of characters in scripts that have no spaces."""
    found: set[str] = set()
    for match in _WORD.finditer(text.casefold()):
        if run := match[1]:
            found.update(run[i : i + 2] for i in range(max(1, len(run) - 1)))
        elif match[0][0].isdigit():
            found.add(match[0].replace(",", ""))
        else:
            found.add(match[0].removesuffix("s")[:_STEM] or match[0])
    return found


class EvidenceIndex:
    def __init__(self, sources: Mapping[int, Source]) -> None:
        self.sources = sources
        self._sentences = {
            number: [(a, b, terms(source.text[a:b])) for a, b in _passages(source.text)]
            for number, source in sources.items()
            if source.text.strip()
        }
        every = [words for found in self._sentences.values() for *_, words in found]
        self._count = len(every)
        self._frequency = Counter(word for words in every for word in words)

    def search(self, claim: str, question: str = "", said: str = "") -> dict[int, Evidence]:
        """The best evidence in each source, the most relevant first.

        The part of the question that was `said` earlier in the answer no longer guides the search.
        """
        claimed = {word: self._rarity(word) for word in terms(claim)}
        open_words = terms(question) - terms(said)
        asked = {word: _QUESTION_WEIGHT * self._rarity(word) for word in open_words}
        # What the claim adds to the question is the answer, so those words count in full.
        found = [self._best(number, claimed, claimed | asked) for number in self._sentences]
        return {e.number: e for e in sorted(found, key=lambda e: -e.relevance)}

    def widened(self, evidence: Evidence, start: int, end: int) -> Evidence:
        """Evidence that holds this slice of its source: itself, or the sentences around it."""
        if evidence.start <= start and end <= evidence.end:
            return evidence
        touched = [(a, b) for a, b, _ in self._sentences[evidence.number] if a < end and start < b]
        return replace(evidence, start=touched[0][0], end=touched[-1][1])

    def share_beyond(self, claim: str, evidence: Evidence, others: Sequence[Evidence]) -> float:
        """The share of the claim that `evidence` holds and `others` do not."""
        own, *rest = (
            terms(self.sources[e.number].text[e.start : e.end]) for e in (evidence, *others)
        )
        return _share({word: self._rarity(word) for word in terms(claim)}, own.difference(*rest))

    def _rarity(self, word: str) -> float:
        return math.log(1 + (self._count + 1) / max(1, self._frequency[word]))

    def _best(self, number: int, claimed: dict[str, float], wanted: dict[str, float]) -> Evidence:
        found = self._sentences[number]
        best = max(range(len(found)), key=lambda i: _share(wanted, found[i][2]))
        first = last = best
        words = found[best][2]
        if neighbours := [i for i in (best + 1, best - 1) if 0 <= i < len(found)]:
            other = max(neighbours, key=lambda i: _share(wanted, words | found[i][2]))
            if _share(wanted, found[other][2] - words) >= _NEIGHBOUR_GAIN:
                first, last, words = min(best, other), max(best, other), words | found[other][2]
        start, end = found[first][0], found[last][1]
        return Evidence(number, start, end, _share(claimed, words), _share(wanted, words))


def _share(weights: dict[str, float], words: set[str]) -> float:
    held = math.fsum(weights[word] for word in words & weights.keys())
    return held / (math.fsum(weights.values()) or 1)


def _passages(text: str) -> Iterator[tuple[int, int]]:
    """Sentences, with hard-wrapped lines joined and unpunctuated stretches cut."""
    unwrapped = regex.sub(
        r"(?<=[^\n]{40})(?<!\r)\r?\n(?= {0,4}[\p{L}(\"]|\d+[^.)\d])",
        lambda m: " " * len(m[0]),
        text,
    )
    for start, end in sentences.spans(unwrapped):
        while end - start > _MAX_SENTENCE:
            cut = unwrapped.rfind(" ", start + _MAX_SENTENCE // 2, start + _MAX_SENTENCE)
            cut = cut if cut > 0 else start + _MAX_SENTENCE
            yield start, cut
            start = cut + (unwrapped[cut] == " ")
        yield start, end
