"""Fits the picker of evidence to the sentences that people chose for wice's calibration claims."""

from collections.abc import Iterator, Sequence
from statistics import mean

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.harness import Row
from pickcite.verification.corpus import Corpus
from pickcite.verification.evidence import FEATURES, MAX_PASSAGES, Picker, Search
from pickcite.verification.protocol import Claim, Span
from pickcite.verification.source import Source


def touched(row: Row, spans: Sequence[Span]) -> set[int]:
    """The row's sentences that the spans hold, or hold a part of."""
    return {
        number
        for number, (start, end) in enumerate(row["sentences"])
        if any(span.start < end and start < span.end for span in spans)
    }


def agreement(row: Row, found: set[int]) -> tuple[bool, float]:
    """Whether the sentences cover a whole gold set, and their F1 against the nearest one."""
    gold = list(map(set, row["gold_evidence"]))
    return any(g <= found for g in gold), max(
        2 * len(g & found) / (len(g) + len(found)) for g in gold
    )


def fit_picker(rows: Sequence[Row]) -> Picker:
    """The bar for a further passage is the one that gives the best sum of cover and F1."""
    rows = [row for row in rows if row["label"] != "not_supported"]
    corpora = [Corpus({1: Source(row["source"])}) for row in rows]
    steps = [step for pair in zip(rows, corpora, strict=True) for step in _steps(*pair)]
    features, belongs = map(np.concatenate, zip(*steps, strict=True))
    model = LogisticRegression(C=10, max_iter=1000).fit(features, belongs)
    weights = model.coef_[0].round(3).tolist()

    def merit(picker: Picker) -> float:
        found = (
            touched(row, corpus.joined(Search(corpus, Claim(row["claim"]), picker).within([1])))
            for row, corpus in zip(rows, corpora, strict=True)
        )
        return mean(sum(agreement(*pair)) for pair in zip(rows, found, strict=True))

    bars = np.arange(-3, 0.1, 0.25) - model.intercept_[0]
    return max((Picker(weights, round(float(bar), 3)) for bar in bars), key=merit)


def _steps(row: Row, corpus: Corpus) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Walks to a gold set, and at each step says which passages would lead on to one."""
    search = Search(corpus, Claim(row["claim"]), Picker([0] * len(FEATURES), 0))
    gold, chosen = list(map(set, row["gold_evidence"])), list[int]()
    while len(chosen) < MAX_PASSAGES and (left := search.left(search.shortlist([1]), chosen)):
        have = touched(row, corpus.joined(chosen))
        most = max(len(one & have) for one in gold)
        wanted = set().union(*(one for one in gold if len(one & have) == most)) - have
        belongs = np.array([bool(touched(row, [corpus.spans[at]]) & wanted) for at in left])
        yield search.features(left, chosen), belongs
        if not belongs.any():
            return
        chosen.append(max(np.array(left)[belongs], key=lambda at: search.overlap([*chosen, at])))
