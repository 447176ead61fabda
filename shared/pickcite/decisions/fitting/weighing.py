"""Learns the signals' weights, adding the costly ones only where they can be of use."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

import numpy as np

from pickcite.decisions.fitting import pooling
from pickcite.decisions.fitting.examples import Examples
from pickcite.decisions.fitting.pool import NAMES, SIMILARITY, TOKENS
from pickcite.decisions.fitting.pooling import Floats, Indices
from pickcite.decisions.fitting.report import Comparison
from pickcite.text.embeddings import Vectors

_USUAL = {SIMILARITY: 0.3, TOKENS: 0.5, NAMES: 0.5}
# In log loss. A read is dropped where even a hopeful estimate of its gain is less.
_WORTH_A_READ = 0.02


class Scorer(Protocol):
    def scores(self, vectors: Vectors, /) -> Floats: ...


S = TypeVar("S", bound=Scorer)


def out_of_fold(
    fit: Callable[[Vectors, Indices, Vectors], S],
    rows: Vectors,
    examples: Examples,
    labels: Vectors,
) -> tuple[S, Floats]:
    """A head on all rows, and each row's scores by one that never saw it. NaN marks no row."""
    known = ~np.isnan(rows[:, 0])
    scores = np.full((len(rows), len(labels)), np.nan)
    for fold in np.unique(examples.folds[known]):
        inside, outside = known & (examples.folds == fold), known & (examples.folds != fold)
        scores[inside] = fit(rows[outside], examples.truth[outside], labels).scores(rows[inside])
    return fit(rows[known], examples.truth[known], labels), scores


@dataclass
class Weighing:
    """`signals` are [rows, labels] scores that never saw their row, with NaN where not read."""

    signals: Mapping[str, Floats]
    truth: Indices
    quick: dict[str, float] = field(default_factory=dict)
    full: dict[str, float] = field(default_factory=dict)
    compared: list[Comparison] = field(default_factory=list)
    chosen: str = ""

    def learn(self, required: Collection[str] = ()) -> None:
        free = {n: _USUAL.get(n, 1.0) for n in self.signals if n not in (TOKENS, NAMES)}
        every = np.arange(len(self.truth))
        self.quick = best = self._fitted(free, every)
        tried = [self.quick]
        for name in (TOKENS, NAMES):
            if name not in self.signals:
                continue
            usual = best | {name: _USUAL[name]}
            if not len(rows := self.rows_with(usual)):
                continue
            tried.append(self._fitted(usual, rows))
            gains = self._checked(best, rows) - self._checked(usual, rows)
            if name in required or gains.mean() + gains.std() / len(rows) ** 0.5 > _WORTH_A_READ:
                self.full = best = tried[-1]
        rows = self.rows_with({name for weights in tried for name in weights})
        self.compared = [self._comparison(weights, rows) for weights in tried]
        self.chosen = " + ".join(best)

    def rows_with(self, names: Collection[str]) -> Indices:
        return np.flatnonzero(~np.any([np.isnan(self.signals[n][:, 0]) for n in names], axis=0))

    def logs(self, weights: Mapping[str, float], rows: Indices) -> Floats:
        return pooling.pool(self._stack(weights, rows), np.array(list(weights.values())))

    def _stack(self, names: Collection[str], rows: Indices) -> Floats:
        return np.stack([self.signals[name][rows] for name in names], axis=-1)

    def _fitted(self, usual: Mapping[str, float], rows: Indices) -> dict[str, float]:
        stack, start = self._stack(usual, rows), np.array(list(usual.values()))
        found = pooling.fit_weights(stack, self.truth[rows], start)
        return dict(zip(usual, found.tolist(), strict=True))

    def _checked(self, usual: Mapping[str, float], rows: Indices) -> Floats:
        stack, start = self._stack(usual, rows), np.array(list(usual.values()))
        return self._losses(pooling.cross_validated(stack, self.truth[rows], start), rows)

    def _losses(self, logs: Floats, rows: Indices) -> Floats:
        return np.asarray(-logs[np.arange(len(rows)), self.truth[rows]])

    def _comparison(self, weights: Mapping[str, float], rows: Indices) -> Comparison:
        logs = self.logs(weights, rows)
        return Comparison(
            name=" + ".join(weights),
            examples=len(rows),
            accuracy=float(np.mean(logs.argmax(axis=1) == self.truth[rows])),
            log_loss=float(self._losses(logs, rows).mean()),
        )
