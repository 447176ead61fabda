"""Agents that finish tasks, on a real model. Faults and limits, on a scripted one."""

import json
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_core.messages import AIMessage, FunctionMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool
from pydantic import BaseModel, Field, field_validator

from langchain_pickcite import ChatPickcite
from pickcite import InputError
from tests.engines.test_schemas import SEARCH, nested
from tests.fakes import FakeEngine
from tests.tools.models import ScriptedModel
from tests.tools.test_calls import spelt


@tool
def get_weather(city: str) -> str:
    """Get the current weather in a city."""
    return {"Oslo": "4 degrees, rain"}.get(city, "27 degrees, sun")


@tool
def list_orders(customer_id: str) -> str:
    """List the ids of a customer's orders."""
    return '{"order_ids": [5207]}'


@tool
def order_status(order_id: int) -> str:
    """Get the status of an order."""
    return "delayed"


@tool
def refund_order(order_id: int) -> str:
    """Refund an order."""
    return "Refunded."


@tool
def fetch(url: Annotated[str, Field(pattern="^https://")]) -> str:
    """Fetch a web page."""
    return "A page."


class Weather(BaseModel):
    """The weather in a city."""

    city: str
    degrees: int


def run(llm, tools, request, **options):
    """The final state, and the values of each reply's calls."""
    state = create_agent(llm, tools, **options).invoke({"messages": [request]})
    replies = [message for message in state["messages"] if getattr(message, "tool_calls", None)]
    return state, [[(c["name"], *c["args"].values()) for c in m.tool_calls] for m in replies]


@pytest.fixture
def llm(small_engine):
    return ChatPickcite(engine=small_engine, max_tokens=48)


@pytest.mark.parametrize("strategy", [lambda schema: schema, ToolStrategy], ids=["auto", "tool"])
def test_a_structured_response_follows_one_call(llm, strategy):
    state, calls = run(
        llm, [get_weather], "What is the weather in Oslo?", response_format=strategy(Weather)
    )
    assert [call for [call] in calls if call[0] != "Weather"] == [("get_weather", "Oslo")]
    assert state["structured_response"] == Weather(city="Oslo", degrees=4)


def test_a_second_call_uses_the_first_ones_result(llm):
    request = "List the orders of customer C-881, then get that order's status."
    state, calls = run(llm, [list_orders, order_status], request)
    assert calls == [[("list_orders", "C-881")], [("order_status", 5207)]]
    assert "delayed" in state["messages"][-1].text


def test_two_calls_come_in_one_reply_unless_that_is_turned_off(llm):
    request = "The weather in Oslo and Madrid."
    first, *rest = llm.bind_tools([get_weather]).stream(request)
    reply = sum(rest, first)
    assert first.tool_call_chunks[0]["name"] == "get_weather"
    assert len(rest) > 4
    assert [call["args"] for call in reply.tool_calls] == [{"city": "Oslo"}, {"city": "Madrid"}]
    assert reply.response_metadata["call_probability"] > 0.9
    single = llm.bind_tools([get_weather], parallel_tool_calls=False).invoke(request)
    assert [call["args"] for call in single.tool_calls] == [{"city": "Oslo"}]


@pytest.mark.parametrize(
    ("bound", "asked", "arguments"),
    [
        (order_status, "Find order 412.", {"order_id": 412}),
        (fetch, "Fetch https://example.org/a.html", {"url": "https://example.org/a.html"}),
        (
            {"name": "search", "description": "Search for articles.", "parameters": SEARCH},
            "Search: whales, limit 3",
            {"query": "whales", "limit": 3},
        ),
    ],
    ids=["number", "pattern", "optional first"],
)
def test_arguments_have_the_users_values(llm, bound, asked, arguments):
    assert [call["args"] for call in llm.bind_tools([bound]).invoke(asked).tool_calls] == [
        arguments
    ]


def test_a_missing_value_is_asked_for_and_not_invented(llm):
    reply = llm.bind_tools([refund_order]).invoke("Please refund my order.")
    assert reply.tool_calls == []
    assert "which order" in reply.text


def test_a_high_none_above_makes_a_small_model_poll(small_engine):
    results = iter(["Still running. Call again.", "Finished, with 513 rows."])

    @tool
    def job_status(job_id: str) -> str:
        """Check whether a job has finished."""
        return next(results)

    llm = ChatPickcite(engine=small_engine, max_tokens=48, none_above=0.9)
    state, calls = run(llm, [job_status], "Check job J-2 until it has finished.")
    assert calls == [[("job_status", "J-2")]] * 2
    assert "513" in state["messages"][-1].text


def test_a_template_without_tools_still_calls_them(engine):
    llm = ChatPickcite(engine=engine, max_tokens=24).bind_tools([get_weather], tool_choice="any")
    assert llm.invoke("What is the weather in Oslo?").tool_calls[0]["args"] == {"city": "Oslo"}


OSLO = ("get_weather", {"city": "Oslo"})


def scripted(script, **settings):
    return ChatPickcite(engine=ScriptedModel("tagged", script), **settings)


def test_a_call_that_failed_can_be_made_again():
    results = iter(["Timed out.", "4 degrees"])

    @tool
    def get_weather(city: str) -> str:
        """Get the weather."""
        return next(results)

    llm = scripted(lambda prompt: "Cold." if "4 degrees" in prompt else spelt("tagged", OSLO))
    state, calls = run(llm, [get_weather], "Oslo?")
    assert (calls, state["messages"][-1].text) == ([[("get_weather", "Oslo")]] * 2, "Cold.")


@pytest.mark.parametrize("strategy", [ProviderStrategy, ToolStrategy])
def test_a_model_that_would_call_for_ever_gives_its_structured_response_at_the_limit(strategy):
    answer = {"city": "Oslo", "degrees": 4}

    def script(prompt):
        if "Reply with only JSON" in prompt:
            return json.dumps(answer)
        return spelt("tagged", ("Weather", answer) if '"name": "Weather"' in prompt else OSLO)

    llm = scripted(script, max_tool_calls=2)
    state, calls = run(llm, [get_weather], "Oslo?", response_format=strategy(Weather))
    assert calls.count([("get_weather", "Oslo")]) == 2
    assert state["structured_response"] == Weather(**answer)
    last = [message for message in state["messages"] if message.type == "ai"][-1]
    assert last.response_metadata["max_tool_calls_reached"]


class Never(BaseModel):
    degrees: int

    @field_validator("degrees")
    @classmethod
    def refuse(cls, value):
        raise ValueError("too cold")


@pytest.mark.parametrize(("max_tokens", "cause"), [(99, "too cold"), (3, "Never")])
def test_a_structured_response_that_is_never_valid_ends_in_an_error(max_tokens, cause):
    llm = scripted(
        spelt("tagged", ("Never", {"degrees": 4})), max_tool_calls=3, max_tokens=max_tokens
    )
    with pytest.raises(InputError, match=f"(?s)max_tool_calls=3.*{cause}"):
        run(llm, [], "Oslo?", response_format=ToolStrategy(Never))


@pytest.mark.parametrize("version", ["v0", "v1"])
def test_words_and_calls_in_one_reply_stay_apart(version):
    script = "Looking.\n" + spelt("tagged", OSLO, ("order_status", {"order_id": 7}))
    llm = scripted(script, output_version=version).bind_tools([get_weather, order_status])
    first, *rest = llm.stream("Go.")
    for reply in (llm.invoke("Go."), sum(rest, first)):
        assert reply.text == "Looking.\n"
        assert [call["args"] for call in reply.tool_calls] == [{"city": "Oslo"}, {"order_id": 7}]
        assert [block["type"] for block in reply.content_blocks] == ["text", *["tool_call"] * 2]


def test_a_call_that_is_cut_anywhere_is_never_run():
    script = spelt("tagged", ("get_weather", {"city": 'O"s\\'}))
    for max_tokens in range(1, len('{"city": "O\\"s\\\\"}') + 1):
        reply = scripted(script, max_tokens=max_tokens).bind_tools([get_weather]).invoke("Go.")
        assert (reply.tool_calls, len(reply.invalid_tool_calls)) == ([], 1)
        assert "max_tokens" in reply.invalid_tool_calls[0]["args"]


FUNCTION = {"name": "get_weather", "arguments": '{"city": "Oslo"}'}
RESULT = ToolMessage("4 degrees", tool_call_id="toolu_01")


def with_extra(**extra):
    """Past the constructor, which would parse some of them."""
    return AIMessage("").model_copy(update={"additional_kwargs": extra})


@pytest.mark.parametrize(
    "history",
    [
        [with_extra(tool_calls=[{"id": "toolu_01", "function": FUNCTION}]), RESULT],
        [with_extra(function_call=FUNCTION), FunctionMessage("4 degrees", name="get_weather")],
        [
            AIMessage([{"type": "tool_use", "id": "toolu_01", "name": OSLO[0], "input": OSLO[1]}]),
            RESULT,
        ],
        [AIMessage([{"type": "function_call", "call_id": "toolu_01", **FUNCTION}]), RESULT],
    ],
    ids=["additional_kwargs", "function_call", "tool_use", "responses"],
)
def test_another_providers_history_makes_the_same_prompt(history):
    def prompt(*messages):
        llm = scripted(lambda prompt: "Cold." if "4 degrees" in prompt else spelt("tagged", OSLO))
        assert llm.bind_tools([get_weather]).invoke([HumanMessage("?"), *messages]).text == "Cold."
        return llm.engine.prompts[-1]

    own = AIMessage("", tool_calls=[{"name": OSLO[0], "args": OSLO[1], "id": "toolu_01"}])
    assert prompt(*history) == prompt(own, RESULT)
    assert spelt("tagged", OSLO) in prompt(*history)


def test_the_profile_is_true_and_loads_nothing():
    assert ChatPickcite(engine=FakeEngine(context=900)).profile["max_input_tokens"] == 899
    profile = ChatPickcite(model="not/loaded", max_tokens=7).profile
    assert (profile["max_output_tokens"], profile["structured_output"]) == (7, True)
    assert "max_input_tokens" not in profile


def test_a_schema_nested_too_deep_is_refused_wherever_it_is_given():
    llm, schema = ChatPickcite(engine=FakeEngine()), nested(3000) | {"title": "Deep"}
    for attempt in (
        lambda: llm.bind_tools([schema]),
        lambda: llm.bind_tools([{"name": "deep", "parameters": schema}]),
        lambda: llm.with_structured_output(schema),
    ):
        with pytest.raises(InputError, match="nested deeper"):
            attempt()
