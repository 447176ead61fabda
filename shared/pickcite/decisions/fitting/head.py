"""The fast signal: logistic regression on embeddings, or on character n-grams without them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
import regex
from numpy.typing import NDArray
from scipy.special import log_softmax
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from pickcite.decisions.fitting.pooling import Floats, Indices
from pickcite.decisions.questions import Option
from pickcite.errors import InputError

Embed: TypeAlias = Callable[[list[str]], Sequence[Sequence[float]]]
Vectors: TypeAlias = NDArray[np.float32]

FOLDS = 10
NGRAM_SIZE = 2048
# Saved classifiers depend on these settings.
_NGRAMS = HashingVectorizer(
    analyzer="char_wb", ngram_range=(3, 4), n_features=NGRAM_SIZE, binary=True, dtype=np.float32
)


def vectorize(texts: Sequence[str], embed: Embed | None) -> Vectors:
    if embed is None:
        return np.asarray(_NGRAMS.transform(texts).toarray())
    vectors = np.asarray(embed(list(texts)), dtype=np.float32)
    if vectors.ndim != 2 or len(vectors) != len(texts) or not np.isfinite(vectors).all():
        raise InputError("The embeddings must give one vector of finite numbers for each text.")
    return np.asarray(normalize(vectors))


def label_text(option: Option) -> str:
    """A label in words. As one more example, it lets a label with no others be learnt."""
    words = regex.sub(r"[_-]+|(?<=\p{Ll})(?=\p{Lu})", " ", option.name)
    return f"{words}: {option.description}" if option.description else words


@dataclass(frozen=True)
class Head:
    weights: Vectors
    """[labels, dimensions + 1]; the last column is the intercept."""

    @classmethod
    def fit(cls, vectors: Vectors, truth: Indices, label_vectors: Vectors) -> Self:
        labels = np.arange(len(label_vectors))
        model = LogisticRegression(C=50, max_iter=500, class_weight="balanced")
        # At these sizes BLAS threads cost more than they save.
        with threadpool_limits(1, user_api="blas"):
            model.fit(np.vstack([vectors, label_vectors]), np.concatenate([truth, labels]))
        weights = np.column_stack([model.coef_, model.intercept_])
        if len(labels) == 2:
            weights = np.vstack([-weights, weights]) / 2
        return cls(weights.astype(np.float32))

    def log_probabilities(self, vectors: Vectors) -> Floats:
        weights = self.weights.astype(np.float64)
        return np.asarray(log_softmax(vectors @ weights[:, :-1].T + weights[:, -1], axis=-1))


def assign_folds(truth: Indices) -> Indices:
    """Deal each label's examples round the folds. It works for a label with one example too."""
    folds = np.empty_like(truth)
    folds[np.argsort(truth, kind="stable")] = np.arange(len(truth)) % FOLDS
    return folds


def out_of_fold(vectors: Vectors, truth: Indices, label_vectors: Vectors, folds: Indices) -> Floats:
    logs = np.empty((len(truth), len(label_vectors)))
    for fold in np.unique(folds):
        inside = folds == fold
        head = Head.fit(vectors[~inside], truth[~inside], label_vectors)
        logs[inside] = head.log_probabilities(vectors[inside])
    return logs
