"""Signals, each a score for every label, and the weights with which they are added."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.special import expit, log_softmax, logsumexp, softmax

from pickcite.decisions.fitting.gate import Gate
from pickcite.decisions.fitting.head import Head
from pickcite.decisions.fitting.pooling import Floats
from pickcite.decisions.fitting.tokens import TokenHead
from pickcite.text.embeddings import Vectors

SIMILARITY, EMBEDDINGS, NGRAMS = "similarity", "embeddings", "n-grams"
TOKENS, NAMES = "tokens", "names"

# So that one confident miss cannot outweigh everything else that is known about an input.
_LOWEST = -12.0


@dataclass(frozen=True)
class Seen:
    """What has been found out about one input."""

    vector: Vectors | None = None
    tokens: Vectors | None = None
    names: Floats | None = None
    """The model's log-probability of each option. "None of these", if offered, is the last."""
    label_mass: float = 1.0
    fits: float | None = None
    """The model's log-odds that the likeliest label fits."""


@dataclass(frozen=True)
class Judgement:
    probabilities: Floats
    """Of each label, and of "none of these" where examples have made that one."""
    outside: float = -np.inf
    """The log-odds that no label fits."""
    signals: Mapping[str, Floats] = field(default_factory=dict)
    weights: Mapping[str, float] = field(default_factory=dict)
    like_examples: bool = False
    """Whether it passed a gate learnt from examples, on which `probabilities` are calibrated."""

    def gated(self, gate: Gate, outside: float) -> Self:
        return replace(self, outside=outside, like_examples=not gate.asks and outside <= 0)

    @property
    def certainty(self) -> float:
        """Of the likeliest outcome, be that a label or none."""
        outside = float(expit(self.outside))
        return max(outside, (1 - outside) * float(self.probabilities.max()))

    @property
    def used_model(self) -> bool:
        return not self.weights.keys().isdisjoint((TOKENS, NAMES))


@dataclass(frozen=True)
class Pool:
    labels: int
    """How many there are, without "none of these"."""
    size: int
    """How many scores a signal gives."""
    heads: Mapping[str, Head] = field(default_factory=dict)
    tokens: TokenHead | None = None
    quick: Mapping[str, float] = field(default_factory=dict)
    """The weights without the language model."""
    full: Mapping[str, float] = field(default_factory=dict)
    """Those with it. Empty where it adds nothing."""
    gate: Gate | None = None

    def needs_model(self, seen: Seen, skip_above: float) -> bool:
        if not self.quick or seen.vector is None:
            return True
        return bool(self.full) and self.judge(seen, with_model=False).certainty <= skip_above

    def judge(self, seen: Seen, *, with_model: bool) -> Judgement:
        weights = self.full if with_model else self.quick
        if seen.vector is None:  # An image has none.
            weights = {NAMES: 1.0}
        signals = {name: self._signal(name, seen, alone=len(weights) == 1) for name in weights}
        probabilities = softmax(sum(weight * signals[name] for name, weight in weights.items()))
        judgement = Judgement(probabilities, signals=signals, weights=weights)
        if self.gate is None:
            return judgement
        nearness = self.gate.nearness(seen.tokens if self.gate.space == "tokens" else seen.vector)
        said = none_odds(seen.names, self.labels) if NAMES in weights else None
        return judgement.gated(self.gate, self.gate.log_odds(nearness, said, seen.fits or 0.0))

    def _signal(self, name: str, seen: Seen, alone: bool) -> Floats:
        if name == NAMES and seen.names is not None:
            return seen.names[: self.size] if alone else names_signal(seen.names, self.size)
        if name == TOKENS and self.tokens and seen.tokens is not None:
            return self.tokens.scores(seen.tokens)
        assert seen.vector is not None
        return self.heads[name].scores(seen.vector)


def names_signal(names: Floats, size: int) -> Floats:
    return np.asarray(np.maximum(log_softmax(names[..., :size], axis=-1), _LOWEST))


def none_odds(names: Floats | None, labels: int) -> float | None:
    if names is None or len(names) == labels:
        return None
    return float(names[-1] - logsumexp(names[:-1]))
