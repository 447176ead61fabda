"""The classifier's logic, on a scripted model."""

import datetime
import random
from enum import Enum
from typing import Literal

import numpy as np
import pytest

from pickcite import Classifier, ContextOverflowError, InputError, MultiLabelClassifier
from pickcite.decisions.classifier.labels import Labels
from tests.fakes import FakeEngine, prefers
from tests.samples import TEAMS, tickets


class Team(Enum):
    BILLING = "billing"
    LOGIN = "login"


def make(choose=lambda text: None, labels=TEAMS, **options):
    return Classifier(engine=FakeEngine(prefers(choose)), labels=labels, **options)


def noise(count):
    """Texts whose label cannot be learnt from their letters."""
    generator = random.Random(0)
    return {f"{generator.getrandbits(64):x}": generator.choice(list(TEAMS)) for _ in range(count)}


@pytest.mark.parametrize(
    ("labels", "label"),
    [
        (TEAMS, "login"),
        (["billing", "login"], "login"),
        (Team, Team.LOGIN),
        (Literal["a", "login"], "login"),
    ],
)
def test_labels_come_back_as_they_were_given(labels, label):
    [result] = make({"x": "login"}.get, labels).classify_all(["x"])
    assert (result.label, result.candidates, result.reason) == (label, [label], None)
    assert sum(result.probabilities.values()) == pytest.approx(1)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [("ab", "dict, list"), (["a", "a"], "2 times"), ([1.5], "string"), ({"a": 1}, "description")],
)
def test_bad_labels_name_the_cause(labels, cause):
    with pytest.raises(InputError, match=cause):
        Labels(labels)


def test_without_a_fit_it_abstains_by_threshold_or_none_of_these():
    classifier = make({"odd": "none_of_these"}.get, threshold=0.6, none_of_these=True)
    results = classifier.classify_all(["vague", "odd"])
    assert [(r.label, r.reason) for r in results] == [(None, "unsure"), (None, "no_match")]


def test_a_yes_for_the_likeliest_label_weighs_against_a_mild_none_of_these():
    def weigh(prompt, reply):
        if "this topic?" not in prompt:
            return 3.0 if '"n' in reply else 1.0
        return 20.0 if reply == "NY"["password" in prompt or "pea soup" in prompt] else 1.0

    classifier = Classifier(engine=FakeEngine(weigh), labels=["login"], none_of_these=True)
    fits, odd = classifier.classify_all(["my password", "odd"])
    assert (fits.label, fits.candidates, odd.reason) == ("login", ["login"], "no_match")
    assert 0.5 < fits.confidence < 0.95


def test_numpy_labels_and_dates_are_taken():
    classifier = make({'{"on": "2031-05-04"}': "2"}.get, np.array([1, 2]))
    [result] = classifier.classify_all([{"on": datetime.date(2031, 5, 4)}])
    assert (result.label, type(result.label)) == (2, int)
    classifier.fit(["ab", "ac", "xy", "xz"], np.array([1, 1, 2, 2]), max_reads=0)
    assert classifier.examples[-1] == ("xz", 2)


def test_one_bad_input_fails_alone():
    bad, good = make({"x": "login"}.get).classify_all(["\ud800", "x"])
    assert isinstance(bad, InputError)
    assert good.label == "login"


def test_a_fit_says_so_when_the_model_adds_nothing():
    classifier = make()
    classifier.fit(*tickets(slice(3)), progress=False)
    texts, teams = tickets(slice(3, 5))
    results = classifier.classify_all(texts)
    assert [result.label for result in results] == teams
    assert not any(r.used_model for r, t in zip(results, texts, strict=True) if "refund" in t)
    assert "language model adds nothing" in str(classifier.report)


def test_a_fit_uses_the_model_where_it_helps_within_the_budget():
    truth = noise(90)
    engine, texts = FakeEngine(prefers(truth.get)), list(truth)
    classifier = Classifier(engine=engine, labels=TEAMS)
    classifier.fit(texts[:70], [truth[t] for t in texts[:70]], max_reads=50, progress=False)
    read = [p for p in engine.read_prompts if any(text in p for text in texts)]
    assert 30 < len(read) <= classifier.report.reads <= 50
    assert classifier.report.chosen == "n-grams + names"
    assert [r.label for r in classifier.classify_all(texts[70:])] == list(truth.values())[70:]


def test_copies_of_an_example_do_not_flatter_the_report():
    truth, classifier = noise(60), make()
    texts = [form for text in truth for form in (text, text, text.upper(), f"{text}.", f" {text}")]
    classifier.fit(texts, np.repeat(list(truth.values()), 5), max_reads=0)
    assert classifier.report.accuracy < 0.55


def test_an_overlong_example_is_named_before_anything_is_read():
    engine, (texts, teams) = FakeEngine(context=900), tickets(slice(2))
    texts[7] = "Refund this. " * 60
    with pytest.raises(ContextOverflowError, match=r"Example 8 \('Refund this"):
        Classifier(engine=engine, labels=TEAMS).fit(texts, teams)
    assert not engine.read_prompts


def test_the_default_survives_a_fit_without_such_examples():
    texts, teams = tickets(slice(3))
    said = dict(zip(texts, teams, strict=True)) | {"Money back now!": "billing"}
    names = prefers(lambda text: said.get(text, "none_of_these"))

    def weigh(prompt, reply):
        if "about this topic?" not in prompt:
            return names(prompt, reply)
        fits = any(text in prompt for text in (*said, "pea soup"))
        return 500.0 if reply == "NY"[fits] else 1.0

    classifier = Classifier(engine=FakeEngine(weigh), labels=TEAMS, none_of_these=True)
    classifier.fit(texts, teams, progress=False)
    odd, reworded = classifier.classify_all(["Why do leaves turn red?", "Money back now!"])
    assert (odd.reason, reworded.label) == ("no_match", "billing")


def test_the_promise_abstains_on_what_would_be_wrong():
    texts, teams = tickets()
    unknowable = noise(100)
    classifier = make()
    classifier.fit(
        texts + list(unknowable)[:60],
        teams + list(unknowable.values())[:60],
        max_error=0.15,
        max_reads=0,
    )
    [known, *unknown] = classifier.classify_all(["Please refund my hat", *list(unknowable)[60:]])
    assert known.label == "billing"
    assert sum(result.reason == "unsure" for result in unknown) > 25


def test_a_promise_that_cannot_be_kept_warns_and_abstains():
    truth, classifier = noise(80), make()
    with pytest.warns(UserWarning, match="No threshold could be certified"):
        classifier.fit(truth, truth.values(), max_error=0.1, max_reads=0)
    assert {result.label for result in classifier.classify_all(list(truth))} == {None}


def test_a_promise_is_kept_on_a_hundred_rows_and_one_too_bold_says_what_is_missing():
    texts, teams = tickets()
    truth = dict(zip(texts[:104], teams, strict=False)) | noise(4)
    classifier = make()
    classifier.fit(truth, truth.values(), max_error=0.1, max_reads=0)
    assert classifier.report.coverage > 0.65
    wrong = dict.fromkeys(texts[::9], "login")
    with pytest.warns(
        UserWarning, match=r"could promise about max_error=0\.\d+\. .*(more like|More)"
    ):
        classifier.fit(truth | wrong, (truth | wrong).values(), max_error=0.05, max_reads=0)


def test_examples_labelled_none_teach_no_match():
    texts, teams = tickets(slice(2))
    weather = [f"Will it rain in {town}" for town in ("Oslo", "Lima", "Rome", "Pune", "Cork")]
    classifier = make()
    classifier.fit(texts + weather, teams + [None] * 5, max_reads=0)
    assert (classifier.classify_all(["Will it rain in Bern"]))[0].reason == "no_match"


@pytest.mark.parametrize(
    ("count", "labels", "options", "cause"),
    [
        (12, None, {"max_error": 0.05}, "needs at least 90 examples"),
        (2, None, {}, "at least 4"),
        (12, ["billing"], {}, "12 inputs but 1 labels"),
        (4, ["sales"] * 4, {}, "'sales'"),
        (12, None, {"max_error": 10}, "between 0 and 1"),
    ],
)
def test_a_bad_fit_names_the_cause(count, labels, options, cause):
    texts, teams = tickets()
    with pytest.raises(InputError, match=cause):
        make().fit(texts[:count], labels or teams[:count], **options)


def test_every_label_that_applies_is_given():
    def weigh(prompt, reply):
        return 9 if reply.endswith("y") != ("Label: delivery" in prompt) else 1

    classifier = MultiLabelClassifier(engine=FakeEngine(weigh), labels=TEAMS)
    [result] = classifier.classify_all(["x"])
    assert result.labels == ["billing", "login"]
    assert result.probabilities == pytest.approx({"billing": 0.9, "delivery": 0.1, "login": 0.9})


@pytest.mark.parametrize(("weight", "candidates"), [(12, 2), (30, 1)])
def test_without_a_fit_the_candidates_hold_nine_tenths_of_the_probability(weight, candidates):
    weights = {"b": weight, "d": 1.5, "l": 0.5}
    engine = FakeEngine(lambda prompt, reply: weights.get(reply[-1], 1))
    classifier = Classifier(engine=engine, labels=TEAMS, strategy="names_raw")
    assert len(classifier.classify("Hello").candidates) == candidates
