"""Whether an input fits any label: by how near it is to what is known, and by what the model says.

The weights were fitted to two models' reads, on label sets of 2 to 150.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.preprocessing import normalize

from pickcite.decisions.fitting.pooling import Floats, Indices
from pickcite.decisions.fitting.similarity import SHARPNESS
from pickcite.text.embeddings import Vectors

_NEIGHBOURS = 3
_MODEL_WEIGHT = 0.7
_USUALLY_FITS = -2.0
# Of good inputs at most this share is turned away, and of other labels' at most that.
_GOOD_LOST, _OTHERS_CAUGHT = 0.05, 0.9
# Examples from one template would otherwise turn away every input in other words.
_STRICTER_WITH_EXAMPLES = 0.15
_AT_ONCE = 256


@dataclass(frozen=True)
class Gate:
    space: Literal["vectors", "tokens"] | None = None
    """Where nearness is measured, if anywhere."""
    texts: tuple[str, ...] = ()
    owners: tuple[int, ...] = ()
    """The label of each text."""
    points: Vectors | None = None
    floor: float = 0.0
    boundary: float = 0.0
    """The nearness below which an input is taken to fit no label."""
    usual_none: float = -2.0
    """The model's log-odds for "none of these" say something only above these."""
    asks: bool = True
    """Whether the model is asked if the likeliest label fits. Examples make that needless."""

    @classmethod
    def around(
        cls,
        space: Literal["vectors", "tokens"],
        texts: list[str],
        owners: Indices,
        points: Vectors,
        floor: float,
    ) -> Self:
        # Among more labels, an unrelated input comes nearer to one by chance.
        boundary = 0.06 + 0.043 * math.log(len(set(owners.tolist())))
        return cls(space, tuple(texts), tuple(owners.tolist()), normalize(points), floor, boundary)

    def learnt(self, groups: Indices, rows: Indices, none_odds: Floats) -> tuple[Self, Floats]:
        """From the examples at `rows` of `texts`, and the nearness of each to all but its copies.

        An example without its own label stands in for an input that fits none.
        """
        assert self.points is not None
        owners, good, others = np.array(self.owners), [], []
        for some in np.array_split(rows, math.ceil(len(rows) / _AT_ONCE)):
            by_label = self._by_label(self.points[some], groups[some, None] == groups)
            good.append(by_label.max(axis=1))
            own = owners[some, None] == np.unique(owners)
            others.append(np.where(own, -1.0, by_label).max(axis=1))
        nearness = np.concatenate(good)
        # A new input falls below the k-th lowest of n with a chance of k in n + 1.
        rank = max(1, math.floor(_GOOD_LOST * (len(nearness) + 1)))
        limits = [self.boundary + _STRICTER_WITH_EXAMPLES, np.sort(nearness)[rank - 1]]
        if len(set(self.owners)) > 1:
            limits.append(np.quantile(np.concatenate(others), _OTHERS_CAUGHT))
        usual = float(np.max(none_odds, initial=0.0))
        return replace(self, boundary=float(min(limits)), usual_none=usual, asks=False), nearness

    def nearness(self, point: Vectors | None) -> float | None:
        if self.points is None or point is None:
            return None
        return float(self._by_label(normalize(point[None]), False).max())

    def log_odds(self, nearness: float | None, none_odds: float | None, fits: float = 0.0) -> float:
        """That no label fits."""
        said = max(0.0, none_odds - self.usual_none) if none_odds is not None else 0.0
        far = 0.0 if nearness is None else SHARPNESS * (self.boundary - nearness)
        prior = _USUALLY_FITS if self.asks or nearness is None else 0.0
        return prior + far + _MODEL_WEIGHT * (said - fits)

    def _by_label(self, points: Vectors, hidden: NDArray[np.bool_] | bool) -> Floats:
        """For each label, the mean likeness of its nearest texts. One with none shown gets -1."""
        assert self.points is not None
        likeness = (points @ self.points.T - self.floor) / max(1 - self.floor, 1e-3)
        shown, owners, found = np.where(hidden, -np.inf, likeness), np.array(self.owners), []
        for label in np.unique(owners):
            nearest = np.sort(shown[:, owners == label])[:, -_NEIGHBOURS:]
            counts = np.isfinite(nearest).sum(axis=1)
            total = np.where(np.isfinite(nearest), nearest, 0.0).sum(axis=1)
            found.append(np.where(counts, total / np.maximum(counts, 1), -1.0))
        return np.column_stack(found)
