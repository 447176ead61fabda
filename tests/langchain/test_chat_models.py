from decimal import Decimal

import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.exceptions import OutputParserException
from langchain_core.load import dumpd, load
from langchain_core.tools import tool
from pydantic import BaseModel, Field, ValidationError

from langchain_pickcite import ChatPickcite
from pickcite import InputError
from tests.fakes import FakeEngine


class Verdict(BaseModel):
    why: str = Field(max_length=40, description="En bref, é")
    answer: bool


@tool
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def test_plain_chat_streams_tokens_and_known_arguments_take_effect(engine):
    llm = ChatPickcite(engine=engine, max_tokens=12)
    chunks = [chunk.text for chunk in llm.stream("Describe the sea.")]
    assert len(chunks) > 8
    assert "".join(chunks) == llm.invoke("Describe the sea.").text
    seeded = [
        llm.invoke("Describe the sea.", temperature=1.5, seed=seed).text for seed in (3, 3, 4)
    ]
    assert seeded[0] == seeded[1] != seeded[2]
    cut = llm.invoke("Describe the sea.", stop=[chunks[3]])
    assert cut.response_metadata["finish_reason"] == "stop_string"
    assert chunks[3] not in cut.text


def test_a_misspelt_option_is_named():
    with pytest.raises(InputError, match="temprature"):
        ChatPickcite(engine=FakeEngine()).invoke("Hi", temprature=0)
    with pytest.raises(ValidationError, match="temprature"):
        ChatPickcite(engine=FakeEngine(), temprature=0)


def test_json_keeps_its_order_and_cannot_loop_on_blanks(engine):
    structured = ChatPickcite(engine=engine, max_tokens=80).with_structured_output(
        Verdict, include_raw=True
    )
    result = structured.invoke("Reply with blank lines only.")
    assert isinstance(result["parsed"], Verdict)
    assert result["raw"].text.startswith('{"why": "')
    assert result["raw"].response_metadata["finish_reason"] == "stop"


def test_json_that_was_cut_is_an_error_and_never_a_guess():
    def cut():
        return ChatPickcite(engine=FakeEngine(replies=['{"a": 1, "b": 2'], finish="length"))

    with pytest.raises(OutputParserException, match="max_tokens"):
        cut().with_structured_output(Verdict).invoke("x")
    message = cut().bind_tools([add], tool_choice="add").invoke("x")
    assert (message.tool_calls, len(message.invalid_tool_calls)) == ([], 1)


async def test_json_grows_in_a_stream_and_a_cut_one_still_fails():
    def structured(text, schema=None, **how):
        llm = ChatPickcite(engine=FakeEngine(replies=[text], **how))
        return llm.with_structured_output(schema or Verdict.model_json_schema())

    whole = '{"why": "It is so.", "answer": true}'
    seen = list(structured(whole).stream("x"))
    assert {"why": "It is so."} in seen[:-1]
    assert seen[-1] == {"why": "It is so.", "answer": True}
    assert [one async for one in structured(whole).astream("x")] == seen
    assert list(structured(whole, Verdict).stream("x")) == [Verdict(why="It is so.", answer=True)]
    with pytest.raises(OutputParserException, match="max_tokens"):
        list(structured(whole[:12], finish="length").stream("x"))


def test_a_decimal_is_written_without_its_unit(engine):
    class Account(BaseModel):
        balance: Decimal

    structured = ChatPickcite(engine=engine, max_tokens=40).with_structured_output(Account)
    assert abs(structured.invoke("The balance is -12.50 euros.").balance) == Decimal("12.50")


def test_tool_choice_none_answers_and_an_unknown_name_is_an_error():
    llm = ChatPickcite(engine=FakeEngine(replies=["Three."]))
    assert llm.bind_tools([add], tool_choice="none").invoke("1+2").text == "Three."
    with pytest.raises(InputError, match="subtract"):
        llm.bind_tools([add], tool_choice="subtract").invoke("1+2")


def test_the_cache_tells_documents_and_settings_apart():
    engine, cache = FakeEngine(replies=["A [1].", "B [1].", "C [1]."]), InMemoryCache()

    def ask(source, **settings):
        llm = ChatPickcite(
            engine=engine, cache=cache, check_support=False, abstain_below=0, **settings
        )
        return llm.invoke("?", documents=[source]).text[0]

    assert [ask("a"), ask("a"), ask("b"), ask("a", seed=1)] == ["A", "A", "B", "C"]


def test_it_is_serialized_by_name_and_options_and_loads_back():
    saved = dumpd(ChatPickcite(engine=FakeEngine(), policy="auto", seed=3))
    loaded = load(saved, allowed_objects=[ChatPickcite], valid_namespaces=["langchain_pickcite"])
    assert (loaded.engine, loaded.model, loaded.policy, loaded.seed) == (None, "fake", "auto", 3)


def test_a_text_response_format_is_plain_text():
    llm = ChatPickcite(engine=FakeEngine(replies=["No JSON here."]))
    assert llm.invoke("Hi", response_format={"type": "text"}).text == "No JSON here."
