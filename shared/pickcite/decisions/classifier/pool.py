"""The weights with which signals are added up, and what they make of one input."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from pydantic import Field
from scipy.special import expit, log_softmax, softmax

from pickcite.decisions.classifier.gate import CONSTANT, Gate
from pickcite.decisions.classifier.heads import Floats, Head, Stored
from pickcite.text.embeddings import Vectors

Weights: TypeAlias = dict[str, float]
"""By signal. With several labels an input, there is a `CONSTANT` too."""

# So that one confident miss cannot outweigh everything else that is known about an input.
_LOWEST = -12.0


@dataclass(frozen=True)
class Judgement:
    probabilities: Floats
    """Of each label, and of "none of these" where examples have made that one."""
    labels: int
    """How many there are, without "none of these"."""
    several: bool = False
    """Whether each label applies or not, whatever the others do."""
    outside: float = -np.inf
    """The log-odds that no label fits."""
    trust: float = 1.0
    """What the likeliest label's probability is multiplied by, to give the confidence."""
    signals: Mapping[str, Floats] = field(default_factory=dict)
    weights: Mapping[str, float] = field(default_factory=dict)
    ruled_out: tuple[int, ...] = ()
    """The labels that the input says it does not want."""

    @property
    def top(self) -> int:
        return int(self.probabilities[: self.labels].argmax())

    @property
    def matched(self) -> bool:
        """Whether the likeliest label is likelier than none."""
        is_first = self.probabilities[self.top] >= self.probabilities.max()
        return bool(is_first and self.outside <= 0)

    @property
    def confidence(self) -> float:
        """That the likeliest label is right."""
        return min(1.0, float(self.probabilities[self.top]) * self.trust)

    @property
    def certainty(self) -> float:
        """Of the likeliest outcome, be that a label or none. For several, of the least sure."""
        if self.several:
            return float(np.maximum(self.probabilities, 1 - self.probabilities).min())
        outside = float(expit(self.outside))
        return max(outside, (1 - outside) * float(self.probabilities.max()))


class Pool(Stored):
    labels: int
    size: int
    """One more than `labels`, where examples have made "none of these" one."""
    several: bool = False
    heads: dict[str, Head] = Field(default_factory=dict)
    """Of the signals that learn."""
    quick: Weights = Field(default_factory=dict)
    """Without the language model."""
    full: Weights = Field(default_factory=dict)
    """With it. Empty where it adds nothing."""
    gate: Gate | None = None

    @property
    def can_skip(self) -> bool:
        """Whether it can answer without the model."""
        return bool(self.quick) and (self.gate is None or self.gate.quick is not None)

    def scores(self, name: str, measures: Vectors, alone: bool = False) -> Floats:
        """A signal's, for one input or for a row for each."""
        if name in self.heads:
            return self.heads[name].scores(measures)
        given = measures[..., : self.size].astype(np.float64)
        if alone or self.several or name not in self.full.keys() - self.quick.keys():
            return given
        return bounded(given)

    def judge(self, weights: Weights, scores: Mapping[str, Floats], outside: float) -> Judgement:
        total = np.sum([weights[name] * one for name, one in scores.items()], axis=0)
        found = expit(total + weights.get(CONSTANT, 0.0)) if self.several else softmax(total)
        # Past a gate that has learnt from examples, an input is of the kind that was calibrated.
        is_calibrated = self.gate is not None and self.gate.learnt and outside <= 0
        trust = 1.0 if is_calibrated else float(expit(-outside))
        used = {name: weights[name] for name in scores}
        return Judgement(found, self.labels, self.several, outside, trust, scores, used)


def bounded(logs: Floats) -> Floats:
    """The model's log-probabilities, as they are pooled with other signals."""
    return np.asarray(np.maximum(log_softmax(logs, axis=-1), _LOWEST))


def signals_in(weights: Weights) -> list[str]:
    return [name for name in weights if name != CONSTANT]
