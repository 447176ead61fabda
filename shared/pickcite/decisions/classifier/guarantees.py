"""Finite-sample promises: an error bound among answered inputs, and conformal sets."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.stats import beta, binom

from pickcite.decisions.classifier.heads import Floats, Indices

_MOST_ROWS = 100_000


def rows_needed(max_error: float, level: float) -> int:
    """How many held-out answers, all right, it takes to certify `max_error`."""
    return math.ceil(math.log(1 - level) / math.log1p(-max_error))


def steps(most: int, max_error: float, level: float) -> Indices:
    """The fewest answers that certify `max_error` with no mistake, with one, with two and so on."""
    sizes = np.arange(1, most + 1)
    return sizes[np.diff(_allowed(sizes, max_error, level), prepend=-1) > 0]


def answer_threshold(
    confidence: Floats,
    right: NDArray[np.bool_],
    max_error: float,
    level: float,
    expected: Floats | None = None,
) -> float | None:
    """The lowest confidence at which the error is certified, or None if there is none.

    Fixed-sequence testing with exact binomial tests: answer ever more of the held-out rows, the
    most confident first, and stop at the first count that fails. The walk starts where it is
    likeliest to pass, by the chances of a mistake that other rows, in that order, make `expected`.
    """
    count, ranked = len(confidence), np.sort(confidence)[::-1]
    sizes = np.union1d(steps(count, max_error, level), [count]) if count else np.array([], int)
    if expected is not None and len(expected) and count:
        rates = np.cumsum(expected) / np.arange(1, len(expected) + 1)
        rates = rates[np.ceil(sizes * len(expected) / count).astype(int).clip(1, len(rates)) - 1]
        sizes = sizes[binom.cdf(_allowed(sizes, max_error, level), sizes, rates).argmax() :]
    certified = None
    for size in sizes:
        answered = confidence >= ranked[size - 1]
        if binom.cdf(np.count_nonzero(answered & ~right), answered.sum(), max_error) > 1 - level:
            break
        certified = float(ranked[size - 1])
    return certified


def shortfall(
    confidence: Floats, right: NDArray[np.bool_], max_error: float, level: float
) -> tuple[float, int | None]:
    """About the lowest error that these rows could certify, and how many `max_error` would take.

    Both are for answering at least the surer half. No number of rows may be enough.
    """
    if not len(right):
        return 1.0, None
    mistakes = np.cumsum(~right[np.argsort(-confidence, kind="stable")])[len(right) // 2 :]
    sizes = np.arange(len(right) // 2, len(right)) + 1
    bounds = np.nan_to_num(beta.ppf(level, mistakes + 1, sizes - mistakes), nan=1.0)
    best = bounds.argmin()
    larger = np.arange(sizes[best] + 1, _MOST_ROWS)
    passing = binom.cdf(np.ceil(larger * mistakes[best] / sizes[best]), larger, max_error)
    enough = larger[passing <= 1 - level]
    rows = math.ceil(enough[0] * len(right) / sizes[best]) if len(enough) else None
    return float(bounds[best]), rows


def candidate_floor(true_probabilities: Floats, miss_rate: float) -> float:
    """Split conformal: labels this probable include the true one at a rate of 1 - `miss_rate`."""
    rank = math.floor(miss_rate * (len(true_probabilities) + 1))
    return float(np.sort(true_probabilities)[rank - 1]) if rank else 0.0


def _allowed(sizes: Indices, max_error: float, level: float) -> Indices:
    """The most mistakes with which each number of answers passes, or -1."""
    near = binom.ppf(1 - level, sizes, max_error).astype(np.intp)
    return np.asarray(near - (binom.cdf(near, sizes, max_error) > 1 - level))
