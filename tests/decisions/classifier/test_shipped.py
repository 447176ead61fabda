"""The shipped numbers, on real embeddings and on text that they were not fitted on."""

from pickcite import Classifier
from tests.decisions.classifier.test_conversations import chat
from tests.samples import TEAMS, tickets


def without_a_model(minilm, **options):
    return Classifier(
        model="never/loaded", labels=TEAMS, embeddings=minilm, skip_model_above=0, **options
    )


def test_before_any_examples_it_is_about_as_sure_as_it_is_right(minilm):
    found = without_a_model(minilm).evaluate(*tickets())
    assert found.accuracy > 0.8
    assert found.calibration_error < 0.15


def test_a_fitted_gate_passes_good_inputs_and_no_others(minilm):
    classifier = without_a_model(minilm, none_of_these=True).fit(*tickets(slice(3)))
    good = classifier.classify_all(tickets(slice(3, 8))[0])
    assert sum(result.label is None for result in good) <= 0.1 * len(good)
    others = classifier.classify_all(["Why do leaves turn red?", "Sing me a song", "Pea soup"])
    assert [result.reason for result in others] == ["no_match"] * 3


def test_a_short_request_is_told_from_a_reply_by_its_nearness(minilm):
    classifier, before = without_a_model(minilm), ["Where is my parcel?", "Which one?"]
    assert classifier.explain(chat(*before, "Reset my password")).text == "Reset my password"
    assert classifier.classify(chat(*before, "the big one")).label == "delivery"
