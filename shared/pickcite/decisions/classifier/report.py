"""What a fit compared and measured."""

from collections import Counter
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np
from pydantic import BaseModel

from pickcite.decisions.classifier.labels import NO_MATCH
from pickcite.decisions.results import Mistake, excerpt
from pickcite.errors import InputError, missing_extra

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN = 5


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


class Comparison(BaseModel):
    """One set of signals, cross-validated on the same examples as the others."""

    name: str
    examples: int
    accuracy: float
    log_loss: float


class FitReport(BaseModel):
    """What a fit compared and measured. Print it."""

    examples: int
    reads: int = 0
    """How many prompts the model read. Those kept from an earlier fit do not count."""
    compared: list[Comparison] = []
    chosen: str = ""
    notes: list[str] = []
    held_out: bool = False
    """Whether the outcomes are from held-out examples. Otherwise they are cross-validated."""
    outcomes: list[Outcome] = []
    threshold: float | None
    mislabelled: list[Mistake] = []
    """The examples that the others speak against, the surest first."""
    worth_labelling: list[str] = []
    """The unlabelled inputs that would teach it most."""

    @property
    def accuracy(self) -> float:
        return self._mean([outcome.right for outcome in self.outcomes])

    @property
    def coverage(self) -> float:
        """The share of inputs that are answered."""
        threshold = np.inf if self.threshold is None else self.threshold
        return self._mean(
            [o.confidence >= threshold and o.predicted != NO_MATCH.name for o in self.outcomes]
        )

    @property
    def calibration_error(self) -> float:
        return calibration_error(self.outcomes)

    def confusions(self, most: int = 5) -> list[tuple[str, str, int]]:
        """The commonest mistakes: the label, what was predicted, and how often."""
        counts = Counter((o.label, o.predicted) for o in self.outcomes if not o.right)
        return [(label, predicted, count) for (label, predicted), count in counts.most_common(most)]

    def plot(self) -> "Figure":
        """Reliability and risk-coverage plots, as a matplotlib figure."""
        if find_spec("matplotlib") is None:
            raise missing_extra("plot", "Plotting")
        if not self.outcomes:
            raise InputError("There is nothing to plot before a fit on labelled examples.")
        from pickcite.decisions.classifier.plot import plot

        answered = sorted(self.outcomes, key=lambda outcome: -outcome.confidence)
        ranked = [(outcome.weight, outcome.right) for outcome in answered]
        coverage = self.coverage if self.threshold else None
        return plot(reliability(self.outcomes), self.calibration_error, ranked, coverage)

    def __str__(self) -> str:
        lines = self._measures() if self.outcomes else ["Fitted without examples."]
        if self.mislabelled:
            lines.append(f"Probably mislabelled ({len(self.mislabelled)}):")
            lines += [
                f"    {excerpt(one.text)} is {one.label}, but looks like {one.predicted}"
                for one in self.mislabelled[:_SHOWN]
            ]
        if self.worth_labelling:
            lines.append(f"Worth labelling next ({len(self.worth_labelling)}):")
            lines += [f"    {excerpt(text)}" for text in self.worth_labelling[:_SHOWN]]
        return "\n".join(lines + self.notes)

    def _measures(self) -> list[str]:
        method = "held-out" if self.held_out else "cross-validated"
        lines = [f"Fitted on {self.examples} examples with {self.reads} model reads. Compared:"]
        lines += [
            f"  {'*' if c.name == self.chosen else ' '} {c.name:<41} accuracy {c.accuracy:6.1%}"
            f"  log loss {c.log_loss:.3f}  on {c.examples} examples"
            for c in self.compared
        ]
        lines.append(
            f"On {len(self.outcomes)} {method} examples: accuracy {self.accuracy:.1%}, "
            f"calibration error {self.calibration_error:.3f}, coverage {self.coverage:.1%}."
        )
        if confusions := self.confusions():
            lines.append("Worst confusions:")
            lines += [f"    {label} taken for {other}: {n}" for label, other, n in confusions]
        return lines

    def _mean(self, values: list[bool]) -> float:
        if not values:
            return float("nan")
        return float(np.average(values, weights=[outcome.weight for outcome in self.outcomes]))


def yes_or_no(name: str, applies: bool, probability: float, weight: float = 1.0) -> Outcome:
    """The outcome for one of several labels."""
    sides, said = (f"not {name}", name), bool(probability >= 0.5)
    confidence = probability if said else 1 - probability
    return Outcome(
        label=sides[bool(applies)], predicted=sides[said], confidence=confidence, weight=weight
    )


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
