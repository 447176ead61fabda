"""Labelled examples. Copies of one text stay on one side of every split."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
import regex
from pydantic import Field

from pickcite.decisions.classifier.heads import Array, Floats, Head, Indices, Stored
from pickcite.decisions.classifier.labels import label_texts
from pickcite.decisions.reads.questions import Option
from pickcite.text.embeddings import Vectors, unit

Kept: TypeAlias = dict[str, dict[str, Array]]
"""What models said, so that the next fit asks only what is new: by `key_of`, then by text."""

# More folds train on more of the rows, which matters only where there are few.
_FEW_ROWS = 500


def identity(text: str) -> bytes:
    """The same for texts that differ only in case, spacing or closing punctuation."""
    plain = regex.sub(r"(?<=\w)[ .!?]+\Z", "", " ".join(text.casefold().split()))
    return hashlib.sha256(plain.encode()).digest()


def key_of(asks: str, precision: str | None) -> str:
    """From the words of a prompt, so that only a change to those discards what was read."""
    return hashlib.sha256(json.dumps([asks, precision]).encode()).hexdigest()[:16]


class Examples(Stored):
    """All that a classifier holds of anyone's texts."""

    texts: list[str] = Field(default_factory=list)
    labels: list[list[str]] = Field(default_factory=list)
    """The names of each text's labels."""
    unlabelled: list[str] = Field(default_factory=list)
    kept: Kept = Field(default_factory=dict)


@dataclass(frozen=True)
class Rows:
    """The examples of a fit, then the labels' own texts, so that a label with none is learnt."""

    texts: list[str]
    truth: Indices
    """Each one's label, or for several labels a row of zeros and ones."""
    owners: Indices
    """The label of each of the labels' own texts."""
    measures: dict[str, Vectors] = field(default_factory=dict)
    """By signal, a row for each text, of NaN where it was not read."""

    @classmethod
    def of(cls, examples: Examples, options: Sequence[Option], several: bool) -> Self:
        own = [(text, at) for at, one in enumerate(options) for text in label_texts(one)]
        index = {option.name: at for at, option in enumerate(options)}
        given = [[index[name] for name in names] for names in examples.labels]
        given += [[at] for _, at in own]
        if several:
            truth = np.array([np.isin(range(len(options)), one) for one in given], dtype=np.intp)
        else:
            truth = np.array([label for [label] in given], dtype=np.intp)
        return cls([*examples.texts, *(t for t, _ in own)], truth, np.array([at for _, at in own]))

    @property
    def count(self) -> int:
        """Of the examples."""
        return len(self.texts) - len(self.owners)

    def only(self, examples: Indices) -> Self:
        rows = np.concatenate([examples, np.arange(self.count, len(self.texts))])
        measures = {name: table[rows] for name, table in self.measures.items()}
        texts = [self.texts[row] for row in rows]
        return replace(self, texts=texts, truth=self.truth[rows], measures=measures)

    @cached_property
    def groups(self) -> Indices:
        """A number that copies share. It orders texts at random, but alike in every fit."""
        keys = list(map(identity, self.texts[: self.count]))
        numbers = {key: number for number, key in enumerate(sorted(set(keys)))}
        return np.array([numbers[key] for key in keys], dtype=np.intp)

    @cached_property
    def distinct(self) -> Indices:
        """One row of each group, in the groups' order."""
        return np.unique(self.groups, return_index=True)[1]

    @cached_property
    def folds(self) -> Indices:
        """Each label's texts are dealt round the folds. The labels' own texts are in none."""
        labels = self.truth[self.distinct].reshape(len(self.distinct), -1)
        folds = np.empty(len(labels), dtype=np.intp)
        count = 10 if len(labels) <= _FEW_ROWS else 5
        folds[np.lexsort(labels.T)] = np.arange(len(labels)) % count
        return np.concatenate([folds[self.groups], np.full(len(self.owners), -1)])

    def out_of_fold(
        self, name: str, learn: Callable[[Vectors, Indices], Head]
    ) -> tuple[Head, Floats]:
        """A head on all of a signal's rows, and each example's scores by one that never saw it."""
        table = self.measures[name]
        known = ~np.isnan(table[:, 0])
        head = learn(table[known], self.truth[known])
        scores = np.full((self.count, len(head.scores(table[-1]))), np.nan)
        for fold in np.unique(self.folds[known])[1:]:
            inside, outside = known & (self.folds == fold), known & (self.folds != fold)
            found = learn(table[outside], self.truth[outside]).scores(table[inside])
            scores[inside[: self.count]] = found
        return head, scores

    def nearness(self, name: str, labels: int, floor: float) -> tuple[Head, Floats]:
        """How near a signal's measure is to each label, and that of each example out of fold."""
        real = self.owners < labels
        own = self.measures[name][self.count :][real]

        def learn(measures: Vectors, truth: Indices) -> Head:
            members = truth if truth.ndim == 2 else truth[:, None] == np.arange(labels)
            return Head.nearness(members.T @ unit(measures), own, self.owners[real], floor)

        return self.out_of_fold(name, learn)
