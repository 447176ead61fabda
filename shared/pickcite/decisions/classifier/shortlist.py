"""A signal that only files of version 1 have: the likeliest labels, read with near examples."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from pickcite.decisions.classifier.examples import Examples
from pickcite.decisions.classifier.heads import Head
from pickcite.decisions.classifier.signals import NAMES, Input, NamesSignal, Signal
from pickcite.decisions.classifier.task import Task
from pickcite.decisions.reads.questions import Option, Question
from pickcite.text.embeddings import Vectors

NEAREST = "nearest_examples"

_LABELS, _EXAMPLES, _CHARACTERS = 4, 3, 400


@dataclass(frozen=True)
class Shortlist(Signal):
    task: Task
    head: Head
    examples: Examples
    vectors: Vectors
    offers_none: bool
    name, cost = NAMES, 1

    async def measure(self, input: Input) -> ArrayLike:
        """A label off the shortlist gets the lowest log-probability on it."""
        assert input.vector is not None
        options = self.task.options(self.offers_none)
        likeliest = np.argsort(-self.head.scores(input.vector), kind="stable")[:_LABELS]
        shown = tuple(self._shown(options[label], input.vector) for label in likeliest)
        question = Question("choice", self.task.settings.instructions, shown)
        found = await NamesSignal(self.task.source, question, "names_raw", False).measure(input)
        logs = np.full(len(options), np.min(found))
        logs[likeliest] = found
        return logs

    def _shown(self, option: Option, vector: Vectors) -> Option:
        rows = np.flatnonzero([names == [option.name] for names in self.examples.labels])
        nearest = rows[np.argsort(-(self.vectors[rows] @ vector), kind="stable")[:_EXAMPLES]]
        texts = [" ".join(self.examples.texts[row][:_CHARACTERS].split()) for row in nearest]
        quoted = ", ".join(f'"{text}"' for text in texts)
        parts = [option.description, f"e.g. {quoted}" if texts else None]
        return replace(option, description=" ".join(filter(None, parts)) or None)
