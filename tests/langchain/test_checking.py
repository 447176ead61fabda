"""Checking the answers of another chat model."""

import pytest
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnablePassthrough
from langchain_core.tools import tool

from langchain_pickcite import CitationChecker, CitationMiddleware, read_citations
from pickcite import InputError
from tests.citations.scripted import literal
from tests.fakes import FakeEngine
from tests.langchain.test_citations import DOCUMENTS, notes

WRITTEN = "The ferry leaves at 9.15. The captain is Greek."


class Hosted(GenericFakeChatModel):
    def bind_tools(self, tools, **kwargs):
        return self


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_the_checker_follows_any_chat_model(provider):
    reply = AIMessage(WRITTEN, id="own", response_metadata={"model_provider": provider})
    write = (lambda inputs: inputs["question"]) | Hosted(messages=iter([reply]))
    chain = RunnablePassthrough.assign(answer=write) | CitationChecker(engine=FakeEngine(literal))
    message = chain.invoke({"question": "When?", "documents": DOCUMENTS})
    [first] = notes(message)
    assert (first["type"], first["title"]) == ("citation", "Page 4")
    assert message.text[first["start_index"] : first["end_index"]] == "The ferry leaves at 9.15"
    assert message.text == "The ferry leaves at 9.15 [4]. The captain is Greek [unverified]."
    assert [claim.verdict for claim in read_citations(message).claims] == ["supported", "not_found"]
    assert message.response_metadata["unsupported"] == ["The captain is Greek."]
    assert (message.id, read_citations(message).text) == ("own", message.text)


def test_another_models_blocks_keep_what_they_carried():
    own = {"type": "citation", "url": "https://a.org", "start_index": 4, "end_index": 11}
    blocks = [
        {"type": "reasoning", "reasoning": "Hm."},
        {
            "type": "text",
            "text": "The ferry leaves at 9.15. ",
            "id": "a",
            "extras": {"signature": "s"},
        },
        {"type": "text", "text": "The captain is Greek.", "id": "b", "annotations": [own]},
    ]
    inputs = {"answer": AIMessage(content_blocks=blocks), "documents": DOCUMENTS}
    message = CitationChecker(engine=FakeEngine(literal)).invoke(inputs)
    thought, first, second = message.content_blocks
    assert (thought, first["id"], first["extras"]["signature"]) == (blocks[0], "a", "s")
    assert first["text"] == "The ferry leaves at 9.15 [4]. "
    assert (second["id"], second["annotations"]) == ("b", [own])
    assert second["text"] == "The captain is Greek [unverified]."


def test_what_was_judged_comes_back_from_a_stored_message():
    inputs = {"answer": "The ferry leaves at 11.30.", "documents": DOCUMENTS}
    stored = CitationChecker(engine=FakeEngine(literal)).invoke(inputs).model_dump_json()
    answer = read_citations(AIMessage.model_validate_json(stored))
    [claim] = answer.claims
    assert [one.text for one in claim.evidence] == ["The ferry leaves at 9.15 every morning."]
    assert [answer.text[start:end] for start, end in claim.unsupported_spans] == ["11.30"]


def test_the_checker_names_what_is_missing():
    with pytest.raises(InputError, match="'answer' and 'documents'"):
        CitationChecker(engine=FakeEngine()).invoke(AIMessage(WRITTEN))


@tool(response_format="content_and_artifact")
def search(query: str):
    """Search the pages."""
    return "found", DOCUMENTS


@tool
def timetable(query: str):
    """Look up departures."""
    return "The ferry leaves at 9.15."


async def last_message(name, written=WRITTEN, **options):
    call = AIMessage("", tool_calls=[{"name": name, "args": {"query": "?"}, "id": "1"}])
    middleware = CitationMiddleware(engine=FakeEngine(literal), **options)
    agent = create_agent(
        Hosted(messages=iter([call, written])), [search, timetable], middleware=[middleware]
    )
    return (await agent.ainvoke({"messages": ["When?"]}))["messages"][-1]


@pytest.mark.parametrize(("name", "title"), [("search", "Page 4"), ("timetable", "timetable")])
async def test_the_middleware_cites_tools_results_and_drops_what_they_lack(name, title):
    message = await last_message(name, unsupported="drop")
    assert message.text.startswith("The ferry leaves at 9.15 [")
    assert "Greek" not in message.text
    assert [note["title"] for note in notes(message)] == [title]


async def test_the_middleware_leaves_an_answer_with_no_sources_alone():
    assert (await last_message("timetable", tools=["search"])).content == WRITTEN


async def test_dropping_everything_is_an_abstention():
    message = await last_message("search", "The captain is Greek.", unsupported="drop")
    assert message.text == "The sources do not answer this."
