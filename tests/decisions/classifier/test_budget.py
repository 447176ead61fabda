"""How a fit spends its examples and its reads."""

import pytest

from pickcite.decisions.classifier.budget import Budget, shares


@pytest.mark.parametrize(
    ("reads", "expected"),
    [(3000, (1000, 200)), (100, (50, 50)), (30, (0, 30)), (15, (0, 0))],
)
def test_names_are_read_of_up_to_200_examples_and_of_at_least_20(reads, expected):
    assert shares(reads, rows=1000, own=0, learning=1, plain=1) == expected


def test_about_a_thousand_examples_at_most_are_held_out():
    held, _ = Budget(max_error=0.1, max_reads=100_000).held_out(30_000, has_embeddings=False)
    assert 900 < held <= 1000


def test_by_default_each_held_out_example_can_be_read_twice_from_half_of_3000_reads():
    held, left = Budget(max_error=0.1).held_out(30_000, has_embeddings=False)
    assert 700 < held <= 750
    assert left == 3000 - 2 * held
