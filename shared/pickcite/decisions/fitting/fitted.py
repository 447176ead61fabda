"""What a fit leaves behind, and how it scores an input."""

from dataclasses import dataclass

import numpy as np

from pickcite.decisions.fitting.examples import Examples, ModelSignal
from pickcite.decisions.fitting.head import Head, Vectors
from pickcite.decisions.fitting.pooling import Floats, pool
from pickcite.decisions.questions import Question
from pickcite.decisions.reader import Reader
from pickcite.engines.loading import EngineSource


@dataclass(frozen=True)
class Fitted:
    question: Question
    examples: Examples
    head: Head
    head_weight: float
    """The head's inverse temperature, where it answers alone."""
    strategy: str | None = None
    """How the model is read, or None where it adds nothing."""
    pooled_weights: tuple[float, float] = (1.0, 0.0)
    """Of the head and the model, where both speak."""
    sure_above: float = 1.0
    """The model is skipped where the head's confidence is above this."""
    threshold: float | None = 0.0
    """The confidence that an answer needs, or None where none could be certified."""
    candidate_floor: float = 0.0

    def head_alone(self, head: Floats) -> Floats:
        return pool(head[..., None], np.array([self.head_weight]))

    def is_unsure(self, head: Floats) -> np.ndarray[tuple[int, ...], np.dtype[np.bool_]]:
        return np.asarray(np.exp(self.head_alone(head).max(axis=-1)) <= self.sure_above)

    async def score(self, source: EngineSource, text: str, vector: Vectors) -> tuple[Floats, bool]:
        """Calibrated probabilities in the question's order, and whether the model was read."""
        head = self.head.log_probabilities(vector)
        if self.strategy is None or not self.is_unsure(head):
            return np.exp(self.head_alone(head)), False
        signal = ModelSignal(Reader(await source.aget()), self.question, self.strategy)
        model = await signal.read(text, vector, head, self.examples)
        return np.exp(pool(np.stack([head, model], axis=-1), np.array(self.pooled_weights))), True
