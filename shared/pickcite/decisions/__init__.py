"""Choices, yes/no answers and scores, read from next-token probabilities."""

from pickcite.decisions.questions import Answer, Option, Question
from pickcite.decisions.reader import Reader
from pickcite.decisions.strategies import Layout, ReadStrategy

__all__ = ["Answer", "Layout", "Option", "Question", "ReadStrategy", "Reader"]
