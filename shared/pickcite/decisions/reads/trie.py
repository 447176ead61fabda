"""Probabilities of labels that span several tokens.

The model is read wherever the labels' tokens branch, and each branch is renormalised, which is
the distribution of decoding constrained to the labels. A label's whole path is never needed.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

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


def needed(
    found: Sequence[Branch], first: Sequence[float], boosts: Sequence[float], tolerance: float
) -> list[bool]:
    """Which branches to read, so that the labels under the rest hold less than `tolerance`.

    `first` is the first branch's reading. Each label's log-probability will be raised by its boost.
    """
    groups = zip(found[0].labels_by_token.items(), first, strict=True)
    boosted = {token: (log, [log + boosts[m] for m in members]) for (token, members), log in groups}
    total, least = log_sum(first), log_sum([min(logs) for _, logs in boosted.values()])
    most = {
        token: math.exp(min(0, max(log - total, max(logs) - least)))
        for token, (log, logs) in boosted.items()
        if len(logs) > 1
    }
    order = sorted(most, key=most.__getitem__)
    shares = accumulate(map(most.__getitem__, order))
    skipped = {token for token, share in zip(order, shares, strict=True) if share < tolerance}
    depth = len(found[0].reply)
    return [True, *(branch.reply[depth] not in skipped for branch in found[1:])]


def log_sum(logs: Sequence[float]) -> float:
    top = max(logs)
    return top + math.log(math.fsum([math.exp(value - top) for value in logs]))
