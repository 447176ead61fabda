"""Adding signals up, and learning their weights."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import softmax

from pickcite.decisions.classifier.pool import Pool, Weighing, fit_weights


def noisy(rows, *strengths):
    """Labels, and a signal of each strength about them."""
    random = np.random.default_rng(0)
    truth = random.integers(4, size=rows)
    return truth, [s * (s * np.eye(4)[truth] + random.normal(size=(rows, 4))) for s in strengths]


@pytest.mark.parametrize(("lead", "winner"), [(8, 1), (16, 0)])
def test_the_model_can_outweigh_sure_embeddings_but_not_certain_ones(lead, winner):
    pool = Pool(labels=2, size=2, quick={"near": 1}, full={"near": 1, "names": 1})
    scores = {"near": np.array([lead, 0]), "names": pool.scores("names", np.array([-99.0, 0]))}
    assert softmax(sum(scores.values())).argmax() == winner


@pytest.mark.parametrize(("rows", "least", "most"), [(6, 0.9, 1.7), (600, 0.3, 0.4)])
def test_a_few_examples_move_a_weight_a_little_and_many_move_it_far(rows, least, most):
    truth, [signal] = noisy(rows, 1.0)
    [weight] = fit_weights(3 * signal[..., None], truth, usual=np.array([3.0]))
    assert least < weight < most


@pytest.mark.parametrize(("strength", "is_kept"), [(0.2, False), (0.33, True)])
def test_a_read_is_kept_only_where_it_lowers_the_loss_noticeably(strength, is_kept):
    truth, scores = noisy(4000, 1.0, strength)
    weighing = Weighing(dict(zip(("free", "read"), scores, strict=True)), truth)
    signals = [SimpleNamespace(name=n, weight=1.0, cost=n == "read") for n in weighing.scores]
    weighing.learn(signals, required=())
    assert ("read" in weighing.full) == is_kept
