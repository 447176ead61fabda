from types import SimpleNamespace

import pytest
from langchain_core.messages import HumanMessage, SystemMessage
from llama_index.core import PromptTemplate, Settings, SummaryIndex
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.base.llms.types import ChatMessage, CitableBlock, CitationBlock, TextBlock
from llama_index.core.callbacks import CallbackManager, CBEventType, LlamaDebugHandler
from llama_index.core.schema import TextNode
from llama_index.core.tools import FunctionTool, QueryEngineTool, RetrieverTool
from pydantic import BaseModel

from langchain_pickcite import ChatPickcite
from llama_index_pickcite import CitedQueryEngine, DecisionToolRetriever, Pickcite
from pickcite import InputError
from pickcite.verification import EngineVerifier
from tests.citations.scripted import literal
from tests.fakes import FakeEngine
from tests.samples import FERRY, JOBS
from tests.tools.models import ScriptedModel
from tests.tools.test_calls import spelt

QUESTION = "When does the ferry leave?"


class Person(BaseModel):
    """A person."""

    name: str
    age: int


async def test_chat_and_completion_agree_sync_async_and_streamed(engine):
    handler = LlamaDebugHandler()
    llm = Pickcite(engine=engine, max_tokens=8, callback_manager=CallbackManager([handler]))
    messages = [ChatMessage("Name a fruit.")]
    texts = [
        llm.chat(messages).message.content,
        (await llm.achat(messages)).message.content,
        "".join(piece.delta for piece in llm.stream_chat(messages)),
        "".join([piece.delta async for piece in await llm.astream_chat(messages)]),
        llm.complete("Name a fruit.").text,
        (await llm.acomplete("Name a fruit.")).text,
        list(llm.stream_complete("Name a fruit."))[-1].text,
        "".join([piece.delta async for piece in await llm.astream_complete("Name a fruit.")]),
    ]
    assert set(texts) == {texts[0]} != {""}
    assert len(handler.get_event_pairs(CBEventType.LLM)) == 8
    assert llm.metadata.context_window == engine.context_length


async def test_structured_prediction_is_forced_streamed_or_not(small_engine):
    llm, prompt = Pickcite(engine=small_engine), PromptTemplate("Hello! {name} is 31 years old.")
    expected = {"name": "Ada", "age": 31}
    assert llm.structured_predict(Person, prompt, name="Ada").model_dump() == expected
    assert (
        list(llm.stream_structured_predict(Person, prompt, name="Ada"))[-1].model_dump() == expected
    )
    stream = await llm.astream_structured_predict(Person, prompt, name="Ada")
    assert [person async for person in stream][-1].model_dump() == expected


def test_both_frameworks_render_the_same_ids(engine, monkeypatch):
    prompts, generate = [], engine.agenerate
    monkeypatch.setattr(
        engine,
        "agenerate",
        lambda prompt, *args, **kwargs: prompts.append(prompt) or generate(prompt, *args, **kwargs),
    )
    ChatPickcite(engine=engine, max_tokens=1).invoke(
        [SystemMessage("Answer in French"), HumanMessage("Name a fruit")]
    )
    Pickcite(engine=engine, max_tokens=1).chat(
        [ChatMessage("Answer in French", role="system"), ChatMessage("Name a fruit")]
    )
    turns = [
        {"role": "system", "content": "Answer in French"},
        {"role": "user", "content": "Name a fruit"},
    ]
    assert prompts == [engine.render(turns)] * 2


def test_both_frameworks_give_the_same_citations(small_engine):
    blocks = [CitableBlock(title="", source="", content=[TextBlock(text=text)]) for text in FERRY]
    ours = Pickcite(engine=small_engine, max_tokens=48).chat(
        [ChatMessage(blocks=[*blocks, TextBlock(text=QUESTION)])]
    )
    theirs = ChatPickcite(engine=small_engine, max_tokens=48).invoke(QUESTION, documents=FERRY)
    cited = [b.cited_content.text for b in ours.message.blocks if isinstance(b, CitationBlock)]
    assert ours.message.content == theirs.text
    assert cited == [note["cited_text"] for b in theirs.content_blocks for note in b["annotations"]]
    assert "9.15" in cited[0]


def test_it_serves_as_the_default_llm(small_engine, index):
    Settings.llm = Pickcite(engine=small_engine, max_tokens=32)
    assert "15" in str(index.as_query_engine().query(QUESTION))


async def test_an_agent_searches_and_cites(small_engine, index):
    search = RetrieverTool.from_defaults(
        index.as_retriever(), name="search", description="Look up facts about the ferry."
    )
    result = await FunctionAgent(
        tools=[search], llm=Pickcite(engine=small_engine, max_tokens=48)
    ).run("Look up when the ferry leaves.")
    assert [call.tool_name for call in result.tool_calls] == ["search"]
    assert (
        "9.15"
        in next(
            b for b in result.response.blocks if isinstance(b, CitationBlock)
        ).cited_content.text
    )


async def test_an_agent_over_a_cited_query_engine_cites_the_nodes():
    nodes = [TextNode(text=text, id_=f"node-{n}") for n, text in enumerate(FERRY, 1)]
    said = "The ferry leaves at 9.15."
    inner = Pickcite(engine=FakeEngine(literal, [said]))
    tool = QueryEngineTool.from_defaults(
        CitedQueryEngine.from_args(SummaryIndex(nodes), inner), "ask"
    )
    call = spelt("tagged", ("ask", {"input": QUESTION}))
    model = ScriptedModel("tagged", lambda text: said if "decks" in text else call)
    options = {"verifier": EngineVerifier(FakeEngine(literal)), "abstain_below": 0}
    result = await FunctionAgent(tools=[tool], llm=Pickcite(engine=model, **options)).run(QUESTION)
    assert str(result) == "The ferry leaves at 9.15 [1]."
    [citation] = (block for block in result.response.blocks if isinstance(block, CitationBlock))
    assert citation.source == "node-4"
    assert citation.cited_content.text == "The ferry leaves at 9.15 every morning."


async def test_an_agent_with_many_tools_retrieves_and_runs_the_right_one(small_engine, embed_model):
    tools = [
        FunctionTool.from_defaults(lambda: "Rain all day.", name, about)
        for name, about in JOBS.items()
    ]
    retriever = DecisionToolRetriever(
        tools, engine=small_engine, max_tools=1, embed_model=embed_model, shortlist=5
    )
    agent = FunctionAgent(
        tool_retriever=retriever, llm=Pickcite(engine=small_engine, max_tokens=24)
    )
    [call] = (await agent.run("What is the weather forecast?")).tool_calls
    assert (call.tool_name, call.tool_output.content) == ("get_weather", "Rain all day.")


async def test_an_agent_makes_a_second_call_from_the_first_ones_result(small_engine):
    def list_orders(customer_id: str) -> str:
        """List the ids of a customer's orders."""
        return '{"order_ids": [5207]}'

    def order_status(order_id: int) -> str:
        """Get the status of an order."""
        return "delayed"

    llm = Pickcite(engine=small_engine, max_tokens=48, policy="required")
    result = await FunctionAgent(tools=[list_orders, order_status], llm=llm).run(
        "List the orders of customer C-881, then get that order's status."
    )
    made = [call.tool_kwargs for call in result.tool_calls]
    assert made == [{"customer_id": "C-881"}, {"order_id": 5207}]
    assert "delayed" in result.response.content
    blocks = result.response.blocks
    assert "delayed" in [b.cited_content.text for b in blocks if isinstance(b, CitationBlock)]


def weather(city: str) -> str:
    """Get the weather."""
    return f"Rain in {city}."


CITIES = [("weather", {"city": "Oslo"}), ("weather", {"city": "Lima"})]


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize(("parallel", "cities"), [(True, ["Oslo", "Lima"]), (False, ["Oslo"])])
async def test_an_agents_choice_of_parallel_calls_is_honoured(streaming, parallel, cities):
    both = spelt("tagged", *CITIES)
    llm = Pickcite(engine=ScriptedModel("tagged", lambda text: "Wet." if "Rain" in text else both))
    options = {"allow_parallel_tool_calls": parallel, "streaming": streaming}
    result = await FunctionAgent(tools=[weather], llm=llm, **options).run("Go.")
    assert sorted(call.tool_kwargs["city"] for call in result.tool_calls) == sorted(cities)
    assert result.response.content == "Wet."


async def test_an_agent_that_would_call_for_ever_is_stopped_and_says_so():
    again = spelt("tagged", CITIES[0])
    engine = ScriptedModel("tagged", lambda text: "Stuck." if "No more tools" in text else again)
    result = await FunctionAgent(
        tools=[weather], llm=Pickcite(engine=engine, max_tool_calls=2)
    ).run("Go.")
    assert (len(result.tool_calls), result.response.content) == (2, "Stuck.")
    assert result.raw["reply"].end.max_tool_calls_reached


def test_calls_that_another_client_left_in_additional_kwargs_are_seen():
    function = SimpleNamespace(name="weather", arguments='{"city": "Oslo"}')
    calls = {"tool_calls": [SimpleNamespace(id="1", function=function)]}
    history = [
        ChatMessage("Oslo?"),
        ChatMessage(role="assistant", additional_kwargs=calls),
        ChatMessage("Rain.", role="tool", additional_kwargs={"tool_call_id": "1"}),
    ]
    engine = ScriptedModel("tagged", "Wet.")
    Pickcite(engine=engine).chat(history)
    assert spelt("tagged", CITIES[0]) in engine.prompts[-1]


def test_a_misspelt_option_is_named():
    with pytest.raises(InputError, match="temprature"):
        Pickcite(engine=FakeEngine()).complete("Hi", temprature=0)


def test_a_formatted_prompt_is_continued_as_it_is():
    engine, prompt = FakeEngine(replies=[" blue."]), "<|start|>assistant\nThe sea is"
    assert Pickcite(engine=engine).complete(prompt, formatted=True).text == " blue."
    assert engine.prompts == [prompt]
