import pytest
from langchain_core.decisions import Box, Choice, Noul, Score
from langchain_core.exceptions import ContextOverflowError
from langchain_core.load import dumps
from langchain_core.messages import AIMessage, HumanMessage

from langchain_pickcite import PickciteDecisions
from pickcite import UnsupportedError
from tests.fakes import FakeEngine
from tests.samples import TEAMS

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
