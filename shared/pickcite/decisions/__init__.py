"""Choices, yes/no answers and scores, read from next-token probabilities."""

from pickcite.decisions.classifiers import Classifier, MultiLabelClassifier
from pickcite.decisions.fitting.outcomes import Outcome
from pickcite.decisions.fitting.report import Comparison, FitReport
from pickcite.decisions.reads.questions import Answer, Option, Question
from pickcite.decisions.reads.reader import Reader
from pickcite.decisions.reads.strategies import Layout, ReadStrategy
from pickcite.decisions.results import (
    Classification,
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
