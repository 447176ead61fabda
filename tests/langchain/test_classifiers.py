import json
import subprocess
import sys

import pytest
from langchain_core.messages import HumanMessage

from langchain_pickcite import Classifier, MultiLabelClassifier
from pickcite import InputError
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
    classifier.fit(*tickets(slice(5)), max_reads=40)
    texts, teams = tickets(slice(5, 7))
    results = classifier.batch(texts)
    assert [result.label for result in results] == teams
    assert sum(result.used_model for result in results) < len(texts) / 2
    assert 0 < classifier.report.reads <= 40


def test_a_fitted_promise_gives_the_same_answers_in_a_new_process(engine, tmp_path):
    classifier = Classifier(engine=engine, labels=TEAMS, strategy="names")
    classifier.fit(*tickets(), max_error=0.1, max_reads=120).save(tmp_path / "teams.json")
    assert "coverage" in str(classifier.report)
    texts = ["Please refund my hat", "The courier lost a pen", "qwzx plm"]
    command = [sys.executable, "-c", LOAD, tmp_path / "teams.json", engine.model]
    loaded = json.loads(subprocess.check_output(command, input=json.dumps(texts), text=True))
    for (label, probabilities), result in zip(loaded, classifier.batch(texts), strict=True):
        assert label == result.label
        assert probabilities == pytest.approx(result.probabilities, abs=1e-3)
    assert loaded[-1][0] is None
