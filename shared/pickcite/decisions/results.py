"""What a classifier says about one input, about a test set and about a batch.

Checkpoints name `Classification` by this module, so it stays here.
"""

from dataclasses import dataclass
from typing import Any, Literal

from pickcite.decisions.reads.questions import Answer
from pickcite.engines import Usage

UNFAMILIAR = 0.1
"""An input is unfamiliar if fewer than this share of the examples are as far from every label."""

_EXCERPT = 80
_SHOWN = 20
_GROUPS, _MEMBERS = 5, 3


@dataclass(frozen=True)
class Classification:
    """One input's label, or the reason why it has none."""

    label: Any
    """One of the labels as they were given, or None when the classifier abstains."""
    probabilities: dict[Any, float]
    """Of each label, given that one of them applies. They sum to 1."""
    confidence: float
    """The estimate that the likeliest label is right."""
    candidates: list[Any]
    """The plausible labels, likeliest first. After a fit, a conformal set."""
    reason: Literal["unsure", "no_match"] | None = None
    """Why `label` is None."""
    used_model: bool = True
    """False where the classifier answered without reading the language model."""


@dataclass(frozen=True)
class MultiLabelClassification:
    """Every label that applies to one input."""

    labels: list[Any]
    """Likeliest first."""
    probabilities: dict[Any, float]
    """That each label applies, independently of the others."""


@dataclass(frozen=True)
class Mistake:
    """A text whose given label and predicted label differ. Both are by name."""

    text: str
    label: str
    predicted: str
    confidence: float


@dataclass(frozen=True)
class Evaluation:
    """How a classifier did on labelled texts. Print it.

    That no label fits is an answer, which can be right or wrong. Being unsure is none. With
    several labels an input, an answer is right if it has just the right ones.
    """

    rows: int
    answered: int
    calibration_error: float
    """The mean gap between the confidence and how often the likeliest label is right."""
    misjudged: list[Mistake]
    """The wrong answers, the surest first."""
    learnt_from: int
    """How many of the texts are among the classifier's examples, which flatters it."""

    @property
    def coverage(self) -> float:
        """The share of the rows that are answered."""
        return self.answered / self.rows

    @property
    def accuracy(self) -> float:
        """The share of the answers that are right."""
        return 1 - len(self.misjudged) / self.answered if self.answered else float("nan")

    def __str__(self) -> str:
        lines = [f"Answered: {self.coverage:.1%} ({self.answered:,} of {self.rows:,} rows)"]
        if self.answered:
            lines.append(f"Accuracy: {self.accuracy:.1%} of the answers")
        lines.append(f"Calibration error: {self.calibration_error:.3f}")
        if self.learnt_from:
            lines.append(f"It learnt from {self.learnt_from:,} of these texts, which flatters it.")
        lines += [f"Misjudged ({len(self.misjudged):,}):"] * bool(self.misjudged)
        lines += [
            f"    {excerpt(one.text)}: {one.label} taken for {one.predicted} ({one.confidence:.2f})"
            for one in self.misjudged[:_SHOWN]
        ]
        return "\n".join(lines)


@dataclass(frozen=True)
class Neighbour:
    """An example near the input. The label is None for one that fits none."""

    text: str
    label: Any
    similarity: float


@dataclass(frozen=True)
class Explanation:
    """Why an input got its result. Print it."""

    result: Any
    """What `classify` gives."""
    signals: dict[str, dict[Any, float]]
    """What each signal that was used says alone: a probability for each label."""
    weights: dict[str, float]
    no_match: float | None
    """The probability that no label fits, where the classifier estimates it."""
    nearest: list[Neighbour]
    text: str
    """What the signals saw: of a conversation, the turns about its current subject."""
    ruled_out: list[Any]
    """The labels that the input names only to turn them down."""
    answer: Answer | None
    """The model's read of the labels' names, if there was one."""
    usage: Usage

    def __str__(self) -> str:
        if isinstance(result := self.result, MultiLabelClassification):
            lines = [", ".join(map(str, result.labels)) or "no label"]
        else:
            outcome = result.reason or result.label
            lines = [f"{outcome}, with confidence {result.confidence:.2f}"]
        lines += [f"  ruled out: {label}" for label in self.ruled_out]
        for name, found in self.signals.items():
            likeliest = sorted(found, key=found.__getitem__, reverse=True)[:3]
            said = ", ".join(f"{label} {found[label]:.2f}" for label in likeliest)
            lines.append(f"  {name} (weight {self.weights[name]:.2f}): {said}")
        if self.no_match is not None:
            lines.append(f"  that no label fits: {self.no_match:.2f}")
        lines += ["  nearest examples:"] * bool(self.nearest)
        lines += [f"    {n.similarity:.2f} {n.label}: {excerpt(n.text)}" for n in self.nearest]
        return "\n".join(lines)


@dataclass(frozen=True)
class DriftGroup:
    """Unfamiliar inputs that are alike, the most typical first."""

    texts: list[str]
    nearest: Any
    """The label that they are least far from."""


@dataclass(frozen=True)
class Drift:
    """Whether a batch of inputs is like a classifier's examples. Print it."""

    alarm: bool
    """If so, the confidence and any error promise cannot be trusted on such inputs."""
    p_value: float
    """About the chance that inputs drawn like the examples would look as new."""
    inputs: int
    """How many were looked at."""
    groups: list[DriftGroup]
    """The unfamiliar inputs, the largest group first. Also without drift, a tenth are."""

    @property
    def unfamiliar(self) -> list[str]:
        return [text for group in self.groups for text in group.texts]

    def __str__(self) -> str:
        counted = (
            f"{len(self.unfamiliar):,} of {self.inputs:,} are unfamiliar, where about "
            f"{UNFAMILIAR * self.inputs:,.0f} would be usual"
        )
        if not self.alarm:
            return f"No drift was found in these inputs: {counted} (p = {self.p_value:.2g})."
        lines = [
            f"These inputs are not like the examples: {counted} (p = {self.p_value:.2g}).",
            "The confidence and any error promise may not hold. Label some of these, and update:",
        ]
        for group in self.groups[:_GROUPS]:
            lines.append(f"  {len(group.texts):,} nearest to {group.nearest}:")
            lines += [f"    {excerpt(text)}" for text in group.texts[:_MEMBERS]]
        return "\n".join(lines)


def excerpt(text: str) -> str:
    line = " ".join(text[: 4 * _EXCERPT].split())
    return f'"{line[:_EXCERPT]}{"…" * (len(line) > _EXCERPT)}"'
