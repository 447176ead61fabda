"""Calibration: signals are pooled log-linearly, which for one signal is temperature scaling."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.model_selection import KFold

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]

# How far from the usual a weight is expected to lie.
_SPREAD = 0.5


def pool(signals: Floats, weights: Floats) -> Floats:
    """Log-probabilities [..., labels] from signals [..., labels, signals]."""
    return np.asarray(log_softmax(signals @ weights, axis=-1))


def fit_weights(signals: Floats, truth: Indices, usual: Floats | None = None) -> Floats:
    """With few rows the weights stay near the `usual` ones."""
    rows, _, count = signals.shape
    # Platt's smoothing: a few rows that are all right must not lead to certainty.
    smoothing = 1 / (rows + 2)
    others = np.exp(pool(signals, np.full(count, 0.5 / count)))
    others[np.arange(rows), truth] = 1e-300
    targets = smoothing * others / others.sum(axis=1, keepdims=True)
    targets[np.arange(rows), truth] = 1 - smoothing

    def loss(weights: Floats) -> tuple[float, Floats]:
        logs = pool(signals, weights)
        gradient = np.einsum("rl,rls->s", np.exp(logs) - targets, signals)
        away = np.zeros(count) if usual is None else (weights - usual) / _SPREAD
        return float(away @ away / 2 - (targets * logs).sum()), gradient + away / _SPREAD

    # The floor on the first weight keeps its ranking even where it measured no better than chance.
    bounds = [(0.01, 20.0), *[(0.0, 20.0)] * (count - 1)]
    return np.asarray(minimize(loss, np.full(count, 0.5), jac=True, bounds=bounds).x)


def cross_validated(signals: Floats, truth: Indices, usual: Floats) -> Floats:
    """Each row's log-probabilities under weights that were fitted without it."""
    if len(truth) < 2:
        return pool(signals, usual)
    logs = np.empty(signals.shape[:2])
    for train, test in KFold(min(5, len(truth)), shuffle=True, random_state=0).split(truth):
        logs[test] = pool(signals[test], fit_weights(signals[train], truth[train], usual))
    return logs
