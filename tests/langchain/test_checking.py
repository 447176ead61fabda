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
    first, second = notes(message)
    assert (first["type"], first["title"]) == ("citation", "Page 4")
    assert message.text[first["start_index"] : first["end_index"]] == "The ferry leaves at 9.15"
    assert (first["extras"]["verdict"], second["extras"]["verdict"]) == ("supported", "not_found")
    assert message.response_metadata["unsupported"] == ["The captain is Greek."]
    assert (message.id, read_citations(message).text) == ("own", message.text)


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
