"""Where a gate that is learnt from examples draws its line."""

import numpy as np

from pickcite.decisions.fitting.fitted import confidence_of
from pickcite.decisions.fitting.gate import Gate
from pickcite.decisions.fitting.pool import Judgement

COUNT = 48


def draw(generator, centres, count):
    """Loose clusters, whose edges come near to what is unrelated."""
    owners = np.arange(count) % len(centres)
    return owners, centres[owners] + 2 * generator.normal(size=(count, centres.shape[1]))


def learnt(generator):
    centres = generator.normal(size=(4, 200))
    owners, points = draw(generator, centres, COUNT)
    gate = Gate.around("vectors", [""] * COUNT, owners, points, 0.0)
    rows = np.arange(COUNT)
    return gate.learnt(rows, rows, generator.normal(size=COUNT))[0], centres


def test_it_turns_away_about_a_twentieth_of_inputs_like_the_examples_and_most_others():
    generator, lost, caught = np.random.default_rng(0), [], []
    for _ in range(40):
        gate, centres = learnt(generator)
        for point in draw(generator, centres, 50)[1]:
            lost.append(gate.log_odds(gate.nearness(point), generator.normal()) > 0)
        caught.append(gate.log_odds(gate.nearness(generator.normal(size=200)), 5.0) > 0)
    assert np.mean(lost) <= 0.05
    assert np.mean(caught) >= 0.9


def test_an_input_that_passes_keeps_its_labels_confidence():
    gate, judgement = learnt(np.random.default_rng(0))[0], Judgement(np.array([0.9, 0.1]))
    assert confidence_of(judgement.gated(gate, -0.1), 2) == (0.9, True)
    confidence, matched = confidence_of(judgement.gated(gate, 0.1), 2)
    assert confidence < 0.45
    assert not matched
