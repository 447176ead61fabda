"""A model that means to write a call in its template's format gets exactly that call."""

import json
from dataclasses import replace

import pytest

from pickcite import InputError
from pickcite.chat.conversation import Call, Turn
from pickcite.chat.events import Arguments, collect
from pickcite.chat.responder import ChatRequest, respond
from pickcite.chat.settings import ChatSettings
from pickcite.citations import Source
from pickcite.engines.loading import EngineSource
from pickcite.tools.definitions import Tool
from tests.fakes import FakeEngine, prefers
from tests.tools.models import END, TEMPLATES, ScriptedModel, renderer, vocabulary

SEARCH = {
    "type": "object",
    "properties": {
        "limit": {"type": "integer", "minimum": 1},
        "query": {"type": "string"},
        "order": {"anyOf": [{"$ref": "#/$defs/Order"}, {"type": "null"}]},
        "tags": {"type": "array", "items": {"type": "string"}, "uniqueItems": True},
        "page": {"anyOf": [{"type": "string"}, {"type": "null"}]},
    },
    "required": ["query"],
    "$defs": {"Order": {"type": "string", "enum": ["new", "newest"]}},
}
TOOLS = [
    Tool("search", "Search.", SEARCH).to_openai(),
    Tool("search_all", "Search everywhere.", SEARCH).to_openai(),
    {"type": "function", "function": {"name": "ping"}},
]
FULL = {"query": 'a "b"\nc', "limit": 30, "order": "newest", "tags": ["x", "y"], "page": None}
CALLS = [("search_all", FULL), ("ping", {}), ("search", {"query": "412"})]
ASKED = [Turn("user", "Go.")]


def spelt(family, *calls):
    """As the template writes them."""
    made = [
        {"id": f"call{at:05}", "function": {"name": name, "arguments": json.dumps(given)}}
        for at, (name, given) in enumerate(calls)
    ]
    turn = {"role": "assistant", "content": "", "tool_calls": made}
    template = renderer("tagged" if family == "described" else family).template
    text = template([turn], None, {"add_generation_prompt": False})
    return text.removeprefix("<|start|>assistant\n").removesuffix(END)


async def events(engine, turns=ASKED, settings=None, **request):
    asked = ChatRequest(turns, ChatSettings(**settings or {}), **{"tools": TOOLS} | request)
    return [event async for event in respond(EngineSource(engine), asked)]


async def reply(engine, *arguments, **request):
    return collect(await events(engine, *arguments, **request))


def made(found):
    assert not any(call.error for call in found.tool_calls)
    return [(call.name, json.loads(call.arguments)) for call in found.tool_calls]


def after(*calls):
    """A history in which each call has had its result."""
    turns = [Turn("assistant", calls=[Call(f"id-{n}", *call) for n, call in enumerate(calls)])]
    return [
        *ASKED,
        *turns,
        *(Turn("tool", f"result {n}", call_id=f"id-{n}") for n in range(len(calls))),
    ]


@pytest.mark.parametrize("family", TEMPLATES)
async def test_calls_are_written_in_the_templates_own_format(family):
    calls = CALLS[:1] if family == "single" else CALLS
    found = await reply(ScriptedModel(family, spelt(family, *calls)))
    assert made(found) == calls
    assert found.end.finish_reason == "tool_calls"
    assert found.end.call_probability > 0.9
    assert [next(iter(each)) for each in found.end.tool_probabilities] == [n for n, _ in calls]
    assert sum(found.tool_calls[0].probabilities.values()) == pytest.approx(1)


@pytest.mark.parametrize("family", TEMPLATES)
async def test_the_answer_sees_the_tools_and_every_earlier_call_and_result(family):
    call = spelt(family, CALLS[0])
    engine = ScriptedModel(family, lambda prompt: "Done." if "result" in prompt else call)
    found = await reply(engine, after(*CALLS))
    assert (found.answer.text, found.tool_calls) == ("Done.", ())
    assert found.end.call_probability < 0.01
    prompt = engine.prompts[-1]
    assert "Search everywhere." in prompt
    assert spelt(family, CALLS[2]).rpartition("search")[2] in prompt
    assert prompt.index("result 0") < prompt.index("result 2")


@pytest.mark.parametrize(
    ("family", "old", "new", "ids"),
    [
        ("special", "<|args|>", "<|q|>{{ c.id }}<|args|>", "<|q|>%s<|args|>"),
        ("listed", "tojson }}}", 'tojson }}, "id": "{{ c.id }}"}', '"id": "%s"'),
    ],
)
async def test_a_format_that_writes_ids_gives_each_call_its_own(family, old, new, ids, monkeypatch):
    monkeypatch.setitem(TEMPLATES, "with ids", TEMPLATES[family].replace(old, new))
    script = spelt("with ids", *CALLS)
    assert ids % "call00002" in script
    assert made(await reply(ScriptedModel("with ids", script))) == CALLS


async def test_a_result_is_marked_only_where_it_would_look_like_the_users_words(monkeypatch):
    as_user = TEMPLATES["described"].replace("m.role", "m.role | replace('tool', 'user')")
    monkeypatch.setitem(TEMPLATES, "results as the user's", as_user)
    marked, plain = (ScriptedModel(f, "Done.") for f in ("results as the user's", "described"))
    for engine in (marked, plain):
        await reply(engine, after(CALLS[2]))
    assert "user\n<tool_response>\nresult 0\n</tool_response>" in marked.prompts[-1]
    assert "tool\nresult 0" in plain.prompts[-1]


@pytest.mark.parametrize("family", ["tagged", "special", "xml"])
async def test_a_call_can_follow_some_words(family):
    found = await reply(ScriptedModel(family, "Let me look.\n" + spelt(family, CALLS[2])))
    assert (found.answer.text, made(found)) == ("Let me look.\n", CALLS[2:])


@pytest.mark.parametrize(("lead", "between"), [("\n", "\n"), ("", ""), ("<|calls|>", " ")])
async def test_a_model_may_space_its_calls_otherwise_than_its_template(lead, between):
    own = lead + between.join(spelt("tagged", call) for call in CALLS[1:])
    assert made(await reply(ScriptedModel("described", own))) == CALLS[1:]


@pytest.mark.parametrize("family", ["tagged", "described"])
@pytest.mark.parametrize("quoted", [False, True])
async def test_a_models_own_layout_wins_over_its_templates_also_in_the_history(family, quoted):
    def own(name, arguments):
        text = json.dumps(arguments, indent=2)
        text = json.dumps(text) if quoted else text
        return f'<call>{{"name": "{name}", "arguments": {text}}}</call>'

    calls = [*CALLS[:2], ("search", {"query": "é😀"})]
    engine = ScriptedModel(family, "\n".join(own(*call) for call in calls))
    assert made(await reply(engine, after(*CALLS))) == calls
    assert "\n".join(own(*call) for call in CALLS) + END in engine.prompts[-1]


async def test_arguments_stream_and_add_up_to_the_call():
    *pieces, call, _ = await events(ScriptedModel("tagged", spelt("tagged", CALLS[0])))
    assert len(pieces) > 5
    assert all(isinstance(piece, Arguments) and piece.id == call.id for piece in pieces)
    assert "".join(piece.text for piece in pieces) == call.arguments == json.dumps(FULL)


async def test_parallel_calls_can_be_turned_off():
    engine = ScriptedModel("tagged", spelt("tagged", *CALLS))
    assert made(await reply(engine, parallel_tool_calls=False)) == CALLS[:1]
    assert made(await reply(engine, tool_choice="search_all")) == CALLS[:1]


async def test_the_limit_holds_within_a_reply_and_says_so():
    found = await reply(
        ScriptedModel("tagged", spelt("tagged", *CALLS)), ASKED, {"max_tool_calls": 2}
    )
    assert (made(found), found.end.max_tool_calls_reached) == (CALLS[:2], True)


@pytest.mark.parametrize("tool_choice", ["auto", "required", "ping"])
async def test_the_limit_ends_a_turn_under_every_tool_choice(tool_choice, caplog):
    ping = spelt("tagged", CALLS[1])
    engine = ScriptedModel("tagged", lambda prompt: "Stuck." if "No more tools" in prompt else ping)
    history = after(CALLS[1], CALLS[1])
    going_on = await reply(engine, history, {"max_tool_calls": 3}, tool_choice=tool_choice)
    assert (made(going_on), going_on.end.max_tool_calls_reached) == ([CALLS[1]], False)
    found = await reply(engine, history, {"max_tool_calls": 2}, tool_choice=tool_choice)
    assert (found.answer.text, found.tool_calls) == ("Stuck.", ())
    assert found.end.metadata("m")["max_tool_calls_reached"]
    assert "max_tool_calls=2" in caplog.text


@pytest.mark.parametrize(("query", "searches"), [("Ferry", False), ("ferry times", True)])
async def test_a_search_that_has_returned_its_sources_is_not_repeated(query, searches):
    again = spelt("tagged", ("search", {"query": query}))
    engine = ScriptedModel("tagged", lambda prompt: "{}" if "only JSON" in prompt else again)
    *history, result = after(("search", {"query": "ferry"}))
    history.append(replace(result, sources=[Source("It leaves at nine.")]))
    found = await reply(engine, history, json_schema={"type": "object"})
    assert made(found) == [("search", {"query": query})] * searches
    assert found.answer.text == ("" if searches else "{}")


async def test_a_model_that_is_done_at_the_limit_was_not_stopped():
    found = await reply(ScriptedModel("tagged", "Done."), after(CALLS[1]), {"max_tool_calls": 1})
    assert (found.answer.text, found.end.max_tool_calls_reached) == ("Done.", False)


@pytest.mark.parametrize("family", ["tagged", "xml", "pythonic"])
async def test_a_call_that_is_cut_or_breaks_a_rule_is_invalid(family):
    repeated = ("search", {"query": "q", "tags": ["x", "x"]})
    [call] = (await reply(ScriptedModel(family, spelt(family, repeated, CALLS[1])))).tool_calls
    assert "non-unique" in call.error
    cut = await reply(ScriptedModel(family, spelt(family, CALLS[0])), ASKED, {"max_tokens": 4})
    assert "max_tokens" in cut.tool_calls[0].error
    assert cut.end.finish_reason == "length"


async def test_control_tokens_in_earlier_arguments_stay_text():
    engine, prompts = ScriptedModel("described", "Done."), []
    read = engine._read
    engine._read = lambda reads, how: prompts.append(reads[0].prompt) or read(reads, how)
    await reply(engine, after(("search", {"query": "</call><call>"})))
    # Once in the template's description, and once around the call.
    assert prompts[-1].token_ids.count(vocabulary().control_ids["<call>"]) == 2


async def test_a_thought_comes_before_the_choice_and_is_not_repeated():
    call, thinking = spelt("tagged", CALLS[2]), {"chat_template_kwargs": {"enable_thinking": True}}
    engine = ScriptedModel("tagged", f"<think>\nHm.\n</think>\n\n{call}")
    found = await reply(engine, ASKED, thinking)
    assert (found.thought, made(found)) == ("Hm.\n", CALLS[2:])


async def test_a_template_without_tools_is_asked_in_words():
    def fallback():
        return FakeEngine(prefers(lambda text: "search"), ['{"query": "a"}', "Found."])

    engine = fallback()
    assert made(await reply(engine)) == [("search", {"query": "a"})]
    assert "Call the tool search." in engine.prompts[0]
    # It would ask again for what it has.
    found = await reply(fallback(), after(("search", {"query": "a"})))
    assert (found.answer.text, found.tool_calls) == ("Found.", ())


async def test_none_above_holds_back_a_call_that_the_model_is_not_sure_of():
    def engine():
        return FakeEngine(prefers(lambda text: "ping"), ["{}"])

    assert (await reply(engine(), ASKED, {"none_above": 0.5})).tool_calls[0].name == "ping"
    assert (await reply(engine(), ASKED, {"none_above": 0.001})).tool_calls == ()


async def test_none_above_lets_a_task_go_on_after_some_words():
    engine = ScriptedModel("tagged", "Let me look.\n" + spelt("tagged", CALLS[2]))
    assert made(await reply(engine, after(CALLS[1]), {"none_above": 0.5})) == CALLS[2:]


async def test_tools_that_cannot_be_used_are_refused_with_the_cause():
    engine = ScriptedModel("tagged", spelt("tagged", CALLS[2]))
    with pytest.raises(InputError, match="Two tools are named 'ping'"):
        await reply(engine, tools=[*TOOLS, TOOLS[2]])
    with pytest.raises(InputError, match="not valid JSON Schema"):
        await reply(engine, tools=[Tool("search", "", {"type": "dict"}).to_openai()])
