from pathlib import Path

import pytest

from pickcite import Classifier, InputError, MultiLabelClassifier
from tests.decisions.classifier.test_gate import LABELS, clusters, fitted, texts
from tests.fakes import FakeEngine
from tests.samples import TEAMS, tickets

WEATHER = [f"Will it rain in town {number}?" for number in range(20)]


def test_a_new_kind_raises_an_alarm_and_is_the_first_group():
    new = texts("z", 0, 40)
    found = fitted().drift([*texts(LABELS, 100, 260), *new])
    assert found.alarm
    assert set(found.groups[0].texts) == set(new)
    assert "not like the examples" in str(found)
    assert "40 nearest to" in str(found)


@pytest.mark.parametrize("letters", [LABELS, "aaaaaaab"])
def test_familiar_inputs_raise_none_in_any_mix(letters):
    found = fitted().drift(texts(letters, 100, 300))
    assert not found.alarm
    assert str(found).startswith("No drift was found")


def test_a_file_without_texts_finds_the_same(tmp_path):
    classifier, batch = fitted(), [*texts(LABELS, 100, 160), *texts("z", 0, 15)]
    classifier.save(tmp_path / "a.json", texts=False)
    loaded = Classifier.load(tmp_path / "a.json", model="never/loaded", embeddings=clusters(1))
    assert loaded.drift(batch) == classifier.drift(batch)


def test_an_older_file_and_several_labels_are_tested_too():
    path = Path(__file__).parents[2] / "fixtures" / "classifier-v1-promise-nearest.json"
    known, teams = tickets(slice(8))
    several = MultiLabelClassifier(model="fake", labels=TEAMS)
    several.fit(known, [[team] for team in teams], max_reads=0)
    for classifier in (Classifier.load(path, model="fake"), several):
        found = classifier.drift([*known[::2], *WEATHER])
        assert found.alarm
        assert set(found.unfamiliar) >= set(WEATHER)


def test_what_cannot_be_tested_says_why():
    with pytest.raises(InputError, match=r"call fit\(\) first"):
        Classifier(engine=FakeEngine(), labels=TEAMS).drift(WEATHER)
    with pytest.raises(InputError, match="at least 20 inputs; got 3"):
        fitted().drift(WEATHER[:3])


def test_about_one_familiar_input_in_ten_counts_as_unfamiliar():
    assert 30 < len(fitted(count=200).drift(texts(LABELS, 1000, 1500)).unfamiliar) < 80
