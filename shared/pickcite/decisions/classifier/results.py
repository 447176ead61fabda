"""From how an input was scored to what the caller gets."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from pickcite.decisions.classifier.examples import identity
from pickcite.decisions.classifier.labels import NO_MATCH, name_of
from pickcite.decisions.classifier.report import Outcome, calibration_error, yes_or_no
from pickcite.decisions.classifier.scoring import Scored, Scorer
from pickcite.decisions.classifier.task import Task
from pickcite.decisions.results import (
    Classification,
    Evaluation,
    Explanation,
    Mistake,
    MultiLabelClassification,
    Neighbour,
)

_NEAREST = 3


def result_of(task: Task, scored: Scored) -> Classification | MultiLabelClassification:
    names, values = [option.name for option in task.labels.options], task.labels.values
    shares = scored.judgement.probabilities[: len(names)]
    shares = shares if task.several else shares / shares.sum()
    found = dict(zip(names, shares.tolist(), strict=True))
    ranked = sorted(names, key=lambda name: (-found[name], name))
    probabilities = {value: found[name] for name, value in values.items()}
    if task.several:
        applying = [values[name] for name in ranked if found[name] >= task.settings.threshold]
        return MultiLabelClassification(applying, probabilities)
    plausible = {names[label] for label in scored.plausible} | set(ranked[: scored.matched])
    result = Classification(
        label=values[ranked[0]],
        probabilities=probabilities,
        confidence=scored.confidence,
        candidates=[values[name] for name in ranked if name in plausible],
        used_model=scored.used_model,
    )
    if not scored.matched:
        return replace(result, label=None, reason="no_match")
    if not scored.certified or scored.confidence < task.settings.threshold:
        return replace(result, label=None, reason="unsure")
    return result


def evaluation(scorer: Scorer, scores: Sequence[Scored], truth: Sequence[list[str]]) -> Evaluation:
    outcomes, misjudged, answered = [], [], 0
    for scored, names in zip(scores, truth, strict=True):
        result, label = result_of(scorer.task, scored), ", ".join(sorted(names)) or NO_MATCH.name
        found = {name_of(value): p for value, p in result.probabilities.items()}
        if isinstance(result, MultiLabelClassification):
            outcomes += [yes_or_no(name, name in names, p) for name, p in found.items()]
            answer = ", ".join(sorted(map(name_of, result.labels))) or NO_MATCH.name
            confidence = scored.judgement.certainty
        else:
            top, confidence = max(found, key=found.__getitem__), result.confidence
            outcomes.append(Outcome(label=label, predicted=top, confidence=confidence))
            if result.reason == "unsure":
                continue
            answer = NO_MATCH.name if result.reason else name_of(result.label)
        answered += 1
        if answer != label:
            misjudged.append(Mistake(scored.input.text, label, answer, confidence))
    known = set(map(identity, scorer.fitted.examples.texts if scorer.fitted.examples else ()))
    learnt_from = sum(identity(scored.input.text) in known for scored in scores)
    misjudged.sort(key=lambda one: -one.confidence)
    return Evaluation(len(scores), answered, calibration_error(outcomes), misjudged, learnt_from)


def explanation(scorer: Scorer, scored: Scored) -> Explanation:
    task, judgement, count = scorer.task, scored.judgement, scored.judgement.labels
    labels = [task.labels.values[option.name] for option in task.labels.options]
    link = expit if task.several else softmax
    inside = expit(-judgement.outside) * judgement.probabilities[:count].sum()
    is_estimated = judgement.outside > -np.inf or len(judgement.probabilities) > count
    return Explanation(
        result=result_of(task, scored),
        signals={
            name: dict(zip(labels, link(scores[:count]).tolist(), strict=True))
            for name, scores in judgement.signals.items()
        },
        weights=dict(judgement.weights),
        no_match=max(0.0, float(1 - inside)) if is_estimated else None,
        nearest=_nearest(scorer, scored),
        text=scored.input.text,
        ruled_out=[labels[label] for label in judgement.ruled_out],
        answer=scored.input.answer,
        usage=scored.input.usage,
    )


def _nearest(scorer: Scorer, scored: Scored) -> list[Neighbour]:
    examples, found = scorer.fitted.examples, dict[bytes, Neighbour]()
    if not examples or not examples.texts or scored.input.vector is None:
        return []
    likeness = scorer.example_vectors @ scored.input.vector
    for row in np.argsort(-likeness, kind="stable"):
        text = examples.texts[row]
        label = given_label(scorer.task, examples.labels[row])
        found.setdefault(identity(text), Neighbour(text, label, float(likeness[row])))
        if len(found) == _NEAREST:
            break
    return list(found.values())


def given_label(task: Task, names: list[str]) -> Any:
    """An example's label or labels, as the caller would give them."""
    values = [task.labels.values.get(name) for name in names]
    return values if task.several else values[0]
