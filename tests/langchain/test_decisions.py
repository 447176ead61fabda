import pytest
from langchain_core.decisions import Box, Choice, Noul, Score
from langchain_core.exceptions import ContextOverflowError
from langchain_core.load import dumps
from langchain_core.messages import AIMessage, HumanMessage

from langchain_pickcite import Classifier, PickciteDecisions
from pickcite import InputError, UnsupportedError
from tests.fakes import FakeEngine
from tests.samples import TEAMS, tickets

QUESTIONS = {
    "team": Choice(instructions="Which team should take this?", criteria=TEAMS),
    "money": Noul(instructions="Is this about a charge?"),
    "mood": Score(instructions="How does the writer feel?", criteria=["angry", "neutral", "happy"]),
}
STATES = ["I was charged twice. This is outrageous!", "Thank you so much, my parcel came early!"]


async def test_all_three_kinds_are_answered_sync_async_and_batched(small_engine):
    decisions = PickciteDecisions(engine=small_engine)
    requests = [{"state": state, "questions": QUESTIONS} for state in STATES]
    angry, glad = decisions.batch(requests)
    assert (angry.choices["team"].choice, glad.choices["team"].choice) == ("billing", "delivery")
    assert angry.nouls["money"].noul > glad.nouls["money"].noul
    assert angry.scores["mood"].score < glad.scores["mood"].score
    for again in (decisions.invoke(requests[0]), await decisions.ainvoke(requests[0])):
        assert again.nouls["money"].noul == pytest.approx(angry.nouls["money"].noul, abs=1e-3)


def test_diagnostics_survive_a_dump_and_explain_the_confidence(engine):
    decisions = PickciteDecisions(engine=engine, strategy="letters", instructions="Be fair.")
    response = decisions.invoke({"state": STATES[0], "questions": QUESTIONS})
    team, about = response.choices["team"], response.model_dump()["diagnostics"]["team"]
    assert team.confidence == pytest.approx(max(team.probabilities.values()) * about["label_mass"])
    assert about["input_tokens"] > about["cached_tokens"] >= 0
    assert about["output_tokens"] == 1
    assert response.usage["output_tokens"] == 3


def test_instructions_and_histories_reach_the_prompt():
    engine = FakeEngine()
    call = {"name": "refund", "args": {"order": 4}, "id": "1"}
    state = [HumanMessage("Help"), AIMessage("", tool_calls=[call])]
    PickciteDecisions(engine=engine, instructions="Be fair.").invoke(
        {"state": state, "questions": {"q": QUESTIONS["money"]}}
    )
    assert engine.read_prompts[0].startswith("<|start|>system\nBe fair.")
    assert 'user: Help\nassistant: calls refund({"order": 4})' in engine.read_prompts[0]


def test_a_box_is_refused_with_the_reason():
    with pytest.raises(UnsupportedError, match="Box"):
        PickciteDecisions(engine=FakeEngine()).invoke(
            {"state": "x", "questions": {"q": Box(instructions="Where?")}}
        )


def test_an_overflow_is_langchains_error():
    with pytest.raises(ContextOverflowError, match="holds 300"):
        PickciteDecisions(engine=FakeEngine(context=300)).invoke(
            {"state": "x" * 400, "questions": QUESTIONS}
        )


def test_serialization_holds_the_models_name_and_not_the_engine():
    saved = dumps(PickciteDecisions(engine=FakeEngine()))
    assert '"model": "fake"' in saved
    assert "Engine" not in saved


def fitted(labels, truth, **options):
    classifier = Classifier(model="never/loaded", labels=labels, **options)
    return classifier.fit(tickets()[0], truth, max_reads=0)


def test_fitted_classifiers_answer_their_questions_beside_the_model():
    teams, text = tickets()[1], "I was charged twice for a hat"
    classifiers = {
        "team": fitted(TEAMS, teams),
        "money": fitted([True, False], [team == "billing" for team in teams]),
        "mood": fitted(["angry", "neutral", "happy"], ["angry", "neutral", "happy", "happy"] * 30),
    }
    engine, questions = FakeEngine(), QUESTIONS | {"rude": Noul(instructions="Is it rude?")}
    response = PickciteDecisions(engine=engine, classifiers=classifiers).invoke(
        {"state": text, "questions": questions}
    )
    alone = {name: classifier.invoke(text) for name, classifier in classifiers.items()}
    team = response.choices["team"]
    assert (team.choice, team.confidence) == ("billing", alone["team"].confidence)
    assert response.nouls["money"].noul == alone["money"].probabilities[True] > 0.5
    assert response.scores["mood"].probabilities[0] == alone["mood"].probabilities["angry"]
    assert response.classifications == alone
    assert engine.read_prompts
    assert all("Is it rude?" in prompt for prompt in engine.read_prompts)


def test_a_classifier_is_a_question_by_itself_and_its_abstention_shows():
    team = fitted(TEAMS, tickets()[1], threshold=0.9)
    decisions = PickciteDecisions(model="never/loaded")
    response = decisions.invoke({"state": "qwzx plm", "questions": {"team": team}})
    assert response.choices["team"].probabilities.keys() == TEAMS.keys()
    assert response.classifications["team"].reason == "unsure"


def test_a_classifier_with_other_labels_than_its_question_is_refused():
    decisions = PickciteDecisions(model="fake", classifiers={"money": fitted(TEAMS, tickets()[1])})
    with pytest.raises(InputError, match=r"'money' needs a classifier with the labels \['yes'"):
        decisions.invoke({"state": "Hello", "questions": {"money": QUESTIONS["money"]}})


def test_classifiers_of_long_texts_share_the_state(small_engine):
    texts, teams = tickets(slice(1))
    long = [f"{'Dear team, I hope that you are well. ' * 30}{text}" for text in texts]
    questions = {
        "team": Classifier(engine=small_engine, labels=TEAMS, instructions="Which team?"),
        "money": Classifier(engine=small_engine, labels=["yes", "no"], instructions="A charge?"),
    }
    questions["team"].fit(long, teams, progress=False)
    questions["money"].fit(long, ["yes" if t == "billing" else "no" for t in teams], progress=False)
    state = f"{'Good morning to all of you at the shop. ' * 30}I was charged twice."
    response = PickciteDecisions(engine=small_engine).invoke(
        {"state": state, "questions": questions}
    )
    assert (response.choices["team"].choice, response.choices["money"].choice) == ("billing", "yes")
    used = response.diagnostics.values()
    computed = sum(one.input_tokens - one.cached_tokens for one in used)
    assert 300 < computed < 600
