"""What a classifier says about one input."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Classification:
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
    """False where a fitted classifier answered without reading the language model."""


@dataclass(frozen=True)
class MultiLabelClassification:
    labels: list[Any]
    """Every label that applies, likeliest first."""
    probabilities: dict[Any, float]
    """That each label applies, independently of the others."""
