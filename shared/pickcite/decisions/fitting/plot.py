"""Reliability and risk-coverage plots of a fit."""

import numpy as np
from matplotlib.figure import Figure

from pickcite.decisions.fitting.report import FitReport, reliability


def plot(report: FitReport) -> Figure:
    figure = Figure(figsize=(9, 4), layout="constrained")
    left, right = figure.subplots(1, 2)

    confidence, accuracy, share = np.array(reliability(report.outcomes)).T
    left.plot([0, 1], [0, 1], "--", color="grey", linewidth=1)
    left.scatter(confidence, accuracy, s=20 + 400 * share, clip_on=False)
    left.set(xlabel="Confidence", ylabel="Accuracy", xlim=(0, 1), ylim=(0, 1))
    left.set_title(f"Reliability (calibration error {report.calibration_error:.3f})", pad=14)

    ranked = sorted(report.outcomes, key=lambda outcome: -outcome.confidence)
    answered = np.cumsum([outcome.weight for outcome in ranked])
    wrong = np.cumsum([outcome.weight * (not outcome.right) for outcome in ranked])
    right.plot(answered / answered[-1], wrong / answered)
    if report.threshold:
        right.axvline(report.coverage, linestyle="--", color="grey", label="threshold")
        right.legend()
    right.set(xlabel="Share of inputs answered", ylabel="Error among them", xlim=(0, 1))
    right.set_title("Risk and coverage", pad=14)
    right.set_ylim(bottom=0)
    return figure
