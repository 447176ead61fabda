"""How near an input is to a label, on a scale that is the same for every embedding model."""

import numpy as np
from scipy.special import softmax
from sklearn.preprocessing import normalize

from pickcite.decisions.fitting.head import Head
from pickcite.text.embeddings import Vectors

UNRELATED = (
    "The glacier retreated last century.",
    "How do I tune a violin?",
    "Add two eggs and stir well",
    "Who won the cup final?",
    "My keyboard stopped working.",
    "Tell me about Roman coins",
)
"""Their likeness to each other is the scale's 0, and a text's to itself is its 1."""

SHARPNESS = 20.0
"""Log-odds for each unit of that scale."""

# For "none of these", where examples make that a label.
_NO_LABEL = 0.2
_ROUNDS = 3
# The unlabelled inputs near a label count as at most this many of its own text.
_PULL = 3


def floor_of(unrelated: Vectors) -> float:
    unit = normalize(unrelated)
    return float((unit @ unit.T)[np.triu_indices(len(unit), 1)].mean())


def similarity_head(labels: Vectors, floor: float, unlabelled: Vectors, with_none: bool) -> Head:
    """Each label's text, drawn towards the unlabelled inputs that are near it."""
    scale, centres = SHARPNESS / max(1 - floor, 1e-3), labels
    for _ in range(_ROUNDS if len(unlabelled) else 0):
        shares = softmax(2 * scale * unlabelled @ centres.T, axis=1)
        pull = shares.T @ unlabelled / np.maximum(1, shares.sum(axis=0)[:, None] / _PULL)
        centres = normalize(labels + pull)
    weights = np.column_stack([scale * centres, np.full(len(labels), -scale * floor)])
    none = np.append(np.zeros(labels.shape[1]), SHARPNESS * _NO_LABEL)
    return Head((np.vstack([weights, none]) if with_none else weights).astype(np.float32))
