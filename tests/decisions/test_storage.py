import json
import os
from pathlib import Path

import pytest

from pickcite import InputError
from pickcite.decisions import storage
from pickcite.engines.loading import EngineSource
from tests.decisions.test_classifier import Team, make, noise
from tests.fakes import FakeEngine, prefers
from tests.samples import tickets

FIXTURES = Path(__file__).parents[1] / "fixtures"
SOURCE = EngineSource(FakeEngine(prefers({"qwzx plm": "login"}.get)))


def letters(texts):
    return [[text.count(letter) for letter in "abcdefghiklnoprstuw"] for text in texts]


@pytest.mark.parametrize(("name", "embed"), [("ngrams", None), ("embeddings", letters)])
async def test_a_version_1_file_gives_the_answers_that_it_gave_when_saved(name, embed):
    expected = json.loads((FIXTURES / "classifier-v1-answers.json").read_text())[name]
    classifier = storage.load(FIXTURES / f"classifier-v1-{name}.json", SOURCE, embed)
    for result, answer in zip(
        await classifier.classify(list(expected)), expected.values(), strict=True
    ):
        assert (result.label, result.candidates) == (answer["label"], answer["candidates"])
        assert result.probabilities == pytest.approx(answer["probabilities"], abs=1e-5)
    assert classifier.report.examples == 60


@pytest.fixture
async def saved(tmp_path):
    truth = noise(30)
    classifier = make(truth.get, embed=letters)
    await classifier.fit(truth, truth.values(), progress=False)
    classifier.save(tmp_path / "saved.json")
    return classifier, tmp_path / "saved.json"


async def test_a_loaded_classifier_is_the_same(saved):
    classifier, path = saved
    loaded, texts = (
        storage.load(path, classifier.source, letters),
        [*noise(35), *tickets(slice(1))[0]],
    )
    assert await loaded.classify(texts) == await classifier.classify(texts)
    assert loaded.report == classifier.report


def test_an_enum_is_restored_when_it_is_passed(tmp_path):
    make(labels=Team, threshold=0.3).save(tmp_path / "saved.json")
    loaded = storage.load(tmp_path / "saved.json", SOURCE, labels=Team)
    assert (list(loaded.labels.values.values()), loaded.threshold) == (list(Team), 0.3)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:-20], "damaged"),
        (lambda text: text.replace("billing", "bulling"), "checksum"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "version 2"),
        (lambda text: "[]", "not a saved"),
    ],
)
def test_a_damaged_file_is_refused_by_name(tmp_path, damage, cause):
    path = tmp_path / "broken.json"
    path.write_text(damage((FIXTURES / "classifier-v1-ngrams.json").read_text()))
    with pytest.raises(InputError, match=f"broken.json.*{cause}"):
        storage.load(path, SOURCE)


def test_another_model_or_other_embeddings_are_refused():
    path = FIXTURES / "classifier-v1-embeddings.json"
    with pytest.raises(InputError, match="model fake, not other"):
        storage.load(path, EngineSource(model="other"), letters)
    with pytest.raises(InputError, match="with embeddings"):
        storage.load(path, SOURCE)
    with pytest.raises(InputError, match="different embeddings"):
        storage.load(path, SOURCE, lambda texts: [row[::-1] for row in letters(texts)])


def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "saved.json").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space"):
        make().save(tmp_path / "saved.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
