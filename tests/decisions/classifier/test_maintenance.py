"""A classifier's life after its first fit, on scripted models."""

import pytest

from pickcite import Classifier, InputError, MultiLabelClassifier
from tests.decisions.classifier.test_classifier import noise
from tests.fakes import FakeEngine, by_last_character, prefers
from tests.samples import TEAMS, tickets

WEATHER = [f"Will it rain in {town}" for town in ("Oslo", "Lima", "Rome", "Pune")]


@pytest.fixture
def fitted():
    return Classifier(model="never/loaded", labels=TEAMS).fit(*tickets(slice(3)), max_reads=0)


def coded(count):
    """Texts whose label is a matter of their last character."""
    return {f"{text}{'xyz'[n % 3]}": list(TEAMS)[n % 3] for n, text in enumerate(noise(count))}


def test_an_update_adds_labels_and_corrects_examples(fitted):
    fitted.update([*WEATHER, "please refund my lamp."], [*["weather"] * 4, "delivery"])
    assert fitted.report.examples == 36 + 4
    assert fitted.classify("Will it rain in Bern").label == "weather"
    assert fitted.classify("The courier lost a pen").label == "delivery"
    assert fitted.explain("Please refund my lamp").nearest[0].label == "delivery"


def test_a_failed_update_changes_nothing(fitted):
    with pytest.raises(InputError, match="misspelling of 'billing'"):
        fitted.update(["Refund it"], ["Billing"])
    with pytest.raises(InputError, match="needs at least"):
        fitted.update(WEATHER, ["weather"] * 4, max_error=0.01)
    assert (fitted.labels, fitted.report.examples) == (list(TEAMS), 36)


def test_a_fit_that_would_forget_examples_names_update(fitted):
    with pytest.warns(UserWarning, match=r"forgets 24 earlier examples.*update\(\)"):
        fitted.fit(*tickets(slice(1)), max_reads=0)


def test_the_read_of_fixed_tokens_teaches_what_the_names_cannot():
    texts, teams = map(list, zip(*coded(60).items(), strict=True))
    classifier = Classifier(engine=FakeEngine(by_last_character), labels=TEAMS)
    classifier.fit(texts[:45], teams[:45], progress=False)
    assert classifier.report.chosen == "n-grams + tokens"
    assert classifier.evaluate(texts[45:], teams[45:]).accuracy == 1


def test_only_new_texts_are_read_again_also_after_loading(tmp_path):
    truth, engine = noise(34), FakeEngine(prefers(noise(34).get))
    texts, teams = list(truth), list(truth.values())
    Classifier(engine=engine, labels=TEAMS).fit(texts[:30], teams[:30]).save(tmp_path / "a.json")
    engine.read_prompts.clear()
    loaded = Classifier.load(tmp_path / "a.json", engine=engine).update(texts[30:], teams[30:])
    assert loaded.report.reads == len(engine.read_prompts) == 2 * 4


def test_the_speed_setting_decides_how_often_the_model_is_read(tmp_path):
    truth, engine = noise(30), FakeEngine(prefers(noise(30).get))
    Classifier(engine=engine, labels=TEAMS).fit(truth, truth.values()).save(tmp_path / "a.json")
    assert Classifier.load(tmp_path / "a.json", engine=engine).classify("x").used_model
    quick = Classifier.load(tmp_path / "a.json", model="fake", skip_model_above=0)
    assert not quick.classify("x").used_model


def test_a_promise_refuses_another_speed_setting(tmp_path):
    classifier = Classifier(model="never/loaded", labels=TEAMS)
    classifier.fit(*tickets(), max_error=0.1, max_reads=0).save(tmp_path / "a.json")
    with pytest.raises(InputError, match="fit again"):
        Classifier.load(tmp_path / "a.json", model="never/loaded", skip_model_above=0.5)


async def test_evaluate_lists_the_misjudged_texts(fitted):
    texts = ["Please refund my hat", "The courier lost a pen", "Please refund my lamp"]
    report = await fitted.aevaluate(texts, ["billing", "login", "billing"])
    assert (report.accuracy, report.learnt_from) == (pytest.approx(2 / 3), 1)
    assert '"The courier lost a pen": login taken for delivery' in str(report)


async def test_explain_shows_the_signals_and_the_nearest_examples(fitted):
    found = await fitted.aexplain("The courier lost my lamp!")
    assert found.signals["n-grams"]["delivery"] > 0.8
    assert 'delivery: "The courier lost my lamp"' in str(found)


def test_the_report_points_out_a_mislabelled_example():
    texts, teams = tickets(slice(5))
    teams[texts.index("The courier lost my lamp")] = "login"
    report = Classifier(model="never/loaded", labels=TEAMS).fit(texts, teams, max_reads=0).report
    assert [one.text for one in report.mislabelled] == ["The courier lost my lamp"]
    assert '"The courier lost my lamp" is login, but looks like delivery' in str(report)


def test_inputs_of_a_new_kind_are_the_most_worth_labelling(fitted):
    fitted.update(unlabelled=[*tickets(slice(2, 6))[0], WEATHER[0]])
    assert WEATHER[0] in fitted.report.worth_labelling
    assert not set(fitted.report.worth_labelling) & set(tickets(slice(3))[0])


def test_several_labels_are_fitted_and_saved(tmp_path):
    texts, teams = tickets(slice(4))
    pairs = [(f"{texts[n]}. {texts[n - 4]}", {teams[n], teams[n - 4]}) for n in range(0, 48, 2)]
    more, sets = zip(*pairs, strict=True)
    classifier = MultiLabelClassifier(engine=FakeEngine(), labels=TEAMS)
    classifier.fit([*texts, *more, *WEATHER], [*([team] for team in teams), *sets, *[[]] * 4])
    classifier.save(tmp_path / "a.json")
    loaded = MultiLabelClassifier.load(tmp_path / "a.json", model="fake")
    both, none = loaded.classify_all(["The courier lost a pen. Please refund it", "Will it rain"])
    assert (set(both.labels), none.labels) == ({"billing", "delivery"}, [])
    with pytest.raises(InputError, match="Example 1 needs a list"):
        classifier.fit(texts, teams)


def test_several_labels_use_the_models_yes_or_no_where_it_helps():
    truth = noise(40)

    def weigh(prompt, reply):
        applies = any(text in prompt and f"Label: {team}" in prompt for text, team in truth.items())
        return 9.0 if reply.endswith("y") == applies and "Label:" in prompt else 1.0

    classifier = MultiLabelClassifier(engine=FakeEngine(weigh), labels=TEAMS)
    texts, teams = list(truth), [[team] for team in truth.values()]
    classifier.fit(texts[:30], teams[:30], progress=False)
    assert [result.labels for result in classifier.classify_all(texts[30:])] == teams[30:]


def test_several_labels_are_updated_evaluated_and_explained(tmp_path):
    texts, teams = tickets(slice(4))
    first = MultiLabelClassifier(model="never/loaded", labels=TEAMS)
    first.fit(texts, [[team] for team in teams], max_reads=0).save(tmp_path / "a.json")
    classifier = MultiLabelClassifier.load(tmp_path / "a.json", model="never/loaded")
    classifier.update(WEATHER, [["weather"]] * 4)
    found = classifier.evaluate(["Will it rain in Bern", texts[0]], [["weather"], list(TEAMS)])
    assert (found.accuracy, found.learnt_from) == (0.5, 1)
    assert "billing, delivery, login taken for billing" in str(found)
    assert classifier.explain("Will it rain in Bern").nearest[0].label == ["weather"]


@pytest.mark.parametrize("kind", [Classifier, MultiLabelClassifier])
def test_one_text_is_not_taken_for_a_batch(kind):
    with pytest.raises(InputError, match="list of texts, not one"):
        kind(engine=FakeEngine(), labels=TEAMS).classify_all("refund me")


def test_long_examples_are_read_before_the_question_so_that_questions_share_them():
    truth = {f"{text} " * 30: team for text, team in noise(24).items()}
    engine = FakeEngine(prefers(truth.get))
    Classifier(engine=engine, labels=TEAMS).fit(truth, truth.values(), progress=False)
    first = next(iter(truth))
    starts = [prompt.index(first) for prompt in engine.read_prompts if first in prompt]
    assert starts == [len('<|start|>user\nInput: "')] * 2
