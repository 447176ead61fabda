"""Which examples are doubted, and which inputs are worth labelling."""

import numpy as np
import pytest

from pickcite.decisions.classifier.advice import mislabelled, worth_labelling
from pickcite.decisions.classifier.examples import Examples, Rows
from pickcite.decisions.classifier.labels import Labels
from pickcite.decisions.classifier.pool import Judgement


def rows_of(count):
    given = Examples(texts=[f"t{n}" for n in range(count)], labels=[["a"]] * count)
    return Rows.of(given, Labels(["a", "b"]).options, several=False)


@pytest.mark.parametrize(("other", "is_doubted"), [(0.85, False), (0.95, True)])
def test_an_example_is_doubted_only_where_another_label_is_far_likelier(other, is_doubted):
    judged = {0: (Judgement(np.array([1 - other, other]), 2), 1.0)}
    assert bool(mislabelled(rows_of(1), judged, ["a", "b"])) == is_doubted


def test_twenty_inputs_are_suggested_from_among_the_eighty_least_certain():
    texts, vectors = [*map(str, range(1000))], np.random.default_rng(0).normal(size=(1000, 2))
    judged = [Judgement(np.array([p, 1 - p]), 2) for p in np.linspace(0.5, 1, 1000)]
    found = [*map(int, worth_labelling(texts, vectors, judged))]
    assert len(found) == 20
    assert 40 < max(found) < 80


@pytest.mark.parametrize(("count", "folds"), [(400, 10), (600, 5)])
def test_few_examples_are_checked_in_more_folds(count, folds):
    assert rows_of(count).folds.max() + 1 == folds
