"""Probabilities of labels that span several tokens.

The model is read wherever the labels' tokens branch, and each branch is renormalised, which is
the distribution of decoding constrained to the labels. A label's whole path is never needed.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from pickcite.errors import EngineError, InputError


@dataclass(frozen=True)
class Branch:
    reply: tuple[int, ...]
    """The tokens up to here."""
    labels_by_token: dict[int, list[int]]
    """The indices of the labels that go on with each next token."""


def branches(labels: Sequence[tuple[int, ...]], start: int) -> list[Branch]:
    """Where to read, in depth-first order. Position `start`, where labels begin, comes first."""
    found = []
    pending = [(start, list(range(len(labels))))]
    while pending:
        depth, members = pending.pop()
        by_token = defaultdict(list)
        for member in members:
            if depth == len(labels[member]):
                raise InputError("Two options are the same to this model's tokenizer. Rename one.")
            by_token[labels[member][depth]].append(member)
        if depth == start or len(by_token) > 1:
            found.append(Branch(labels[members[0]][:depth], dict(by_token)))
        pending += [(depth + 1, group) for group in by_token.values() if len(group) > 1]
    return found


def label_probabilities(
    count: int, found: Sequence[Branch], logprobs: Sequence[Sequence[float]]
) -> tuple[list[float], float]:
    """Each label's probability, and the label mass: the chance of never leaving the labels."""
    shares, raw = [0.0] * count, [0.0] * count
    for branch, values in zip(found, logprobs, strict=True):
        total = log_sum(values)
        if not math.isfinite(total):
            raise EngineError("The model returned no finite probability for any label.")
        for members, value in zip(branch.labels_by_token.values(), values, strict=True):
            for member in members:
                shares[member] += value - total
                raw[member] += value
    return [math.exp(share) for share in shares], min(1.0, sum(map(math.exp, raw)))


def log_sum(logs: Sequence[float]) -> float:
    top = max(logs)
    return top + math.log(math.fsum([math.exp(value - top) for value in logs]))
