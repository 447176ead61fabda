"""Labelled examples, and the model's signal: a read of all labels, or of a shortlist."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pickcite.decisions.fitting.head import Vectors
from pickcite.decisions.fitting.pooling import Floats, Indices
from pickcite.decisions.questions import Option, Question
from pickcite.decisions.reader import Reader

NEAREST = "nearest_examples"
"""The strategy that shows the head's likeliest labels, each with its nearest examples."""

_SHORTLIST = 4
_EXAMPLES_PER_LABEL = 3
_EXAMPLE_CHARACTERS = 400
# So that one confident miss cannot outweigh everything else that is known about an input.
_LOWEST = -12.0


@dataclass(frozen=True)
class Examples:
    texts: list[str]
    truth: Indices
    vectors: Vectors

    def __len__(self) -> int:
        return len(self.texts)

    def select(self, rows: Indices | NDArray[np.bool_]) -> Self:
        texts = [self.texts[row] for row in np.arange(len(self))[rows]]
        return replace(self, texts=texts, truth=self.truth[rows], vectors=self.vectors[rows])

    def nearest(self, label: int, vector: Vectors) -> list[str]:
        rows = np.flatnonzero(self.truth == label)
        order = np.argsort(-(self.vectors[rows] @ vector), kind="stable")
        return [self.texts[row] for row in rows[order[:_EXAMPLES_PER_LABEL]]]


@dataclass(frozen=True)
class ModelSignal:
    reader: Reader
    question: Question
    strategy: str

    async def read(self, text: str, vector: Vectors, head: Floats, examples: Examples) -> Floats:
        """A log-probability for each label. One off the shortlist gets the lowest on it."""
        question, strategy = self.question, self.strategy
        if strategy == NEAREST:
            likeliest = np.argsort(-head, kind="stable")[:_SHORTLIST]
            options = [_shown(question.options[i], examples.nearest(i, vector)) for i in likeliest]
            question, strategy = replace(question, options=tuple(options)), "names_raw"
        reader = replace(self.reader, strategy=strategy)
        [answer] = await reader.ask(text, [question], state_first=False)
        found = answer.probabilities
        lowest = min(found.values())
        values = [found.get(option.name, lowest) for option in self.question.options]
        return np.asarray(np.log(np.maximum(values, np.exp(_LOWEST))))


def _shown(option: Option, texts: list[str]) -> Option:
    quoted = ", ".join(f'"{" ".join(text[:_EXAMPLE_CHARACTERS].split())}"' for text in texts)
    parts = [option.description, f"e.g. {quoted}" if texts else None]
    return replace(option, description=" ".join(filter(None, parts)) or None)
