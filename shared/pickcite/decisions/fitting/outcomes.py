"""Predictions beside the truth, and how well their confidence matches."""

import numpy as np
from pydantic import BaseModel


class Outcome(BaseModel):
    """One example that the classifier was not trained on."""

    label: str
    predicted: str
    confidence: float
    weight: float = 1.0
    """How many examples it stands for, where only a sample could be read."""

    @property
    def right(self) -> bool:
        return self.label == self.predicted


def calibration_error(outcomes: list[Outcome]) -> float:
    return sum(share * abs(stated - true) for stated, true, share in reliability(outcomes))


def reliability(outcomes: list[Outcome], bins: int = 10) -> list[tuple[float, float, float]]:
    """For each equal-width bin of confidence: mean confidence, accuracy and share of the rows."""
    if not outcomes:
        return []
    confidence, right, weight = np.array([(o.confidence, o.right, o.weight) for o in outcomes]).T
    index = np.minimum((confidence * bins).astype(int), bins - 1)
    return [
        (
            float(np.average(confidence[rows], weights=weight[rows])),
            float(np.average(right[rows], weights=weight[rows])),
            float(weight[rows].sum() / weight.sum()),
        )
        for rows in (index == number for number in np.unique(index))
    ]
