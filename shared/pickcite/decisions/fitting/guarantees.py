"""Finite-sample promises: an error bound among answered inputs, and conformal sets."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom

# Two sequences of tests share the allowed chance of failure: see `answer_threshold`.
_SEQUENCES = 2
_STEPS = 20


def rows_needed(max_error: float, level: float) -> int:
    """How many held-out answers, all right, it takes to certify `max_error`."""
    return math.ceil(math.log((1 - level) / _SEQUENCES) / math.log1p(-max_error))


def answer_threshold(
    confidence: NDArray[np.float64], right: NDArray[np.bool_], max_error: float, level: float
) -> float | None:
    """The lowest confidence at which the error is certified, or None if there is none.

    Fixed-sequence testing with exact binomial tests: walk down the held-out rows from the most
    confident, and stop at the first count that fails. One walk starts at the fewest rows that can
    pass. The other starts halfway, so that one early mistake does not end the search.
    """
    count, fewest = len(confidence), rows_needed(max_error, level)
    ranked = np.sort(confidence)[::-1]
    certified = []
    for start in (fewest, max(fewest, count // 2)):
        if start > count:
            continue
        for size in [*range(start, count, max(1, count // _STEPS)), count]:
            answered = confidence >= ranked[size - 1]
            mistakes = np.count_nonzero(answered & ~right)
            if binom.cdf(mistakes, answered.sum(), max_error) > (1 - level) / _SEQUENCES:
                break
            certified.append(float(ranked[size - 1]))
    return min(certified, default=None)


def candidate_floor(true_probabilities: NDArray[np.float64], miss_rate: float) -> float:
    """Split conformal: labels this probable include the true one at a rate of 1 - `miss_rate`."""
    rank = math.floor(miss_rate * (len(true_probabilities) + 1))
    return float(np.sort(true_probabilities)[rank - 1]) if rank else 0.0
