"""The gate's weights: a regression on good and unrelated inputs, over routers of many sizes."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from benchmarks.fits import sets
from benchmarks.harness import Bench, Row
from pickcite.concurrency import gather
from pickcite.decisions import Input, Question, Reader
from pickcite.decisions.classifier import gate
from pickcite.decisions.classifier.gate import CONSTANT, FITS, GOOD_LOST, LABELS, UNRELATED, Line
from pickcite.decisions.classifier.heads import Floats
from pickcite.decisions.classifier.labels import NO_MATCH, Labels
from pickcite.decisions.classifier.pool import bounded
from pickcite.decisions.classifier.shipped import shipped
from pickcite.decisions.classifier.signals import (
    EMBEDDINGS,
    NAMES,
    NGRAMS,
    SIMILARITY,
    TOKENS,
    NamesSignal,
    Tokens,
    measured,
    ngrams,
)
from pickcite.decisions.classifier.task import INSTRUCTIONS, Form
from pickcite.decisions.classifier.untrained import nearness
from pickcite.engines.loading import EngineSource
from pickcite.text.embeddings import Vectors

ROUTERS = {
    "clinc_domains": (10, (1, 2, 3, 3, 3, 4, 6, 10)),
    "clinc150": (5, (4, 12, 30)),
    "banking77": (6, (6, 15)),
}
"""For each set, the examples of a label, and the routers' numbers of labels."""
INPUTS = 24
"""The most good inputs of a router, and its unrelated ones."""
_READ = [[NAMES], [NAMES, FITS], [EMBEDDINGS], [EMBEDDINGS, NAMES], [EMBEDDINGS, NAMES, FITS]]
KINDS = [
    *((False, told) for told in _READ),
    *((True, told) for told in (*_READ, [NGRAMS])),
    *((True, [*told, TOKENS]) for told in _READ if NAMES in told),
]
"""Whether there are examples, and what the gate is told."""
_CHANGES_MISSED = 0.05


@dataclass(frozen=True)
class Case:
    is_good: bool
    findings: dict[bool, dict[str, float]]
    """With examples and without."""


def routers(data: Path) -> Iterator[tuple[dict[str, str | None], list[Row], list[Row], list[Row]]]:
    """Labels, examples, good inputs and unrelated ones, half of which are of other domains."""
    chance, domains = random.Random(0), sets.calibration(data, "clinc_domains")
    outside = sets.calibration(data, "clinc150", in_scope=False)
    for name, (each, sizes) in ROUTERS.items():
        labels, rows = sets.described(data, name), sets.calibration(data, name)
        for size in sizes:
            names = sorted(chance.sample([*labels], size))
            examples, good = sets.split(sets.split(rows, names, each + 10)[0], names, each)
            others = [row for row in rows if row["label"] not in names]
            if name == "banking77":  # Its intents are too close to be unrelated.
                others = [row for row in domains if row["label"] not in ("banking", "credit_cards")]
            unrelated = chance.sample(others, min(len(others), INPUTS // 2))
            unrelated += chance.sample(outside, INPUTS - len(unrelated))
            yield {one: labels[one] for one in names}, examples, good[:INPUTS], unrelated


async def cases(bench: Bench) -> list[Case]:
    source, found = EngineSource(bench.engine), []
    tokens = Tokens(source, INSTRUCTIONS, Form().tokens, state_first=False)

    async def spaces(texts: Sequence[str]) -> dict[str, Vectors]:
        read = np.array(await gather(measured(tokens, Input(text)) for text in texts))
        return {EMBEDDINGS: sets.embedded(texts), NGRAMS: ngrams(texts), TOKENS: read}

    floors = {name: gate.floor_of(rows) for name, rows in (await spaces(UNRELATED)).items()}
    for labels, examples, good, unrelated in routers(bench.data):
        texts, options = [row["text"] for row in good + unrelated], Labels(labels).options
        rows, own, seen = sets.rows_of(labels, examples), sets.rows_of(labels), await spaces(texts)
        rows = replace(rows, measures=await spaces(rows.texts))
        near = {n: rows.nearness(n, len(labels), floors[n])[0].scores(seen[n]) for n in seen}
        head = nearness(own.measures[EMBEDDINGS], own.owners, sets.floor(), seen[EMBEDDINGS][:0])
        bare = head.scores(seen[EMBEDDINGS])
        names = NamesSignal(
            source, Question("choice", INSTRUCTIONS, (*options, NO_MATCH)), "names", False
        )
        logs = np.array(await gather(measured(names, Input(text, [*labels])) for text in texts))
        pooled = shipped().pooled[SIMILARITY] * shipped().sharpness * bare
        tops = (pooled + shipped().pooled[NAMES] * bounded(logs[:, :-1])).argmax(axis=1)
        fits = await gather(
            gate.fits(Reader(bench.engine), text, options[top])
            for text, top in zip(texts, tops, strict=True)
        )
        for at, (odds, _) in enumerate(fits):
            said = {NAMES: gate.none_odds(logs[at]), FITS: odds, LABELS: math.log(len(labels))}
            learnt = {name: float(scores[at].max()) for name, scores in near.items()}
            told = {True: said | learnt, False: said | {EMBEDDINGS: float(bare[at].max())}}
            found.append(Case(at < len(good), told))
    return found


def weights(by_model: Sequence[list[Case]]) -> dict[str, object]:
    every = [case for some in by_model for case in some]
    is_good = np.array([case.is_good for case in every])

    def table(learnt: bool, told: list[str], least: float) -> Floats:
        rows = (case.findings[learnt] for case in every)
        floored = (one | {NAMES: max(least, one[NAMES])} for one in rows)
        return np.array([[one[name] for name in (*told, LABELS)] for one in floored])

    def fitted(learnt: bool, told: list[str], least: float) -> tuple[Line, Floats, float]:
        """The weights, each case's log-odds, and the loss."""
        findings = table(learnt, told, least)
        model = LogisticRegression(C=100, max_iter=2000).fit(findings, ~is_good)
        odds = model.decision_function(findings)
        shift = np.quantile(odds[is_good], 1 - GOOD_LOST)
        line = dict(zip((*told, LABELS), model.coef_[0].tolist(), strict=True))
        loss = log_loss(~is_good, model.predict_proba(findings))
        return line | {CONSTANT: float(model.intercept_[0] - shift)}, odds - shift, loss

    least = min(range(-12, 1), key=lambda one: sum(fitted(*kind, one)[2] for kind in KINDS))
    found = {gate.kind_of(told, learnt): fitted(learnt, told, least) for learnt, told in KINDS}
    changed: list[float] = []
    for learnt, told in KINDS:
        odds = found[gate.kind_of(told, learnt)][1]
        each = zip(np.split(odds > 0, len(by_model)), np.split(is_good, len(by_model)), strict=True)
        shares = (f"{out[~good].mean():.0%} and {out[good].mean():.0%}" for out, good in each)
        print(f"{gate.kind_of(told, learnt)} turns away, of unrelated and good:", *shares, sep="  ")
        if FITS in told:
            before = found[gate.kind_of(set(told) - {FITS}, learnt)][1]
            changed += np.abs(before[(before > 0) != (odds > 0)]).tolist()
    return {
        "gates": {kind: line for kind, (line, _, _) in found.items()},
        "least_none": float(least),
        "settled": float(np.quantile(changed, 1 - _CHANGES_MISSED)),
    }
