"""Whether a batch of inputs is still like the examples, by sums that hold none of their texts.

A new kind of input is far from every label, and its members are near each other. So each input
gets a novelty from its rank among the examples, and a direction that is weighted by it. Their means
are compared with the examples', label by label, so that another mix of the labels is no alarm.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from pickcite.decisions.classifier.examples import Rows
from pickcite.decisions.classifier.heads import Array, Floats, Head, Indices, Stored
from pickcite.decisions.classifier.shipped import shipped
from pickcite.decisions.classifier.signals import Input
from pickcite.decisions.results import UNFAMILIAR, Drift, DriftGroup
from pickcite.text.embeddings import Vectors

FEWEST, MOST = 20, 2000
"""How many inputs a test needs, and how many it looks at. Past that the examples are the limit."""

_DRAWS = 1999


class Familiar(Stored):
    near: Head
    nearness: Array
    """The examples', out of fold, from the lowest up."""
    centre: Array
    counts: list[int]
    means: Array
    """Of each label's examples: their novelty, then their weighted direction."""
    spread: float
    """The mean square by which an example's weighted direction differs from its label's."""
    alike: float
    """The mean cosine of two examples of one label."""

    @classmethod
    def of(cls, rows: Rows, name: str, labels: int, floor: float) -> Self:
        """From the measures of the signal `name`."""
        distinct = rows.distinct
        near, scores = rows.nearness(name, labels, floor)
        vectors, scores = rows.measures[name][distinct], scores[distinct]
        owners, nearness = scores.argmax(axis=1), scores.max(axis=1)
        if (truth := rows.truth[distinct]).ndim == 1:
            owners = np.where(truth < labels, truth, owners)
        ranks = (nearness.argsort().argsort() + 0.5) / len(nearness)
        features = _features(ranks, vectors - vectors.mean(axis=0))
        counts, means, residuals = _by_label(features, owners, labels)
        sums = _by_label(vectors, owners, labels)[1] * counts[:, None]
        pairs = (counts * (counts - 1)).sum()
        return cls(
            near=near,
            nearness=np.sort(nearness),
            centre=vectors.mean(axis=0),
            counts=counts.tolist(),
            means=means,
            spread=(residuals[:, 1:] ** 2).sum(axis=1).mean(),
            alike=((sums**2).sum() - (vectors**2).sum()) / pairs if pairs else floor,
        )

    def test(self, inputs: Sequence[Input], labels: Sequence[Any]) -> Drift:
        from sklearn.cluster import AgglomerativeClustering

        texts, vectors = [one.text for one in inputs], np.array([one.vector for one in inputs])
        scores = self.near.scores(vectors)
        ranks = self._ranks(scores)
        odd = [row for row in np.argsort(scores.max(axis=1)) if ranks[row] < UNFAMILIAR]
        clusters = np.zeros(len(odd), dtype=np.intp)
        if len(odd) > 1:
            # Inputs belong together if they are more like two of one label than like any two.
            apart = 1 - (self.alike + float(self.centre @ self.centre)) / 2
            clusters = AgglomerativeClustering(
                None, metric="precomputed", linkage="average", distance_threshold=apart
            ).fit_predict(1 - vectors[odd] @ vectors[odd].T)
        groups = []
        for cluster in np.unique(clusters):
            rows = np.array(odd)[clusters == cluster]
            rows = rows[np.argsort(-(vectors[rows] @ vectors[rows].mean(axis=0)), kind="stable")]
            nearest = labels[int(scores[rows].mean(axis=0).argmax())]
            groups.append(DriftGroup([texts[row] for row in rows], nearest))
        p_value = self.p_value(vectors)
        groups.sort(key=lambda group: -len(group.texts))
        return Drift(p_value <= shipped().drift_level, p_value, len(texts), groups)

    def p_value(self, vectors: Vectors) -> float:
        """By a wild bootstrap of the batch's own residuals."""
        scores, known = self.near.scores(vectors), np.array(self.counts)
        features, size = _features(self._ranks(scores), vectors - self.centre), len(vectors)
        counts, _, residuals = _by_label(features, scores.argmax(axis=1), len(known))
        mix = counts * (known > 0) if counts[known > 0].any() else known
        mix = mix / mix.sum()
        gap, noise = features.mean(axis=0) - mix @ self.means, (mix**2 / known.clip(1)).sum()
        apart = gap[1:] @ gap[1:] - noise * self.spread - (residuals[:, 1:] ** 2).sum() / size**2
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (_DRAWS, size))
        drawn = signs @ residuals * np.sqrt((noise + 1 / size) / size)
        squares = (drawn[:, 1:] ** 2).sum(axis=1)
        null = np.column_stack([drawn[:, 0], squares - squares.mean()])
        scale = 1 / np.maximum(null.std(axis=0), 1e-9)
        return float((1 + np.count_nonzero(null @ scale >= scale @ [gap[0], apart])) / (_DRAWS + 1))

    def _ranks(self, scores: Floats) -> Floats:
        """The share of the examples that are less familiar."""
        below = np.searchsorted(self.nearness, scores.max(axis=1))
        return np.asarray((below + 0.5) / (len(self.nearness) + 1))


def _features(ranks: Floats, directions: Vectors) -> Floats:
    novelty = (1 - ranks[:, None]) ** 2
    return np.hstack([novelty, novelty * directions])


def _by_label(rows: Any, owners: Indices, labels: int) -> tuple[Indices, Floats, Floats]:
    """Each label's count and mean, and each row's residual, scaled to have the rows' variance."""
    counts, sums = np.bincount(owners, minlength=labels), np.zeros((labels, rows.shape[1]))
    np.add.at(sums, owners, rows)
    means, own = sums / counts.clip(1)[:, None], counts[owners, None]
    within = (rows - means[owners]) * np.sqrt(own / (own - 1).clip(1))
    return counts, means, np.where(own > 1, within, rows - rows.mean(axis=0))
