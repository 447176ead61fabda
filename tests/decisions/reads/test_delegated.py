"""Decisions by a `/v1/systemone` server or a LangChain decision model, on mocks."""

import pytest
from langchain_core import decisions as lc
from langchain_core.tools import StructuredTool

import pickcite
from langchain_pickcite import (
    ChatPickcite,
    Classifier,
    DecisionToolRetriever,
    PickciteDecisions,
    Route,
    Router,
)
from pickcite import EngineError, InputError, UnsupportedError
from pickcite.decisions import Question, Reader
from pickcite.decisions.reads.strategies import Names
from tests.mock_server import MockServer, refuse
from tests.samples import FERRY, JOBS, TEAMS


def judged(state, question):
    """An option is likely if the state names it, and a claim true if the evidence holds it."""
    text, criteria = str(state), question.get("criteria")
    if question["type"] == "noul":
        evidence, _, claim = text.partition("Claim: ")
        if text.startswith("Topic: "):
            topic, _, asked = text.removeprefix("Topic: ").partition("Input: ")
            return {"type": "noul", "noul": 0.99 if topic.split()[0] in asked else 0.01}
        holds = claim.strip(".") in evidence if claim else "!" in text
        return {"type": "noul", "noul": 0.99 if holds else 0.01}
    names = list(criteria) if question["type"] == "choice" else list(map(str, range(len(criteria))))
    weights = {name: 500 if name in text.split() else 1 + 2 * ("none" in name) for name in names}
    return {"probabilities": {name: w / sum(weights.values()) for name, w in weights.items()}}


def systemone(refusal="at most {} {}"):
    def reply(handler):
        asked = handler.body["questions"]
        if len(asked) > 64:
            return refuse(400, refusal.format(64, "questions"))(handler)
        for question in asked.values():
            if len(question.get("criteria", ())) > (
                most := 10 if question["type"] == "score" else 26
            ):
                return refuse(400, refusal.format(most, "options"))(handler)
        answers = {id_: judged(handler.body["state"], one) for id_, one in asked.items()}
        return handler.reply(200, {"answers": answers, "usage": {"input_tokens": 7}})

    return reply


class Hosted(lc.BaseDecisionModel):
    @property
    def _provider(self):
        return "test"

    def _classify(self, state, questions):
        answers = {id_: judged(state, one.model_dump()) for id_, one in questions.items()}
        rest = {"type": "choice", "choice": "", "confidence": 1}
        return lc.ClassifierResponse(
            model=self.model, answers={id_: rest | one for id_, one in answers.items()}
        )


@pytest.fixture
def mock():
    with MockServer("no tokenizer") as server:
        server.script += [systemone()] * 999
        yield server


@pytest.fixture(params=["server", "langchain"])
def decider(request, mock):
    if request.param == "langchain":
        return Hosted(model="hosted")
    return pickcite.connect(mock.url, protocol="systemone")


def test_a_router_routes(decider):
    router = Router(engine=decider, routes={name: Route(name) for name in TEAMS}, default="other")
    assert router.batch(["my login fails", "red leaves"]) == ["login", "other"]


def test_a_classifier_is_fitted_with_a_promise_and_saved(decider, tmp_path):
    truth = [list(TEAMS)[number % 3] for number in range(90)]
    texts = [f"{number * 7919:x} {label}" for number, label in enumerate(truth)]
    classifier = Classifier(engine=decider, labels=TEAMS)
    classifier.fit(texts, truth, max_error=0.1, progress=False).save(tmp_path / "saved.json")
    loaded = Classifier.load(tmp_path / "saved.json", engine=decider)
    assert loaded.invoke("1eef billing").label == "billing"
    assert loaded.report.coverage > 0.8


def test_tools_are_routed(decider):
    tools = [
        StructuredTool.from_function(lambda: "", name=n, description=d) for n, d in JOBS.items()
    ]
    found = DecisionToolRetriever(engine=decider, max_tools=1).retrieve("use set_alarm", tools)
    assert [hit.tool.name for hit in found] == ["set_alarm"]


def test_an_answer_is_checked(decider):
    answer = "Lost items are kept for 60 days. Lost items are sold at once."
    claims = pickcite.check_answer(decider, answer, FERRY).answer.claims
    assert [claim.verdict == "supported" for claim in claims] == [True, False]


def test_what_needs_more_than_decisions_is_refused_by_name(decider):
    with pytest.raises(UnsupportedError, match="for decisions only"):
        ChatPickcite(engine=decider).invoke("Hi")
    asked = {"state": "Hi", "questions": {"q": lc.Noul(instructions="Urgent?")}}
    with pytest.raises(UnsupportedError, match="a strategy of your own"):
        PickciteDecisions(engine=decider, strategy=Names()).invoke(asked)


@pytest.mark.parametrize("refusal", ["at most {} {}", "too large"])
async def test_more_than_the_server_takes_is_asked_in_rounds(mock, refusal):
    mock.script[:] = [systemone(refusal)] * 999
    reader = Reader(pickcite.connect(mock.url, protocol="systemone"))
    questions = [
        Question.choice("Which?", dict.fromkeys(f"o{number}" for number in range(900))),
        Question.score("How much?", [f"level {number}" for number in range(15)]),
        Question.choice("Which?", {"only": None}),
        *[Question.yes_no("Urgent?")] * 100,
    ]
    choice, score, only, *urgent = await reader.ask("o731 12 !", questions)
    assert (choice.choice, score.choice, only.choice) == ("o731", "12", "only")
    # What one question of all the options would have given.
    assert choice.probabilities["o731"] == pytest.approx(500 / (500 + 899))
    assert [answer.choice for answer in urgent] == ["yes"] * 100


@pytest.mark.parametrize(
    ("most", "refusal"),
    [
        (26, "it has {} options, but the served tokenizer and chat template can label at most 26"),
        (8, "questions.q0: too many options ({}), this model supports at most 8"),
    ],
    ids=["SGLang", "llama.cpp"],
)
async def test_a_limit_is_taken_from_each_servers_words_with_its_label_mass(mock, most, refusal):
    def reply(handler):
        [question] = handler.body["questions"].values()
        if (count := len(question["criteria"])) > most:
            return refuse(400, refusal.format(count))(handler)
        answer = judged(handler.body["state"], question) | {"x_label_mass": 0.4}
        return handler.reply(200, {"answers": {"q0": answer}})

    def one_by_one(handler):
        alone = len(handler.body["questions"]) == 1
        return (reply if alone else refuse(400, "this model answers exactly one question"))(handler)

    mock.script[:] = [one_by_one] * 99
    reader = Reader(pickcite.connect(mock.url, protocol="systemone"))
    [found] = await reader.ask("o31", [many(40)])
    assert (found.choice, found.label_mass) == ("o31", 0.4)


async def test_a_refusal_for_another_cause_lowers_no_limit_for_good(mock):
    def lenient(handler):
        asked = handler.body["questions"].items()
        handler.reply(200, {"answers": {id_: judged("o31", one) for id_, one in asked}})

    mock.script[:] = [refuse(400, "state is empty")] * 2 + [lenient]
    reader = Reader(pickcite.connect(mock.url, protocol="systemone"))
    with pytest.raises(InputError, match="state is empty"):
        await reader.ask("", [many(40)])
    [found] = await reader.ask("o31", [many(40)])
    assert (found.choice, len(mock.requests)) == ("o31", 3)


def many(count):
    return Question.choice("Which?", dict.fromkeys(f"o{number}" for number in range(count)))


async def test_data_is_sent_as_data_and_instructions_before_each_question(mock):
    engine = pickcite.connect(mock.url, protocol="systemone", model="named")
    asked = {"state": {"total": 3}, "questions": {"q": lc.Noul(instructions="Paid?")}}
    await PickciteDecisions(engine=engine, instructions="Be strict.").ainvoke(asked)
    question = {"type": "noul", "instructions": "Be strict.\n\nPaid?"}
    assert mock.requests == [
        {"model": "named", "state": {"total": 3}, "questions": {"q0": question}}
    ]


@pytest.mark.parametrize(
    ("fault", "error", "cause"),
    [
        (refuse(501, "The model does not support it"), UnsupportedError, "501: The model"),
        (refuse(400, "state is empty"), InputError, "state is empty"),
        (lambda handler: handler.reply(200, {"answers": {}}), EngineError, "each of yes, no"),
        (lambda handler: handler.reply(200, {"choices": []}), EngineError, "no decisions"),
    ],
)
async def test_a_fault_names_its_cause(mock, fault, error, cause):
    mock.script[:] = [fault]
    reader = Reader(pickcite.connect(mock.url, protocol="systemone"))
    with pytest.raises(error, match=cause):
        await reader.ask("Hi", [Question.yes_no("Urgent?")])
