"""Input past a limit is refused before the engine sees it, and odd text is not a crash."""

import time

import pytest
from langchain_core.decisions import Choice, Noul

from langchain_pickcite import (
    ChatPickcite,
    Classifier,
    PickciteDecisions,
    Route,
    Router,
    TokenProducer,
)
from pickcite import InputError
from tests.fakes import FakeEngine

URGENT = {"urgent": Noul(instructions="Is it urgent?")}


def nested(depth):
    value = "x"
    for _ in range(depth):
        value = {"in": value}
    return value


def decide(engine, state, questions=URGENT):
    return PickciteDecisions(engine=engine).invoke({"state": state, "questions": questions})


def classify(engine, state):
    return Classifier(engine=engine, labels=["a", "b"]).invoke(state)


def route(engine, state):
    return Router(engine=engine, routes={"a": Route("a")}, default="b").invoke(state)


def cite(engine, text):
    llm = ChatPickcite(engine=engine, max_tokens=4, abstain_below=0)
    return llm.invoke(text, documents=[text, "The ferry leaves at nine."])


def count(engine, text):
    return TokenProducer(engine=engine).invoke([("user", text)])


@pytest.mark.parametrize(
    ("call", "make", "cause"),
    [
        *[(c, lambda: "x" * 50_000_000, "limit") for c in (decide, classify, route, cite, count)],
        *[(c, lambda: "x " * 1_500_000, "context") for c in (decide, classify, route, cite)],
        *[(c, lambda: nested(10_000), "nested") for c in (decide, classify, route)],
        (
            lambda e, q: decide(e, "x", q),
            lambda: {str(n): URGENT["urgent"] for n in range(401)},
            "400",
        ),
        (
            lambda engine, names: decide(
                engine, "x", {"q": Choice(instructions="?", criteria=names)}
            ),
            lambda: dict.fromkeys(map(str, range(1001))),
            "1,000",
        ),
        (
            lambda e, many: ChatPickcite(engine=e).invoke("?", documents=many),
            lambda: ["x"] * 501,
            "500",
        ),
    ],
)
def test_input_past_a_limit_is_refused_within_a_second(call, make, cause):
    engine, value = FakeEngine(), make()
    started = time.process_time()
    with pytest.raises(InputError, match=cause):
        call(engine, value)
    assert time.process_time() - started < 1
    assert engine.prompts == engine.read_prompts == []


@pytest.mark.parametrize("call", [decide, classify, route, cite, count])
def test_odd_text_gives_a_result_or_a_clear_error(engine, call):
    for text in ("", "a\x00b", "🙂👩‍👩‍👧"):
        assert call(engine, text)
    with pytest.raises(InputError, match="surrogate"):
        call(engine, "a\ud800")


def test_duplicate_labels_are_named():
    with pytest.raises(InputError, match="'a' is listed 2 times"):
        Classifier(engine=FakeEngine(), labels=["a", "b", "a"])
