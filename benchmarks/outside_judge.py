"""Judges an answer's sentences with a model that has no part in pickcite's own check."""

from collections.abc import Sequence

from benchmarks.harness import Bench
from benchmarks.judges import entailment_judge
from pickcite import concurrency
from pickcite.citations import Source
from pickcite.citations.pieces import split
from pickcite.text.search import Index
from pickcite.text.sentences import CLOSERS, STOPS
from pickcite.text.terms import is_terse, plain
from pickcite.verification.protocol import Case

MODEL = "facebook/bart-large-mnli"
NEAREST = 2


def unsupported(answer: str, sources: Sequence[Source], bench: Bench) -> list[bool]:
    """For each sentence, whether neither of the two sources nearest to it in words entails it."""
    judge, index = entailment_judge(MODEL, bench.results), Index([one.text for one in sources])

    def entails(source: Source, sentence: str) -> bool:
        log_odds, _ = concurrency.run(judge.read("supports", Case(source.text, sentence)))
        return (log_odds or 0) > 0

    found = [piece.text for piece in split(answer) if piece.kind in ("sentence", "row")]
    if found and answer.endswith(found[-1]) and not answer.rstrip(CLOSERS).endswith((*STOPS, "|")):
        found.pop()  # The token limit cut it.
    return [
        not any(entails(sources[at], sentence) for at in index.ranked(sentence)[:NEAREST])
        for sentence in map(plain, found)
        if not is_terse(sentence)
    ]
