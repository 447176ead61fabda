"""What nearness to a label's words is worth: alone, beside the model, and beside examples."""

from itertools import product
from pathlib import Path
from statistics import mean

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from benchmarks.fits import sets
from benchmarks.harness import Bench, Row
from pickcite.concurrency import gather
from pickcite.decisions import Input, Question
from pickcite.decisions.classifier.heads import Floats, Head, Indices
from pickcite.decisions.classifier.pool import bounded, fit_weights
from pickcite.decisions.classifier.shipped import ClassifierFits, shipped
from pickcite.decisions.classifier.signals import (
    EMBEDDINGS,
    NAMES,
    SIMILARITY,
    NamesSignal,
    measured,
)
from pickcite.decisions.classifier.task import INSTRUCTIONS
from pickcite.decisions.classifier.untrained import nearness
from pickcite.engines.loading import EngineSource

READ = {"clinc_domains": 200, "banking77": 160, "snips": 70}
"""Of how many rows the model is read."""


async def weights(bench: Bench) -> dict[str, object]:
    alone, both, beside, outside = [], [], [], []
    for name, count in READ.items():
        labels, rows = sets.described(bench.data, name), sets.calibration(bench.data, name)
        near, truth = _near(labels, rows), _truth(labels, rows)
        names = NamesSignal(
            EngineSource(bench.engine), Question.choice(INSTRUCTIONS, labels), "names", False
        )
        logs = await gather(measured(names, Input(r["text"], [*labels])) for r in rows[:count])
        alone.append((near[..., None], truth))
        both.append((np.stack([near[:count], bounded(np.array(logs))], axis=-1), truth[:count]))
        unrelated = sets.calibration(bench.data, "clinc150", in_scope=False)
        outside += _near(labels, unrelated).max(axis=1).tolist()
    [sharpness], (near_weight, names_weight) = _likeliest(alone), _likeliest(both)
    for name in READ:
        labels = sets.described(bench.data, name)
        examples, _ = sets.split(sets.calibration(bench.data, name), [*labels], 10)
        _, learnt = sets.rows_of(labels, examples).out_of_fold(EMBEDDINGS, Head.regression)
        scores = np.stack([learnt, sharpness * _near(labels, examples)], axis=-1)
        beside.append(fit_weights(scores, _truth(labels, examples))[1])
    return {
        "sharpness": sharpness,
        "names_weight": _likeliest([(scores[..., 1:], truth) for scores, truth in both])[0],
        "pooled": {SIMILARITY: near_weight / sharpness, NAMES: names_weight},
        "similarity_weight": mean(beside),
        "unrelated": float(np.median(outside)),
    }


def pull(data: Path) -> dict[str, object]:
    """Half of a set's rows are the unlabelled inputs, and the others are classified."""

    def accuracy(setting: dict[str, object]) -> float:
        found, fits = [], shipped().model_copy(update=setting)
        for name in (*READ, "clinc150"):
            labels, rows = sets.described(data, name), sets.calibration(data, name)
            for given, asked in ((rows[::2], rows[1::2]), (rows[1::2], rows[::2])):
                top = _near(labels, asked, given, fits).argmax(axis=1)
                found.append(float(np.mean(top == _truth(labels, asked))))
        return mean(found)

    grid = product((1.0, 3.0, 10.0, 30.0), (1, 2, 3, 5))
    return max(({"pull": pull, "rounds": rounds} for pull, rounds in grid), key=accuracy)


def _near(
    labels: dict[str, str | None],
    rows: list[Row],
    unlabelled: list[Row] | None = None,
    fits: ClassifierFits | None = None,
) -> Floats:
    own, others = sets.rows_of(labels), sets.embedded([row["text"] for row in unlabelled or ()])
    head = nearness(own.measures[EMBEDDINGS], own.owners, sets.floor(), others, fits)
    return head.scores(sets.embedded([row["text"] for row in rows]))


def _truth(labels: dict[str, str | None], rows: list[Row]) -> Indices:
    return np.array([[*labels].index(row["label"]) for row in rows])


def _likeliest(cases: list[tuple[Floats, Indices]]) -> list[float]:
    """The weights with the least log loss, where every set counts alike."""

    def loss(weights: Floats) -> float:
        logs = ((log_softmax(scores @ weights, axis=1), truth) for scores, truth in cases)
        return -sum(float(one[np.arange(len(truth)), truth].mean()) for one, truth in logs)

    return list(minimize(loss, np.ones(cases[0][0].shape[-1])).x.tolist())
