import json
import subprocess
import sys
from pathlib import Path

import pytest
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from langchain_pickcite import Classifier, MultiLabelClassifier
from pickcite import Classification, InputError
from tests.fakes import FakeEngine
from tests.langchain.embeddings import FunctionEmbeddings
from tests.samples import TEAMS, tickets

LOAD = """
import json, sys
from langchain_pickcite import Classifier
classifier = Classifier.load(sys.argv[1], model=sys.argv[2], engine_kwargs={"dtype": "float32"})
print(json.dumps([[r.label, r.probabilities] for r in classifier.batch(json.load(sys.stdin))]))
"""


def test_text_and_messages_are_classified_with_no_examples(small_engine):
    classifier = Classifier(engine=small_engine, labels=TEAMS)
    inputs = [
        "Please refund my invoice",
        [HumanMessage("Where is my parcel?")],
        HumanMessage("I forgot my password"),
    ]
    assert [result.label for result in classifier.batch(inputs)] == list(TEAMS)


def test_a_bad_input_in_a_batch_can_be_returned_as_its_error():
    bad, good = Classifier(engine=FakeEngine(), labels=TEAMS).batch(
        [object(), "x"], return_exceptions=True
    )
    assert isinstance(bad, InputError)
    assert good.probabilities.keys() == TEAMS.keys()


def test_the_labels_that_apply_rank_first(small_engine):
    classifier = MultiLabelClassifier(engine=small_engine, labels=TEAMS, threshold=0)
    assert classifier.invoke("My parcel is lost, so refund the charge.").labels[-1] == "login"


def test_sure_embeddings_skip_the_model(small_engine, minilm):
    classifier = Classifier(
        engine=small_engine, labels=TEAMS, embeddings=FunctionEmbeddings(minilm)
    )
    classifier.fit(*tickets(slice(5)), max_reads=60)
    texts, teams = tickets(slice(5, 7))
    results = classifier.batch(texts)
    assert [result.label for result in results] == teams
    assert sum(result.used_model for result in results) < len(texts) / 2
    assert 0 < classifier.report.reads <= 60


def test_a_fitted_promise_gives_the_same_answers_in_a_new_process(engine, tmp_path):
    classifier = Classifier(engine=engine, labels=TEAMS, strategy="names")
    classifier.fit(*tickets(), max_error=0.1).save(tmp_path / "teams.json")
    assert "coverage" in str(classifier.report)
    texts = ["Please refund my hat", "The courier lost a pen", "qwzx plm"]
    command = [sys.executable, "-c", LOAD, tmp_path / "teams.json", engine.model]
    loaded = json.loads(subprocess.check_output(command, input=json.dumps(texts), text=True))
    for (label, probabilities), result in zip(loaded, classifier.batch(texts), strict=True):
        assert label == result.label
        assert probabilities == pytest.approx(result.probabilities, abs=1e-3)
    assert [label for label, _ in loaded[:2]] == ["billing", "delivery"]


REWORDED = {
    "My package never arrived": "delivery",
    "I can't get into my profile": "login",
    "Why do leaves turn red?": None,
    "Who wrote Hamlet?": None,
}


@pytest.mark.parametrize("with_embeddings", [True, False])
def test_a_fit_takes_other_words_and_turns_other_subjects_away(
    small_engine, minilm, with_embeddings
):
    embeddings = minilm if with_embeddings else None
    classifier = Classifier(
        engine=small_engine, labels=TEAMS, embeddings=embeddings, none_of_these=True
    )
    classifier.fit(*tickets(slice(2)), progress=False)
    assert [result.label for result in classifier.batch([*REWORDED])] == [*REWORDED.values()]


def test_embeddings_answer_alone_without_examples_or_a_model(minilm):
    classifier = Classifier(
        model="never/loaded",
        labels=TEAMS,
        embeddings=minilm,
        none_of_these=True,
        skip_model_above=0,
    )
    assert [result.label for result in classifier.batch([*REWORDED])] == [*REWORDED.values()]


def test_unlabelled_inputs_draw_the_labels_towards_them(minilm):
    texts, teams = tickets()
    classifier = Classifier(
        model="never/loaded", labels=TEAMS, embeddings=minilm, skip_model_above=0
    )

    def belief():
        results = classifier.batch(texts[60:])
        return sum(r.probabilities[team] for r, team in zip(results, teams[60:], strict=True))

    before = belief()
    classifier.fit(unlabelled=texts[:60], progress=False)
    assert belief() > before
    assert 10 < len(set(classifier.report.worth_labelling) & set(texts[:60])) <= 20


def test_a_result_is_checkpointed_with_the_documented_line(caplog):
    serde = JsonPlusSerializer(allowed_msgpack_modules=[Classification])
    result = Classifier(engine=FakeEngine(), labels=TEAMS).invoke("x")
    assert serde.loads_typed(serde.dumps_typed(result)) == result
    assert not caplog.records


def test_a_result_that_was_checkpointed_earlier_opens_whole():
    stored = (Path(__file__).parents[1] / "fixtures" / "classification.msgpack").read_bytes()
    serde = JsonPlusSerializer(allowed_msgpack_modules=[Classification])
    result = serde.loads_typed(("msgpack", stored))
    assert (type(result), result.label, result.candidates) == (Classification, "billing", [*TEAMS])
    assert [result.probabilities["billing"], result.confidence] == pytest.approx(
        [0.872] * 2, abs=1e-3
    )
