"""Choices, yes/no answers and scores, read from next-token probabilities."""

from pickcite.decisions.classifiers import Classifier, MultiLabelClassifier
from pickcite.decisions.fitting.outcomes import Outcome
from pickcite.decisions.fitting.report import Comparison, FitReport
from pickcite.decisions.questions import Answer, Option, Question
from pickcite.decisions.reader import Reader
from pickcite.decisions.results import (
    Classification,
    Evaluation,
    Explanation,
    Mistake,
    MultiLabelClassification,
    Neighbour,
)
from pickcite.decisions.strategies import Layout, ReadStrategy

__all__ = [
    "Answer",
    "Classification",
    "Classifier",
    "Comparison",
    "Evaluation",
    "Explanation",
    "FitReport",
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
]
