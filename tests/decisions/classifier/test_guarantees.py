import numpy as np
import pytest

from pickcite.decisions.classifier import guarantees, pool


@pytest.mark.parametrize("power", [0.15, 1.0])
def test_the_error_bound_fails_no_more_often_than_its_level_allows(power):
    """With confidence c uniform, an answer is right with probability c ** power."""
    random, broken, certified = np.random.default_rng(0), 0, 0
    expected = 1 - np.linspace(1, 0, 100) ** power
    for _ in range(200):
        confidence = random.random(300)
        right = random.random(300) < confidence**power
        threshold = guarantees.answer_threshold(confidence, right, 0.1, 0.9, expected)
        if threshold is not None:
            certified += 1
            broken += 1 - np.mean(np.linspace(threshold, 1, 1000) ** power) > 0.1
    assert certified > 30
    assert broken <= 25


def test_the_stated_number_of_rows_is_just_enough():
    needed = guarantees.rows_needed(0.05, 0.9)
    for count in (needed, needed - 1):
        threshold = guarantees.answer_threshold(np.ones(count), np.ones(count, bool), 0.05, 0.9)
        assert (threshold is not None) == (count == needed)


def test_the_rows_said_to_be_missing_are_enough_at_the_same_rate_of_mistakes():
    def rows(count):
        return np.ones(count), np.arange(count) % 20 != 0

    lowest, needed = guarantees.shortfall(*rows(40), 0.1, 0.9)
    assert guarantees.answer_threshold(*rows(40), 0.1, 0.9) is None
    assert guarantees.answer_threshold(*rows(40), lowest + 1e-6, 0.9) == 1
    assert guarantees.answer_threshold(*rows(needed), 0.1, 0.9) == 1


def test_conformal_sets_cover_at_their_rate():
    random = np.random.default_rng(0)
    floors = [guarantees.candidate_floor(random.random(49), 0.1) for _ in range(500)]
    assert np.mean(floors) == pytest.approx(0.1, abs=0.01)
    assert guarantees.candidate_floor(random.random(5), 0.1) == 0


def test_calibration_cools_an_overconfident_signal_and_ignores_noise():
    random = np.random.default_rng(0)
    logits = 2 * random.normal(size=(2000, 4))
    truth = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    signals = np.stack([3 * logits, random.normal(size=logits.shape)], axis=-1)
    assert pool.fit_weights(signals, truth) == pytest.approx([1 / 3, 0], abs=0.05)
