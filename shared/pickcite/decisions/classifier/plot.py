"""Reliability and risk-coverage plots of a fit."""

import numpy as np
from matplotlib.figure import Figure


def plot(
    bins: list[tuple[float, float, float]],
    error: float,
    ranked: list[tuple[float, bool]],
    coverage: float | None,
) -> Figure:
    """`ranked` has each answer's weight and whether it is right, the surest first.

    `coverage` is that of a threshold, if there is one.
    """
    figure = Figure(figsize=(9, 4), layout="constrained")
    left, right = figure.subplots(1, 2)

    confidence, accuracy, share = np.array(bins).T
    left.plot([0, 1], [0, 1], "--", color="grey", linewidth=1)
    left.scatter(confidence, accuracy, s=20 + 400 * share, clip_on=False)
    left.set(xlabel="Confidence", ylabel="Accuracy", xlim=(0, 1), ylim=(0, 1))
    left.set_title(f"Reliability (calibration error {error:.3f})", pad=14)

    answered = np.cumsum([weight for weight, _ in ranked])
    wrong = np.cumsum([weight * (not is_right) for weight, is_right in ranked])
    right.plot(answered / answered[-1], wrong / answered)
    if coverage is not None:
        right.axvline(coverage, linestyle="--", color="grey", label="threshold")
        right.legend()
    right.set(xlabel="Share of inputs answered", ylabel="Error among them", xlim=(0, 1))
    right.set_title("Risk and coverage", pad=14)
    right.set_ylim(bottom=0)
    return figure
