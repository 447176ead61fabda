"""What a classifier has before any examples: its labels' own words, and the shipped weights."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from pickcite.decisions.classifier.examples import Examples, Rows
from pickcite.decisions.classifier.fitted import Fitted
from pickcite.decisions.classifier.gate import UNRELATED, Gate, floor_of
from pickcite.decisions.classifier.heads import Head, Indices
from pickcite.decisions.classifier.pool import Pool
from pickcite.decisions.classifier.shipped import ClassifierFits, shipped
from pickcite.decisions.classifier.signals import EMBEDDINGS, NAMES, SIMILARITY
from pickcite.decisions.classifier.task import Form, Task
from pickcite.text.embeddings import Vectors, unit


async def untrained(task: Task, unlabelled: Sequence[str] = ()) -> Fitted:
    count, gated = len(task.labels.options), task.settings.none_of_these
    own = [signal for signal in task.own if not signal.learns]
    quick, near = {one.name: one.weight for one in own if not one.cost}, dict[str, Head]()
    form, probes = Form(offers_none=gated), {}
    if task.embedder:
        unrelated = await task.vectors(UNRELATED)
        probes = dict(zip(UNRELATED, unrelated, strict=True))
    # Whether one of several labels applies, nearness alone cannot say.
    if task.embedder and not task.several:
        rows, floor = Rows.of(Examples(), task.labels.options, False), floor_of(unrelated)
        texts, others = await task.vectors(rows.texts), await task.vectors(unlabelled)
        near = {EMBEDDINGS: nearness(texts, rows.owners, floor, others[:0])}
        form = form.but(similarity=similarity(texts, rows.owners, floor, others))
        quick = {SIMILARITY: 1.0} | quick
    full = dict(shipped().pooled) if near else {NAMES: 1.0}
    full |= {one.name: one.weight for one in own}
    gate = Gate.of(near, near, [*near, NAMES], count, learnt=False) if gated else None
    pool = Pool(labels=count, size=count, several=task.several, quick=quick, full=full, gate=gate)
    skip = 1.0 if task.settings.skip_model_above is None else task.settings.skip_model_above
    examples = Examples(unlabelled=list(unlabelled))
    return Fitted(form=form, pool=pool, skip_above=skip, probes=probes, examples=examples)


def nearness(
    texts: Vectors,
    owners: Indices,
    floor: float,
    unlabelled: Vectors,
    fits: ClassifierFits | None = None,
) -> Head:
    """To each label's texts, the first of which is drawn towards the unlabelled inputs near it."""
    fits, whole = fits or shipped(), texts[np.unique(owners, return_index=True)[1]]
    head = Head.nearness(whole, texts, owners, floor)
    for _ in range(fits.rounds if len(unlabelled) else 0):
        shares = softmax(fits.sharpness * head.scores(unlabelled), axis=1)
        pull = shares.T @ unlabelled / np.maximum(1, shares.sum(axis=0)[:, None] / fits.pull)
        centres = unit(whole + pull)
        # A label's first text is its centre, and moves with it.
        moved = np.where(np.diff(owners, prepend=-1)[:, None] > 0, centres[owners], texts)
        head = Head.nearness(centres, moved, owners, floor)
    return head


def similarity(
    texts: Vectors, owners: Indices, floor: float, unlabelled: Vectors, with_none: bool = False
) -> Head:
    """Nearness as log-odds. "None of these" is as near to every input."""
    head = nearness(texts, owners, floor, unlabelled)
    weights, rows = head.weights, owners.tolist()
    if with_none:
        weights = np.vstack([weights, np.append(np.zeros(texts.shape[1]), shipped().unrelated)])
        rows.append(rows[-1] + 1)
    return Head(weights=shipped().sharpness * weights, owners=rows)
