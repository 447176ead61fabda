"""Signals of the user's own, and the numbers that ours hold."""

import numpy as np
import pytest
from scipy.special import softmax

from pickcite import Classifier, InputError, MultiLabelClassifier
from pickcite.decisions import Signal
from pickcite.decisions.classifier.heads import Head
from pickcite.engines import Reading, Usage
from tests.decisions.classifier.test_classifier import noise
from tests.fakes import FakeEngine, byte_vocabulary
from tests.samples import TEAMS


class Lookup(Signal):
    name = "lookup"

    def __init__(self, known):
        self.known = known

    def measure(self, input):
        return [3.0 * (self.known.get(input.text) == label) for label in input.labels]


class Length(Signal):
    name, learns = "length", True

    async def measure(self, input):
        return [len(input.text) / 10]


def test_it_counts_before_any_examples():
    classifier = Classifier(engine=FakeEngine(), labels=TEAMS, signals=[Lookup({"x": "login"})])
    found = classifier.explain("x")
    assert found.result.label == "login"
    assert found.signals["lookup"]["login"] > 0.9


def test_a_fit_weighs_it_by_its_worth_and_a_file_asks_for_it_again(tmp_path):
    truth = noise(80)
    texts, teams, path = list(truth), list(truth.values()), tmp_path / "a.json"
    useless = Lookup(dict(zip(texts, reversed(teams), strict=True)))
    useless.name = "useless"
    signals = [Lookup(truth), useless]
    classifier = Classifier(model="never/loaded", labels=TEAMS, signals=signals)
    classifier.fit(texts[:60], teams[:60], max_reads=0).save(path)
    loaded = Classifier.load(path, model="never/loaded", signals=signals)
    assert loaded.evaluate(texts[60:], teams[60:]).accuracy == 1
    weights = loaded.explain(texts[60]).weights
    assert weights["lookup"] > 3 * weights["useless"]
    with pytest.raises(InputError, match=r"signals=\['lookup', 'useless'\]"):
        Classifier.load(path, model="never/loaded")


@pytest.mark.parametrize("kind", [Classifier, MultiLabelClassifier])
def test_a_fit_learns_what_its_features_mean(kind):
    texts = [text * (1 + at % 2 * 3) for at, text in enumerate(noise(40))]
    labels = ["short", "long"] * 20 if kind is Classifier else [["short"], ["long"]] * 20
    classifier = kind(model="never/loaded", labels=["short", "long"], signals=[Length()])
    classifier.fit(texts[:30], labels[:30], max_reads=0)
    assert classifier.evaluate(texts[30:], labels[30:]).accuracy == 1


def test_a_bad_signal_is_named():
    short, taken = Lookup({}), Lookup({})
    short.measure, taken.name = lambda input: [0.0], "names"
    with pytest.raises(InputError, match="'lookup' must give a number for each of 3 labels"):
        Classifier(engine=FakeEngine(), labels=TEAMS, signals=[short]).classify("x")
    with pytest.raises(InputError, match="'names' is taken"):
        Classifier(engine=FakeEngine(), labels=TEAMS, signals=[taken])
    with pytest.raises(InputError, match="subclass of Signal"):
        Classifier(engine=FakeEngine(), labels=TEAMS, signals=[len])


def test_a_saved_classifier_reads_the_tokens_that_it_was_fitted_on(monkeypatch):
    class Large(FakeEngine):
        async def _read(self, reads, scheduling):
            if len(labels := reads[0].labels) < 100:
                return await super()._read(reads, scheduling)
            read.add(labels)
            return [Reading((-500.0, *[-1.0] * (len(labels) - 1)), 0, Usage())]

    read = set()
    monkeypatch.setattr(byte_vocabulary(), "size", 128_000)
    classifier = Classifier(engine=Large(), labels=TEAMS).fit(noise(8), noise(8).values())
    [ids] = read
    assert (len(ids), ids[0], ids[-1]) == (1024, 1000, 39_999)
    kept = (
        one for by_text in classifier._fitted.examples.kept.values() for one in by_text.values()
    )
    assert np.ptp(next(one for one in kept if len(one) == 1024)) == pytest.approx(59)


def test_one_example_a_label_makes_a_regression_fairly_sure_and_not_certain():
    head = Head.regression(np.eye(3, dtype=np.float32), np.arange(3))
    assert 0.93 < softmax(head.scores(np.eye(3)[0]))[0] < 0.97
