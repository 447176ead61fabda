"""From numbers about an input to a score for each label, in types that are also what is saved."""

import base64
from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

from pickcite.concurrency import may_stop
from pickcite.text.embeddings import Vectors, unit

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]

_TINY = 1e-4


def _array(given: Any) -> Vectors:
    if isinstance(given, dict):
        return np.frombuffer(base64.b64decode(given["values"]), "<f4").reshape(given["shape"])
    # In the order in which it is loaded, so that sums are rounded alike before and after.
    return np.ascontiguousarray(given, dtype=np.float32)


def _written(array: Vectors) -> dict[str, Any]:
    return {
        "shape": array.shape,
        "values": base64.b64encode(array.astype("<f4").tobytes()).decode(),
    }


Array = Annotated[Vectors, PlainValidator(_array), PlainSerializer(_written, when_used="json")]
"""Saved as base64 of little-endian float32, row by row."""


class Stored(BaseModel):
    """Part of a saved classifier. To rename a field, write a migration."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Head(Stored):
    weights: Array
    """[rows, dimensions + 1]; the last column is the intercept."""
    owners: list[int] | None = None
    """The label of each row, where a label has several. It gets the mean of its `best` rows."""
    best: int = 1
    mean: Array | None = None
    turn: Array | None = None
    """Applied after `mean` is taken off."""
    by_direction: bool = False
    """Whether only the direction of the numbers counts, and not their size."""

    @classmethod
    def regression(cls, rows: Vectors, truth: Indices) -> Self:
        """With a row of zeros and ones for each truth, every label has a regression of its own."""
        if truth.ndim == 2:
            return cls(weights=np.vstack([_regression(rows, column) for column in truth.T]))
        weights = _regression(rows, truth)
        return cls(weights=np.vstack([-weights, weights]) / 2 if truth.max() == 1 else weights)

    @classmethod
    def whitened(cls, rows: Vectors, truth: Indices) -> Self:
        """A regression on half whitened rows, in which a few directions would drown the rest."""
        mean, spread = rows.mean(axis=0), np.maximum(rows.std(axis=0), _TINY)
        standard = ((rows - mean) / spread).astype(np.float64)
        with _blas().limit(limits=1):
            squares, axes = np.linalg.eigh(standard.T @ standard)
        sizes = np.sqrt(np.maximum(squares, _TINY**2))
        kept = sizes > _TINY * sizes.max()
        turn = axes[:, kept] / np.sqrt(sizes[kept]) / spread[:, None]
        weights = cls.regression(unit((rows - mean) @ turn), truth).weights
        return cls(weights=weights, mean=mean, turn=turn, by_direction=True)

    @classmethod
    def nearness(cls, centres: Vectors, texts: Vectors, owners: Indices, floor: float) -> Self:
        """The mean of the cosines with a label's centre and with the nearest of its `texts`.

        `floor` is the cosine of unrelated texts, which becomes 0, so that all models are alike.
        """
        points = (unit(centres)[owners] + unit(texts)) / 2
        weights = np.column_stack([points, np.full(len(points), -floor)]) / max(1 - floor, 1e-3)
        return cls(weights=weights, owners=owners.tolist(), by_direction=True)

    def scores(self, measures: Vectors) -> Floats:
        """Of one input, or of a row for each."""
        if self.turn is not None and self.mean is not None:
            measures = (measures - self.mean) @ self.turn
        measures = unit(measures) if self.by_direction else measures
        found = (measures @ self.weights[:, :-1].T + self.weights[:, -1]).astype(np.float64)
        return found if self.owners is None else _by_label(found, self.owners, self.best)


def _by_label(scores: Floats, owners: Sequence[int], best: int) -> Floats:
    order = np.argsort(owners, kind="stable")
    scores, starts = scores[..., order], np.unique(np.array(owners)[order], return_index=True)[1]
    if best == 1:
        return np.maximum.reduceat(scores, starts, axis=-1)
    parts = np.split(scores, starts[1:], axis=-1)
    return np.stack([np.sort(part)[..., -best:].mean(axis=-1) for part in parts], axis=-1)


@cache
def _blas() -> Any:
    """At these sizes its threads cost more than they save. Finding them takes longer than a fit."""
    import scipy.linalg  # noqa: F401  (it loads a BLAS of its own)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _regression(rows: Vectors, truth: Indices) -> Vectors:
    from sklearn.linear_model import LogisticRegression

    may_stop()
    if (truth == truth[0]).all():
        return np.zeros((1, rows.shape[1] + 1), dtype=np.float32)
    model = LogisticRegression(C=50, max_iter=500, class_weight="balanced")
    with _blas().limit(limits=1):
        model.fit(rows, truth)
    return np.column_stack([model.coef_, model.intercept_]).astype(np.float32)
