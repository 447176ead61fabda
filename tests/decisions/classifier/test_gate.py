"""Where a gate draws its line, on embeddings that are loose clusters."""

import zlib

import numpy as np
import pytest

from pickcite import Classifier
from pickcite.decisions.classifier.gate import CONSTANT, Gate

LABELS = ["a", "b", "c", "d"]


def clusters(looseness):
    """A text lies around the centre of its first letter."""

    def embed(texts):
        def normal(text):
            return np.random.default_rng(zlib.crc32(text.encode())).normal(size=200)

        return [normal(text[0]) + looseness * normal(f"{text} ") for text in texts]

    return embed


def texts(letters, start, stop):
    return [f"{letters[number % len(letters)]}{number}" for number in range(start, stop)]


def fitted(looseness=1.0, count=80, **options):
    examples = texts(LABELS, 0, count)
    classifier = Classifier(
        model="never/loaded", labels=LABELS, embeddings=clusters(looseness), **options
    )
    return classifier.fit(examples, [text[0] for text in examples], max_reads=0)


@pytest.mark.parametrize("looseness", [1.0, 2.0])
def test_it_passes_inputs_like_the_examples_however_loose_they_are_and_few_others(looseness):
    classifier = fitted(looseness, none_of_these=True)
    good, others = (
        np.mean(
            [one.reason == "no_match" for one in classifier.classify_all(texts(some, 100, 500))]
        )
        for some in (LABELS, "klmnopqrstuvwxyz")
    )
    assert good <= 0.08
    assert others >= (0.99 if looseness == 1 else 0.7)


def test_the_line_moves_just_far_enough_and_never_the_other_way():
    gate, good = Gate(quick={CONSTANT: 3.0, "near": -1.0}), [{"near": n} for n in range(1, 40)]
    assert gate.lenient_to(good).quick[CONSTANT] == 2
    assert gate.lenient_to(good[10:]).quick[CONSTANT] == 3


def test_an_input_that_passes_keeps_its_labels_confidence():
    good, odd = fitted(none_of_these=True).classify_all(["a999", "z1"])
    assert good.confidence == pytest.approx(good.probabilities["a"])
    assert odd.confidence < max(odd.probabilities.values()) / 2


def test_after_a_fit_the_candidates_miss_about_one_label_in_ten():
    inputs = texts(LABELS, 1000, 1600)
    results = fitted(6.0, count=200).classify_all(inputs)
    missed = np.mean(
        [text[0] not in one.candidates for text, one in zip(inputs, results, strict=True)]
    )
    assert 0.06 < missed < 0.16
