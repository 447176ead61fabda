import json
import os
import zlib
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest

from pickcite import Classifier, InputError, MultiLabelClassifier
from pickcite.decisions.reads.strategies import Names
from tests.decisions.classifier.test_classifier import Team, make, noise
from tests.fakes import FakeEngine, by_last_character, prefers
from tests.samples import TEAMS, tickets

FIXTURES = Path(__file__).parents[2] / "fixtures"
ENGINE = FakeEngine(prefers({"qwzx plm": "login"}.get))


def load(path, engine, embeddings=None, **options):
    return Classifier.load(path, engine=engine, embeddings=embeddings, **options)


def letters(texts):
    return [[text.count(letter) for letter in "abcdefghiklnoprstuw"] for text in texts]


def shown_nearest(prompt, reply):
    """Goes by the examples that are shown, so that another prompt gives another answer."""
    return 1 + zlib.crc32((prompt + reply).encode()) % 5


SAVED = [
    ("v1", "ngrams", None, ENGINE),
    ("v1", "embeddings", letters, ENGINE),
    ("v1-promise", "nearest", None, FakeEngine(shown_nearest)),
    ("v2", "embeddings", letters, ENGINE),
    ("v2", "tokens", None, FakeEngine(by_last_character)),
    ("v3", "embeddings", letters, ENGINE),
]


@pytest.mark.parametrize(("version", "name", "embed", "engine"), SAVED)
def test_a_released_file_gives_the_answers_that_it_gave_also_when_saved_again(
    version, name, embed, engine, tmp_path
):
    expected = json.loads((FIXTURES / f"classifier-{version}-answers.json").read_text())[name]
    classifier = load(FIXTURES / f"classifier-{version}-{name}.json", engine, embed)
    classifier.save(tmp_path / "again.json")
    for one in (classifier, load(tmp_path / "again.json", engine, embed)):
        for result, answer in zip(one.classify_all([*expected]), expected.values(), strict=True):
            assert (result.label, result.candidates) == (answer["label"], answer["candidates"])
            assert result.probabilities == pytest.approx(answer["probabilities"], abs=1e-5)
        assert one.report.examples >= 60


def test_a_version_1_file_can_be_updated_and_keeps_its_promise():
    classifier = load(FIXTURES / "classifier-v1-promise-nearest.json", ENGINE)
    before, towns = classifier.examples, ("Oslo", "Lima", "Rome", "Pune", "Cork", "Riga")
    classifier.update([f"Will it rain in {town}" for town in towns], ["weather"] * 6)
    assert classifier.examples[: len(before)] == before
    assert "at most 20.0% of them are wrong" in str(classifier.report)
    [result] = classifier.classify_all(["Will it rain in Bern"])
    assert max(result.probabilities, key=result.probabilities.get) == "weather"


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_released_multi_label_file_gives_the_answers_that_it_gave(version):
    expected = json.loads((FIXTURES / f"multi-label-{version}-answers.json").read_text())
    classifier = MultiLabelClassifier.load(
        FIXTURES / f"multi-label-{version}.json", engine=ENGINE, embeddings=letters
    )
    for result, found in zip(classifier.classify_all([*expected]), expected.values(), strict=True):
        assert result.probabilities == pytest.approx(found, abs=1e-5)


def test_a_strategy_of_your_own_cannot_be_saved(tmp_path):
    with pytest.raises(InputError, match="holds no code"):
        make(strategy=Names(0.5)).save(tmp_path / "saved.json")


@pytest.fixture
def saved(tmp_path):
    truth = noise(30)
    classifier = make(truth.get, embeddings=letters)
    classifier.fit(truth, truth.values(), progress=False)
    classifier.save(tmp_path / "saved.json")
    return classifier, tmp_path / "saved.json"


def test_a_loaded_classifier_is_the_same(saved):
    classifier, path = saved
    loaded, texts = (
        load(path, FakeEngine(prefers(noise(30).get)), letters),
        [*noise(35), *tickets(slice(1))[0]],
    )
    assert loaded.classify_all(texts) == classifier.classify_all(texts)
    assert loaded.report == classifier.report


def test_an_enum_is_restored_when_it_is_passed(tmp_path):
    make(labels=Team, threshold=0.3).save(tmp_path / "saved.json")
    loaded = load(tmp_path / "saved.json", ENGINE, labels=Team)
    assert (loaded.labels, loaded.threshold) == (list(Team), 0.3)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:-20], "damaged"),
        (lambda text: text.replace("billing", "bulling"), "checksum"),
        (lambda text: text.replace('"version": 1', '"version": 4'), "version 4"),
        (lambda text: "[]", "not a saved"),
    ],
)
def test_a_damaged_file_is_refused_by_name(tmp_path, damage, cause):
    path = tmp_path / "broken.json"
    path.write_text(damage((FIXTURES / "classifier-v1-ngrams.json").read_text()))
    with pytest.raises(InputError, match=f"broken.json.*{cause}"):
        load(path, ENGINE)


def test_another_model_or_other_embeddings_are_refused():
    path = FIXTURES / "classifier-v1-embeddings.json"
    with pytest.raises(InputError, match="model fake, not other"):
        Classifier.load(path, model="other", embeddings=letters)
    with pytest.raises(InputError, match="with embeddings"):
        load(path, ENGINE)
    with pytest.raises(InputError, match="different embeddings"):
        load(path, ENGINE, lambda texts: [row[::-1] for row in letters(texts)])


def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "saved.json").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space"):
        make().save(tmp_path / "saved.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_file_knows_the_precision_that_it_was_fitted_at(tmp_path, recwarn):
    def running_in(precision):
        engine = FakeEngine(by_last_character)
        engine.precision = precision
        return engine

    path = tmp_path / "fitted.json"
    classifier = load(FIXTURES / "classifier-v2-tokens.json", running_in("float32"))
    classifier.update([], [], progress=False)
    classifier.save(path)
    load(path, running_in("bfloat16")).classify_all(["a"])
    assert not recwarn
    narrow = load(path, running_in("int8"))
    with pytest.warns(UserWarning, match="fitted in float32, but the model runs in int8"):
        narrow.classify_all(["a"])
    narrow.update([], [], progress=False)
    assert narrow.report.reads > 0
    narrow.classify_all(["a"])
    assert not recwarn


@pytest.mark.parametrize("name", ["embeddings", "unlabelled"])
def test_a_released_file_abstains_and_is_as_sure_as_it_was(name):
    expected = json.loads((FIXTURES / "classifier-v2-read-answers.json").read_text())[name]
    classifier = load(FIXTURES / f"classifier-v2-read-{name}.json", in_float32(), letters)
    for result, answer in zip(classifier.classify_all(expected), expected.values(), strict=True):
        assert (result.label, result.reason, result.used_model) == tuple(answer[:3])
        assert result.confidence == pytest.approx(answer[3], abs=1e-4)


def in_float32():
    engine = FakeEngine(shown_nearest)
    engine.precision = "float32"
    return engine


def test_what_a_released_file_had_read_is_not_read_again():
    engine = in_float32()
    classifier = load(FIXTURES / "classifier-v2-read-embeddings.json", engine, letters)
    classifier.update(["Where is my hat"], ["delivery"], progress=False)
    asked = [prompt for prompt in engine.read_prompts if "about this topic?" not in prompt]
    read = {text for text, _ in classifier.examples if any(f'"{text}"' in one for one in asked)}
    assert read == {"Where is my hat"}


@pytest.mark.parametrize("embeddings", [None, letters])
def test_a_file_without_texts_holds_none_and_gives_the_same_answers(tmp_path, embeddings):
    (texts, teams), engine, path = tickets(), FakeEngine(shown_nearest), tmp_path / "a.json"
    teams[0], others = "login", ["Call me on 555 0134", "My hat is torn"]
    classifier = Classifier(engine=engine, labels=TEAMS, embeddings=embeddings, none_of_these=True)
    classifier.fit(texts, teams, unlabelled=others, max_error=0.4, progress=False)
    classifier.save(path, texts=False)
    assert classifier.report.worth_labelling
    assert not [text for text in texts + others if text in path.read_text()]
    loaded, inputs = load(path, engine, embeddings), [*texts[:9], *others]
    assert loaded.classify_all(inputs) == classifier.classify_all(inputs)
    assert loaded.explain(texts[0]).nearest == []
    with pytest.raises(InputError, match="saved without its examples"):
        loaded.update(["Refund it"], ["billing"])


def test_an_older_file_is_updated_before_it_is_saved_without_texts(tmp_path):
    classifier = load(FIXTURES / "classifier-v2-embeddings.json", ENGINE, letters)
    with pytest.raises(InputError, match=r"update\(\[\], \[\]\)"):
        classifier.save(tmp_path / "a.json", texts=False)
    classifier.update([], []).save(tmp_path / "a.json", texts=False)
    assert "lamp" not in (tmp_path / "a.json").read_text()


@pytest.mark.parametrize(("before", "after"), [(None, 0o600), (0o644, 0o600), (0o640, 0o640)])
def test_a_file_with_texts_is_closed_to_others(saved, tmp_path, before, after):
    if before:
        (tmp_path / "a.json").touch()
        (tmp_path / "a.json").chmod(before)
    saved[0].save(tmp_path / "a.json")
    assert (tmp_path / "a.json").stat().st_mode & 0o777 == after


def test_no_match_stays_when_the_model_is_to_be_skipped_more(tmp_path):
    (texts, teams), path = tickets(slice(3)), tmp_path / "a.json"
    said = dict(zip(texts, teams, strict=True))
    engine = FakeEngine(prefers(lambda text: said.get(text, "none_of_these")))
    Classifier(engine=engine, labels=TEAMS, none_of_these=True).fit(texts, teams).save(path)
    assert load(path, engine, skip_model_above=0.5).classify("Refund the moon").reason == "no_match"
    with pytest.raises(InputError, match="cannot answer without the model"):
        load(path, engine, skip_model_above=0)


@pytest.mark.parametrize(("noise", "opens"), [(0.06, True), (0.2, False)])
def test_another_build_of_the_embeddings_is_taken_and_another_model_is_not(saved, noise, opens):
    def rebuilt(texts):
        rows = np.array(letters(texts), dtype=float)
        rows[:, 9] += noise * np.linalg.norm(rows, axis=1)
        return rows

    with nullcontext() if opens else pytest.raises(InputError, match="different embeddings"):
        assert load(saved[1], ENGINE, rebuilt).labels == [*TEAMS]


def test_after_a_fit_with_embeddings_they_answer_alone_from_95_percent(saved):
    assert json.loads(saved[1].read_text())["classifier"]["fit"]["skip_above"] == 0.95
