"""Choices, yes/no answers and scores, read from next-token probabilities."""

from pickcite.decisions.classifier.classifier import Classifier, MultiLabelClassifier
from pickcite.decisions.classifier.report import Comparison, FitReport, Outcome
from pickcite.decisions.classifier.signals import Input, Signal
from pickcite.decisions.reads.questions import Answer, Option, Question
from pickcite.decisions.reads.reader import Reader
from pickcite.decisions.reads.strategies import Layout, ReadStrategy
from pickcite.decisions.results import (
    Classification,
    Drift,
    DriftGroup,
    Evaluation,
    Explanation,
    Mistake,
    MultiLabelClassification,
    Neighbour,
)

__all__ = [
    "Answer",
    "Classification",
    "Classifier",
    "Comparison",
    "Drift",
    "DriftGroup",
    "Evaluation",
    "Explanation",
    "FitReport",
    "Input",
    "Layout",
    "Mistake",
    "MultiLabelClassification",
    "MultiLabelClassifier",
    "Neighbour",
    "Option",
    "Outcome",
    "Question",
    "ReadStrategy",
    "Reader",
    "Signal",
]
