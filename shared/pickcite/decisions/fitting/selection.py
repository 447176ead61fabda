"""Chooses, by cross-validation, whether and how the model is read beside the head."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pickcite import concurrency
from pickcite.decisions.fitting import pooling
from pickcite.decisions.fitting.examples import Examples, ModelSignal
from pickcite.decisions.fitting.pooling import Floats, Indices
from pickcite.decisions.fitting.report import Comparison

MIN_ROWS = 20
"""A comparison on fewer examples is mostly noise, so fewer are read only if there are no more."""

# Where the head is right this often, a read could gain little and would cost much.
_SURE_ACCURACY = 0.97


@dataclass(frozen=True)
class Candidate:
    name: str
    strategy: str | None
    signals: Floats
    truth: Indices
    logs: Floats
    """Cross-validated log-probabilities."""

    @property
    def losses(self) -> Floats:
        return np.asarray(-self.logs[np.arange(len(self.truth)), self.truth])

    @property
    def comparison(self) -> Comparison:
        return Comparison(
            name=self.name,
            examples=len(self.truth),
            accuracy=float(np.mean(self.logs.argmax(axis=1) == self.truth)),
            log_loss=float(self.losses.mean()),
        )


def sure_above(head: Floats, truth: Indices, max_share: float) -> float:
    """The confidence above which the head answers alone, leaving at most `max_share` below it."""
    confidence, count = np.exp(head.max(axis=1)), len(truth)
    order = np.argsort(-confidence, kind="stable")
    accuracy = np.cumsum(head.argmax(axis=1)[order] == truth[order]) / np.arange(1, count + 1)
    sure = int(np.flatnonzero(accuracy >= _SURE_ACCURACY).max(initial=-1)) + 1
    sure = max(min(sure, count - MIN_ROWS), int(count * (1 - max_share)))
    return float(confidence[order[min(sure, count - 1)]]) if sure > 0 else 1.0


async def read_rows(
    signal: ModelSignal,
    examples: Examples,
    head: Floats,
    folds: Indices,
    rows: Indices,
    advance: Callable[[], object],
) -> Floats:
    """The signals [rows, labels, 2], each row read with only the other folds' examples."""
    others = {fold: examples.select(folds != fold) for fold in np.unique(folds[rows])}

    async def read(row: int) -> Floats:
        text, vector = examples.texts[row], examples.vectors[row]
        logs = await signal.read(text, vector, head[row], others[folds[row]])
        advance()
        return logs

    return np.stack([head[rows], await concurrency.gather(map(read, rows))], axis=-1)


def candidate(name: str, strategy: str | None, signals: Floats, truth: Indices) -> Candidate:
    return Candidate(name, strategy, signals, truth, pooling.cross_validated(signals, truth))


def best(alone: Candidate, pooled: Sequence[Candidate]) -> Candidate:
    """The model must earn its cost: a gain in log loss of over one standard error."""
    winner = min(pooled, key=lambda one: one.losses.mean())
    gains = alone.losses - winner.losses
    return winner if gains.mean() > gains.std() / np.sqrt(len(gains)) else alone
