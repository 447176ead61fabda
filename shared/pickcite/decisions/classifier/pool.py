"""The weights with which signals are added up: what they make of an input, and learning them.

Signals pool log-linearly, which for one signal is temperature scaling.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from pydantic import Field
from scipy.special import expit, log_softmax, softmax

from pickcite.concurrency import may_stop
from pickcite.decisions.classifier.gate import CONSTANT, Gate
from pickcite.decisions.classifier.heads import Floats, Head, Indices, Stored
from pickcite.decisions.classifier.report import Comparison
from pickcite.decisions.classifier.signals import Signal
from pickcite.text.embeddings import Vectors

Weights: TypeAlias = dict[str, float]
"""By signal. With several labels an input, there is a `CONSTANT` too."""

# So that one confident miss cannot outweigh everything else that is known about an input.
_LOWEST = -12.0
# How far from the usual a weight is expected to lie.
_SPREAD = 0.5
_MOST = 20.0
# In log loss. A read is dropped where even a hopeful estimate of its gain is less.
_WORTH_A_READ = 0.02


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


@dataclass
class Weighing:
    """`scores` are by signal, [rows, labels], never saw their row, and are NaN where not read."""

    scores: Mapping[str, Floats]
    truth: Indices
    quick: Weights = field(default_factory=dict)
    full: Weights = field(default_factory=dict)
    compared: list[Comparison] = field(default_factory=list)

    def learn(self, signals: Sequence[Signal], required: Collection[str]) -> None:
        """Those that cost a read are added one by one, each only if it can be of use."""
        free = {one.name: one.weight for one in signals if not one.cost}
        free |= {CONSTANT: 0.0} if self.truth.ndim == 2 else {}
        self.quick = best = self._fitted(free, np.arange(len(self.truth)))
        tried = [self.quick]
        for signal in signals:
            usual = best | {signal.name: signal.weight}
            if not signal.cost or not len(rows := self.rows_with(usual)):
                continue
            tried.append(self._fitted(usual, rows))
            gains = self._checked(best, rows) - self._checked(usual, rows)
            hope = gains.mean() + gains.std() / len(gains) ** 0.5
            if signal.name in required or hope > _WORTH_A_READ:
                self.full = best = tried[-1]
        rows = self.rows_with({name: 1 for weights in tried for name in weights})
        self.compared = [self._comparison(weights, rows) for weights in tried]

    def rows_with(self, weights: Weights) -> Indices:
        unread = [np.isnan(self.scores[name][:, 0]) for name in signals_in(weights)]
        return np.flatnonzero(~np.any(unread, axis=0))

    def _cases(self, weights: Weights, rows: Indices) -> tuple[Floats, Indices]:
        """[cases, options, signals], and the right options. Of several labels, each is a case."""
        truth = self.truth[rows]
        scores = [np.ones(truth.shape) if n == CONSTANT else self.scores[n][rows] for n in weights]
        if truth.ndim == 2:
            scores = [np.outer(one, [-0.5, 0.5]).astype(float) for one in scores]
        return np.stack(scores, axis=-1), truth.ravel()

    def _fitted(self, usual: Weights, rows: Indices) -> Weights:
        found = _near(usual, *self._cases(usual, rows))
        return dict(zip(usual, found.tolist(), strict=True))

    def _checked(self, usual: Weights, rows: Indices) -> Floats:
        """Each case's loss under weights that were fitted without it."""
        from sklearn.model_selection import KFold

        scores, truth = self._cases(usual, rows)
        logs = _pooled(scores, np.array([*usual.values()]))
        if len(truth) > 1:
            for train, test in KFold(min(5, len(truth)), shuffle=True, random_state=0).split(truth):
                logs[test] = _pooled(scores[test], _near(usual, scores[train], truth[train]))
        return np.asarray(-logs[np.arange(len(truth)), truth])

    def _comparison(self, weights: Weights, rows: Indices) -> Comparison:
        scores, truth = self._cases(weights, rows)
        logs = _pooled(scores, np.array([*weights.values()]))
        return Comparison(
            name=name_of_pool(weights),
            examples=len(truth),
            accuracy=float(np.mean(logs.argmax(axis=1) == truth)),
            log_loss=float(-logs[np.arange(len(truth)), truth].mean()),
        )


def name_of_pool(weights: Weights) -> str:
    return " + ".join(signals_in(weights))


def fit_weights(
    signals: Floats, truth: Indices, usual: Floats | None = None, signed: Collection[int] = ()
) -> Floats:
    """With few rows they stay near the `usual` ones. Only those at `signed` may be negative."""
    from scipy.optimize import minimize

    rows, _, count = signals.shape
    # Platt's smoothing: a few rows that are all right must not lead to certainty.
    smoothing = 1 / (rows + 2)
    others = np.exp(_pooled(signals, np.full(count, 0.5 / count)))
    others[np.arange(rows), truth] = 1e-300
    targets = smoothing * others / others.sum(axis=1, keepdims=True)
    targets[np.arange(rows), truth] = 1 - smoothing

    def loss(weights: Floats) -> tuple[float, Floats]:
        may_stop()
        logs = _pooled(signals, weights)
        gradient = np.einsum("rl,rls->s", np.exp(logs) - targets, signals)
        away = np.zeros(count) if usual is None else (weights - usual) / _SPREAD
        return float(away @ away / 2 - (targets * logs).sum()), gradient + away / _SPREAD

    # The floor on the first weight keeps its ranking even where it measured no better than chance.
    bounds = [(0.01, _MOST), *((-_MOST * (at in signed), _MOST) for at in range(1, count))]
    return np.asarray(minimize(loss, np.full(count, 0.5), jac=True, bounds=bounds).x)


def _near(usual: Weights, scores: Floats, truth: Indices) -> Floats:
    signed = [at for at, name in enumerate(usual) if name == CONSTANT]
    return fit_weights(scores, truth, np.array([*usual.values()]), signed)


def _pooled(signals: Floats, weights: Floats) -> Floats:
    return np.asarray(log_softmax(signals @ weights, axis=-1))
