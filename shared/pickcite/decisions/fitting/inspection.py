"""What a classifier's results come to on a test set, and what lies behind one of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from pickcite.decisions.fitting.examples import Examples, identity
from pickcite.decisions.fitting.outcomes import Outcome, calibration_error
from pickcite.decisions.fitting.pool import Judgement
from pickcite.decisions.labels import name_of
from pickcite.decisions.no_match import NO_MATCH
from pickcite.decisions.results import Classification, Evaluation, Explanation, Mistake, Neighbour
from pickcite.errors import PickciteError
from pickcite.text.embeddings import Vectors

_NEAREST = 3


def evaluation(
    rows: Sequence[tuple[str, str]],
    results: Sequence[Classification | PickciteError],
    examples: Sequence[tuple[str, str]],
) -> Evaluation:
    outcomes, misjudged, answered = [], [], 0
    for number, ((text, label), result) in enumerate(zip(rows, results, strict=True), 1):
        if isinstance(result, PickciteError):
            raise type(result)(f"Text {number}: {result}") from result
        top = name_of(max(result.probabilities, key=result.probabilities.__getitem__))
        outcomes.append(Outcome(label=label, predicted=top, confidence=result.confidence))
        if result.reason != "unsure":
            answered += 1
            if (answer := NO_MATCH.name if result.reason else name_of(result.label)) != label:
                misjudged.append(Mistake(text, label, answer, result.confidence))
    known = {identity(text) for text, _ in examples}
    misjudged.sort(key=lambda one: -one.confidence)
    learnt_from = sum(identity(text) in known for text, _ in rows)
    return Evaluation(len(rows), answered, calibration_error(outcomes), misjudged, learnt_from)


def explanation(
    result: Classification,
    judgement: Judgement,
    vector: Vectors | None,
    examples: Examples | None,
    labels: list[Any],
) -> Explanation:
    signals = {
        name: dict(zip(labels, softmax(scores[: len(labels)]).tolist(), strict=True))
        for name, scores in judgement.signals.items()
    }
    inside = expit(-judgement.outside) * judgement.probabilities[: len(labels)].sum()
    is_estimated = judgement.outside > -np.inf or len(judgement.probabilities) > len(labels)
    nearest = []
    if examples and vector is not None:
        rows = examples.distinct
        likeness, values = (examples.vectors @ vector)[rows], [*labels, None]
        nearest = [
            Neighbour(
                examples.texts[rows[at]], values[examples.truth[rows[at]]], float(likeness[at])
            )
            for at in np.argsort(-likeness, kind="stable")[:_NEAREST]
        ]
    no_match = max(0.0, float(1 - inside)) if is_estimated else None
    return Explanation(result, signals, dict(judgement.weights), no_match, nearest)
