import json
import os
import zlib
from pathlib import Path

import pytest

from pickcite import InputError
from pickcite.decisions import multi_label_storage, storage
from pickcite.decisions.reads.strategies import Names
from pickcite.engines.loading import EngineSource
from tests.decisions.test_classifier import Team, make, noise
from tests.fakes import FakeEngine, by_last_character, prefers
from tests.samples import tickets

FIXTURES = Path(__file__).parents[1] / "fixtures"
SOURCE = EngineSource(FakeEngine(prefers({"qwzx plm": "login"}.get)))


def letters(texts):
    return [[text.count(letter) for letter in "abcdefghiklnoprstuw"] for text in texts]


def shown_nearest(prompt, reply):
    """Goes by the examples that are shown, so that another prompt gives another answer."""
    return 1 + zlib.crc32((prompt + reply).encode()) % 5


SAVED = [
    ("v1", "ngrams", None, SOURCE),
    ("v1", "embeddings", letters, SOURCE),
    ("v1-promise", "nearest", None, EngineSource(FakeEngine(shown_nearest))),
    ("v2", "embeddings", letters, SOURCE),
    ("v2", "tokens", None, EngineSource(FakeEngine(by_last_character))),
]


@pytest.mark.parametrize(("version", "name", "embed", "source"), SAVED)
async def test_a_released_file_gives_the_answers_that_it_gave_also_when_saved_again(
    version, name, embed, source, tmp_path
):
    expected = json.loads((FIXTURES / f"classifier-{version}-answers.json").read_text())[name]
    classifier = storage.load(FIXTURES / f"classifier-{version}-{name}.json", source, embed)
    classifier.save(tmp_path / "again.json")
    for one in (classifier, storage.load(tmp_path / "again.json", source, embed)):
        for result, answer in zip(await one.classify([*expected]), expected.values(), strict=True):
            assert (result.label, result.candidates) == (answer["label"], answer["candidates"])
            assert result.probabilities == pytest.approx(answer["probabilities"], abs=1e-5)
        assert one.report.examples >= 60


async def test_a_version_1_file_can_be_updated_and_keeps_its_promise():
    classifier = storage.load(FIXTURES / "classifier-v1-promise-nearest.json", SOURCE)
    before, towns = classifier.examples, ("Oslo", "Lima", "Rome", "Pune", "Cork", "Riga")
    await classifier.update([f"Will it rain in {town}" for town in towns], ["weather"] * 6)
    assert classifier.examples[: len(before)] == before
    assert "at most 20.0% of them are wrong" in str(classifier.report)
    [result] = await classifier.classify(["Will it rain in Bern"])
    assert max(result.probabilities, key=result.probabilities.get) == "weather"


async def test_a_released_multi_label_file_gives_the_answers_that_it_gave():
    expected = json.loads((FIXTURES / "multi-label-v1-answers.json").read_text())
    classifier = multi_label_storage.load(FIXTURES / "multi-label-v1.json", SOURCE, letters)
    for result, found in zip(
        await classifier.classify([*expected]), expected.values(), strict=True
    ):
        assert result.probabilities == pytest.approx(found, abs=1e-5)


def test_a_strategy_of_your_own_cannot_be_saved(tmp_path):
    with pytest.raises(InputError, match="holds no code"):
        make(strategy=Names(0.5)).save(tmp_path / "saved.json")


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
        (lambda text: text.replace('"version": 1', '"version": 3'), "version 3"),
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


async def test_a_file_knows_the_precision_that_it_was_fitted_at(tmp_path, recwarn):
    def running_in(precision):
        engine = FakeEngine(by_last_character)
        engine.precision = precision
        return EngineSource(engine)

    path = tmp_path / "fitted.json"
    classifier = storage.load(FIXTURES / "classifier-v2-tokens.json", running_in("float32"))
    await classifier.update([], [], progress=False)
    classifier.save(path)
    await storage.load(path, running_in("bfloat16")).classify(["a"])
    assert not recwarn
    narrow = storage.load(path, running_in("int8"))
    with pytest.warns(UserWarning, match="fitted in float32, but the model runs in int8"):
        await narrow.classify(["a"])
    await narrow.update([], [], progress=False)
    assert narrow.report.reads > 0
    await narrow.classify(["a"])
    assert not recwarn
