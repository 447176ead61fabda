"""Labelled examples. Copies of one text stay on one side of every split."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import regex
from numpy.typing import NDArray

from pickcite.decisions.fitting.pooling import Indices
from pickcite.text.embeddings import Vectors

# More folds train on more of the rows, which matters only where there are few.
_FEW_ROWS = 500


def identity(text: str) -> bytes:
    """The same for texts that differ only in case, spacing or closing punctuation."""
    plain = regex.sub(r"(?<=\w)[ .!?]+\Z", "", " ".join(text.casefold().split()))
    return hashlib.sha256(plain.encode()).digest()


@dataclass(frozen=True)
class Examples:
    texts: list[str]
    truth: NDArray[np.intp]
    """Each one's label, or for several labels a row of zeros and ones."""
    vectors: Vectors

    def __len__(self) -> int:
        return len(self.texts)

    def select(self, rows: Indices | NDArray[np.bool_]) -> Self:
        texts = [self.texts[row] for row in np.arange(len(self))[rows]]
        return replace(self, texts=texts, truth=self.truth[rows], vectors=self.vectors[rows])

    @cached_property
    def groups(self) -> Indices:
        """A number that copies share. It orders texts at random, but alike in every fit."""
        keys = list(map(identity, self.texts))
        numbers = {key: number for number, key in enumerate(sorted(set(keys)))}
        return np.array([numbers[key] for key in keys], dtype=np.intp)

    @cached_property
    def distinct(self) -> Indices:
        """One row of each group, in the groups' order."""
        return np.unique(self.groups, return_index=True)[1]

    @cached_property
    def folds(self) -> Indices:
        """Each label's texts are dealt round the folds, which works for a label with one too."""
        labels = self.truth[self.distinct].reshape(len(self.distinct), -1)
        folds = np.empty(len(labels), dtype=np.intp)
        count = 10 if len(labels) <= _FEW_ROWS else 5
        folds[np.lexsort(labels.T)] = np.arange(len(labels)) % count
        return folds[self.groups]
