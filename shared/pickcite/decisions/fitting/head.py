"""Texts as vectors, by embeddings or character n-grams, and logistic regression on vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import regex
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from pickcite.decisions.fitting.pooling import Floats, Indices
from pickcite.decisions.reads.questions import Option
from pickcite.text.embeddings import Embed, Vectors, embedded

NGRAM_SIZE = 2048
# Saved classifiers depend on these settings.
_NGRAMS = HashingVectorizer(
    analyzer="char_wb", ngram_range=(3, 4), n_features=NGRAM_SIZE, binary=True, dtype=np.float32
)


def vectorize(texts: Sequence[str], embed: Embed | None) -> Vectors:
    if embed is not None:
        return embedded(texts, embed)
    if not texts:
        return np.empty((0, NGRAM_SIZE), dtype=np.float32)
    return np.asarray(_NGRAMS.transform(texts).toarray())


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
        """With a row of zeros and ones for each truth, every label has a regression of its own."""
        rows, count = np.vstack([vectors, label_vectors]), len(label_vectors)
        if truth.ndim == 2:
            columns = np.vstack([truth, np.eye(count, dtype=int)]).T
            return cls(np.vstack([_regression(rows, column) for column in columns]))
        weights = _regression(rows, np.concatenate([truth, np.arange(count)]))
        return cls(np.vstack([-weights, weights]) / np.float32(2) if count == 2 else weights)

    def scores(self, vectors: Vectors) -> Floats:
        weights = self.weights.astype(np.float64)
        return np.asarray(vectors @ weights[:, :-1].T + weights[:, -1])


def _regression(vectors: Vectors, truth: Indices) -> Vectors:
    if (truth == truth[0]).all():
        return np.zeros((1, vectors.shape[1] + 1), dtype=np.float32)
    model = LogisticRegression(C=50, max_iter=500, class_weight="balanced")
    # At these sizes BLAS threads cost more than they save.
    with threadpool_limits(1, user_api="blas"):
        model.fit(vectors, truth)
    return np.column_stack([model.coef_, model.intercept_]).astype(np.float32)
