"""Any chat model writes, and pickcite checks."""

import subprocess
import sys

import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph

from langchain_pickcite import ChatPickcite, CitedAnswer, CitedChat, read_citations
from pickcite import InputError
from tests.writers import CHECKED, PAGES, WRITTEN, Literal

ASKED = {"question": "When does the ferry leave?", "documents": PAGES}


def other(*replies, **options):
    return GenericFakeChatModel(messages=iter(replies), **options)


def test_its_markers_are_corrected_and_an_invented_claim_is_marked():
    message = CitedAnswer(other(WRITTEN), verifier=Literal()).invoke(ASKED)
    assert message.text == CHECKED
    assert [one.evidence for one in read_citations(message).citations] == [
        "The ferry leaves at 9.15."
    ]
    dropping = CitedAnswer(other(WRITTEN).with_retry(), verifier=Literal(), unsupported="drop")
    assert "Greek" not in "".join(chunk.text for chunk in dropping.stream(ASKED))


def test_an_engine_checks_it(small_engine):
    message = CitedAnswer(other(WRITTEN), engine=small_engine).invoke(ASKED)
    assert message.text == CHECKED


def test_a_sentence_that_its_provider_cut_gets_no_marker():
    cut = AIMessage(
        "Dogs must stay on a lead. The ferry leaves at 9",
        response_metadata={"stop_reason": "max_tokens"},
    )
    message = CitedAnswer(other(cut, disable_streaming=True), verifier=Literal()).invoke(ASKED)
    assert message.text == "Dogs must stay on a lead [1]. The ferry leaves at 9 [unverified]"
    assert message.response_metadata["finish_reason"] == "length"


def test_it_rewrites_a_follow_up_and_a_graph_streams_only_the_checked_words():
    queries, llm = [], other("When does the ferry leave then?\nMore", WRITTEN)
    chat = CitedChat(llm, lambda query: queries.append(query) or PAGES, verifier=Literal())
    graph = StateGraph(MessagesState).add_node("chat", chat).add_edge(START, "chat").compile()
    turns = [("user", "Is there a ferry?"), ("ai", "Yes."), ("user", "When then?")]
    stream = graph.stream({"messages": turns}, stream_mode="messages")
    assert "".join(chunk.text for chunk, _ in stream) == CHECKED
    assert queries == ["When does the ferry leave then?"]


def test_with_nothing_to_check_it_or_a_setting_that_would_be_lost_it_is_refused():
    with pytest.raises(InputError, match="engine= or verifier="):
        CitedAnswer(other())
    with pytest.raises(InputError, match="temperature"):
        ChatPickcite.around(other(), verifier=Literal(), temperature=1)


def test_only_middleware_needs_more_than_langchain_core():
    code = (
        "import sys; sys.modules['langchain'] = sys.modules['langgraph'] = None\n"
        "import langchain_pickcite as ours; print(ours.ChatPickcite(model='m').model)\n"
        "ours.CitationMiddleware(model='m')"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "m\n"
    assert "CitationMiddleware needs pickcite's `langchain` extra" in done.stderr
