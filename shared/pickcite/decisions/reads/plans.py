"""From a layout's reads to its answer, and from several layouts' answers to one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from pickcite.decisions.reads import trie
from pickcite.decisions.reads.questions import Answer, Question
from pickcite.decisions.reads.strategies import Layout
from pickcite.engines import Read, Reading, Usage

# The share of an answer that may lie in branches that were not read.
_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Plan:
    """One layout, ready for the engine: a read for each branch of its labels."""

    layout: Layout
    branches: list[trie.Branch]
    reads: list[Read]

    def needed(self, first: Reading, others: Sequence["Weighed"]) -> list[bool]:
        """Which branches can matter, given the first one's reading and the other layouts'."""
        return trie.needed(self.branches, first.logprobs, self._boosts(others), _TOLERANCE)

    def rough(self, others: Sequence["Weighed"]) -> Self:
        """With reads that need not be exact for the labels that cannot matter."""
        boosts = self._boosts(others)
        gap = max(boosts) - min(boosts) + math.log(len(boosts) / _TOLERANCE)
        return replace(self, reads=[replace(read, negligible=gap) for read in self.reads])

    def _boosts(self, others: Sequence["Weighed"]) -> list[float]:
        return [sum(one.logs.get(name, 0.0) for one in others) for name in self.layout.labels]

    def answer(self, readings: list[Reading]) -> Answer:
        names, logprobs = self.layout.labels, [reading.logprobs for reading in readings]
        probabilities, mass = trie.label_probabilities(len(names), self.branches, logprobs)
        # The prompt counts once. Later branches add only the tokens that they had to compute.
        first, *later = (reading.usage for reading in readings)
        computed = sum(
            more.input_tokens - _or(more.cached_tokens, first.input_tokens) for more in later
        )
        output = sum(more.output_tokens for more in later)
        written = sum(more.cache_write_tokens or 0 for more in later)
        usage = first + Usage(computed, output, cache_write_tokens=written)
        on_label = readings[0].top_token in self.reads[0].labels
        return Answer(dict(zip(names, probabilities, strict=True)), mass, on_label, usage)


@dataclass(frozen=True)
class Weighed:
    answer: Answer
    logs: dict[str, float]
    """Of its probabilities, each raised to its layout's weight."""

    @classmethod
    def of(cls, layout: Layout, answer: Answer) -> Self:
        found = answer.probabilities.items()
        return cls(answer, {n: layout.weight * math.log(p or math.ulp(0)) for n, p in found})


def pooled(question: Question, weighed: list[Weighed]) -> Answer:
    first, logs = weighed[0].answer, weighed[0].logs
    for one in weighed[1:]:
        logs = {name: log + one.logs[name] for name, log in logs.items() if name in one.logs}
    total = trie.log_sum(list(logs.values()))
    share = sum(map(first.probabilities.__getitem__, logs))
    found = first.probabilities | {n: share * math.exp(log - total) for n, log in logs.items()}
    return replace(
        first,
        probabilities={option.name: min(1.0, found[option.name]) for option in question.options},
        usage=sum((one.answer.usage for one in weighed), Usage()),
    )


def _or(count: int | None, unreported: int) -> int:
    return unreported if count is None else count
