"""Several turns: follow-ups, earlier sources and stored histories."""

import json
from pathlib import Path

import pytest
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, SystemMessage, messages_from_dict
from langchain_core.vectorstores import InMemoryVectorStore
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from pydantic import BaseModel

from langchain_pickcite import ChatPickcite, CitedChat, read_citations
from pickcite import InputError
from tests.citations.scripted import literal
from tests.fakes import FakeEngine
from tests.langchain.embeddings import FunctionEmbeddings
from tests.langchain.test_citations import DOCUMENTS, QUESTION, TWO, notes
from tests.samples import FERRY

INSTALL = [
    "On Linux, install with apt. On Windows, install with winget.",
    "The largest upload is set by Upload.MaxBytes.",
    "To install the client:\n```sh\nsudo apt update\nsudo apt install acme-vpn\n```",
]


def scripted(*replies, context=100_000, **settings):
    return ChatPickcite(engine=FakeEngine(literal, replies, context=context), **settings)


@pytest.fixture
def llm(small_engine):
    return ChatPickcite(engine=small_engine, max_tokens=96)


def test_a_name_is_written_exactly(llm):
    assert "Upload.MaxBytes" in llm.invoke("Which setting limits uploads?", documents=INSTALL).text


def test_commands_come_in_a_code_block(llm):
    message = llm.invoke("Show the shell commands to install the client", documents=INSTALL[2:])
    assert "sudo apt install acme-vpn" in "".join(message.text.split("```")[1::2])
    assert any("acme-vpn" in note["cited_text"] for note in notes(message))


@pytest.mark.parametrize("history", ["messages", "text"])
def test_a_follow_up_is_answered_and_thanks_are_not_cited(llm, history):
    asked, documents = "How do I install on Linux?", INSTALL[:1]
    first = llm.invoke(asked, documents=documents)
    assert "apt" in first.text
    said = [asked, first if history == "messages" else ("ai", first.text), "and on Windows?"]
    second = llm.invoke(said, documents=documents)
    assert any(name in second.text.lower() for name in ("winget", "windows package manager"))
    assert "winget" in read_citations(second, documents).claims[0].evidence[0].text
    thanks = llm.invoke([*said, second, "Thanks!"], documents=documents)
    assert "welcome" in thanks.text.lower()
    assert (notes(thanks), thanks.response_metadata["abstained"]) == ([], False)


def test_a_graph_holds_a_conversation_under_a_checkpointer(llm, minilm):
    store = InMemoryVectorStore.from_documents(DOCUMENTS, FunctionEmbeddings(minilm))
    graph = StateGraph(MessagesState)
    retriever = store.as_retriever(search_kwargs={"k": 1})
    graph.add_node("chat", CitedChat(llm.bind(keep_sources=True), retriever))
    graph = graph.add_edge(START, "chat").compile(checkpointer=InMemorySaver())
    thread = {"configurable": {"thread_id": "1"}}
    first = graph.invoke({"messages": ["When does the ticket office open?"]}, thread)
    assert "8.30" in first["messages"][-1].text.replace(":", ".")
    asked = {"messages": ["How long are lost items kept?"]}
    streamed = [chunk.text for chunk, _ in graph.stream(asked, thread, stream_mode="messages")]
    *_, last = messages = graph.get_state(thread).values["messages"]
    assert (len(messages), "".join(streamed)) == (4, last.text)
    assert "60 days" in last.text
    assert read_citations(last).cited_sources[2].title == "Page 5"


async def test_a_follow_up_is_searched_for_as_a_whole_question_and_thanks_with_the_last_exchange():
    queries = []
    llm = scripted("When does the ferry leave?", "The ferry leaves at 9.15.", "You're welcome!")
    chat = CitedChat(llm, lambda query: queries.append(query) or DOCUMENTS)
    history = ["Tell me about the ferry [2019].", ("ai", "It has two decks [1].")]
    chunks = [
        c async for c in chat.astream({"question": "When does it leave?", "history": history})
    ]
    assert "".join(chunk.text for chunk in chunks) == "The ferry leaves at 9.15 [4]."
    assert chat.invoke([*history, "Thanks!"]).text == "You're welcome!"
    assert queries == [
        "When does the ferry leave? When does it leave?",
        "Tell me about the ferry [2019]. It has two decks. Thanks!",
    ]
    with pytest.raises(InputError, match="'question' or 'messages'"):
        chat.invoke({"query": "?"})


@pytest.mark.parametrize("history", [[], ["Tell me about the ferry.", ("ai", "It has two decks.")]])
def test_a_question_that_is_taken_for_small_talk_is_answered_with_the_sources_in_view(history):
    llm = scripted("Children travel free. Cats fly.")
    message = CitedChat(llm, lambda query: DOCUMENTS).invoke([*history, "Thanks, and children?"])
    assert message.text == "Children travel free [2]. Cats fly [unverified]."
    [prompt] = llm.engine.prompts
    assert FERRY[1] in prompt
    assert prompt.endswith("user\nThanks, and children?<|end|>\n<|start|>assistant\n")


@pytest.mark.parametrize("documents", [DOCUMENTS[1:2], None])
def test_a_source_that_is_no_longer_given_is_neither_shown_nor_cited(documents):
    llm = scripted("The ferry leaves at 9.15.", "It has two decks [1]. Children travel free.")
    first = llm.invoke(QUESTION, documents=DOCUMENTS[3:4])
    second = llm.invoke([QUESTION, first, "Decks, and children?"], documents=documents)
    assert second.text == (
        "It has two decks [unverified]. Children travel free [2]."
        if documents
        else "The sources do not answer this."
    )
    assert not any("every morning" in prompt for prompt in llm.engine.prompts[1:])


def test_a_fact_of_an_earlier_turn_is_cited_where_sources_are_kept():
    replies = "The ferry leaves at 9.15.", "The ferry leaves at 9.15. Children travel free."
    llm = scripted(*replies, keep_sources=True)
    first = llm.invoke(QUESTION, documents=DOCUMENTS[3:4])
    second = llm.invoke([QUESTION, first, "And children?"], documents=DOCUMENTS[1:2])
    assert second.text == "The ferry leaves at 9.15 [1]. Children travel free [2]."
    assert read_citations(second).cited_sources[1].text == FERRY[3]


def test_the_same_documents_again_leave_the_prompts_start_as_it_was():
    llm = scripted(TWO, TWO).bind(documents=DOCUMENTS)
    llm.invoke([QUESTION, llm.invoke(QUESTION), "And the fare?"])
    first, second = llm.engine.prompts
    assert second.startswith(first.partition(QUESTION)[0])
    assert second.count(FERRY[0]) == 1


def test_the_oldest_sources_make_room_and_the_reply_says_so():
    replies = ["Lost items are kept for 60 days."] * 3
    llm = scripted(*replies, context=3400, max_tokens=50, keep_sources=True)
    history = []
    for word in ("Alpha", "Bravo", "Delta"):
        history.append("Lost items?")
        history.append(llm.invoke(history, documents=[f"{word} " * 180 + FERRY[4]]))
    assert [m.response_metadata.get("dropped_sources") for m in history[1::2]] == [None, None, [1]]
    assert "Alpha" not in llm.engine.prompts[-1]
    assert "Bravo" in llm.engine.prompts[-1]
    assert "[1]" not in llm.engine.prompts[-1]


def test_a_reply_stores_its_evidence_and_no_other_text():
    private = Document("The captain earns a lot.", id="pay.txt", metadata={"title": "Salaries"})
    stored = scripted(TWO).invoke(QUESTION, documents=[*DOCUMENTS, private]).model_dump_json()
    assert "The ferry leaves at 9.15 every morning." in stored
    assert not any(word in stored for word in ("two decks", "lead", "earns", "Salaries", "pay.txt"))


def test_stored_evidence_keeps_its_offsets_in_the_document():
    message = scripted("Children travel free.").invoke("Children?", documents=DOCUMENTS)
    [citation] = read_citations(message).citations
    assert citation.source_start > 0
    assert FERRY[1][citation.source_start : citation.source_end] == citation.evidence
    assert citation.evidence == "Children travel free."


def test_the_model_sees_each_sources_name():
    names = ("elm-street.md", "mill-lane.md")
    llm = scripted("The rent is 900.")
    llm.invoke(
        "Rent?", documents=[Document("The rent is 900.", metadata={"source": n}) for n in names]
    )
    assert "[1] elm-street.md\nThe rent is 900.\n\n[2] mill-lane.md\n" in llm.engine.prompts[0]


def test_a_conversation_that_has_seen_a_thousand_sources_writes_one_marker():
    earlier = AIMessage("Yes [999].", response_metadata={"source_numbers": {"gone": 999}})
    llm = scripted("Children travel free [1000].")
    message = llm.invoke(["So?", earlier, "Children?"], documents=FERRY[1:2])
    assert message.text == "Children travel free [1000]."


def test_what_another_provider_stored_is_passed_over():
    note = {"type": "citation", "url": "https://a.org", "start_index": 0, "end_index": 3}
    theirs = AIMessage(
        [{"type": "text", "text": "Yes.", "annotations": [note]}],
        response_metadata={"sources": ["a.pdf", {"url": "https://a.org"}]},
    )
    assert (read_citations(theirs).text, read_citations(theirs).citations) == ("Yes.", ())
    message = scripted("Children travel free.").invoke(
        ["So?", theirs, "Children?"], documents=FERRY
    )
    assert message.text == "Children travel free [2]."


@pytest.mark.parametrize(("style", "marker"), [("bracket", "[1]"), ("paren", "(1)")])
def test_markers_in_a_plain_text_history_do_not_reach_the_model(style, marker):
    llm = scripted("Children travel free.", marker_style=style)
    llm.invoke([QUESTION, ("ai", f"Use `a[1]` at 9.15 {marker}."), "Children?"], documents=FERRY)
    assert "Use `a[1]` at 9.15.<|end|>" in llm.engine.prompts[0]


def test_a_reply_that_the_first_release_stored_still_works_as_history():
    stored = Path(__file__).parents[1] / "fixtures" / "history-0.1.json"
    history = messages_from_dict(json.loads(stored.read_text("utf-8")))
    old = read_citations(history[1], DOCUMENTS)
    assert (old.text, old.cited_sources[4].text) == (TWO, FERRY[3])
    assert "<mark>The ferry leaves at 9.15 every morning.</mark>" in old.to_html()
    llm = scripted("Children travel free.")
    assert llm.invoke([*history, "Children?"], documents=DOCUMENTS[1:2]).text.endswith(" [2].")
    assert "leaves at 9.15. An adult ticket costs 7.50 euros [2]." in llm.engine.prompts[0]


def test_a_history_that_was_stored_with_verdicts_opens_whole():
    stored = Path(__file__).parents[1] / "fixtures" / "history-with-verdicts.json"
    history = messages_from_dict(json.loads(stored.read_text("utf-8")))
    old = read_citations(history[1])
    assert old.text == "The ferry leaves at 9.15 [4]. Children do not travel free [2]."
    assert [claim.verdict for claim in old.claims] == ["supported", "contradicted"]
    assert [citation.source.text for citation in old.citations] == [FERRY[3], FERRY[1]]
    assert "✗ contradicted" in old.to_html()
    assert scripted("Children travel free.").invoke([*history, "Children?"]).text.endswith(" [2].")
    llm = scripted("Dogs must stay on a lead.")
    assert llm.invoke([*history, "Dogs?"], documents=DOCUMENTS[:1]).text.endswith(" [1].")
    assert "two decks" not in llm.engine.prompts[0]


def test_the_model_never_sees_a_mark_in_its_history():
    llm = scripted("Children travel free. Cats fly.", "Children travel free.")
    first = llm.invoke("Who?", documents=DOCUMENTS)
    assert first.text.endswith("Cats fly [unverified].")
    llm.invoke(["Who?", first, "Children?"], documents=DOCUMENTS)
    assert "Cats fly." in llm.engine.prompts[1]
    assert "unverified" not in llm.engine.prompts[1]


def test_the_users_wording_is_not_overridden():
    llm = scripted(TWO, TWO, TWO).bind(documents=DOCUMENTS)
    llm.invoke(QUESTION)
    llm.invoke([SystemMessage("Reply in one word."), QUESTION])
    llm.invoke(QUESTION, instructions="Answer as numbered steps.")
    ours, ruled, theirs = (prompt.partition(QUESTION)[2] for prompt in llm.engine.prompts)
    assert "concise" in ours
    assert "concise" not in ruled
    assert theirs.startswith("\n\nAnswer as numbered steps.<|end|>")


@pytest.mark.parametrize(
    ("metadata", "shown"),
    [
        ({"source": "docs/ports.md"}, "docs/ports.md"),
        ({"source": "a.pdf", "page": 0, "title": ""}, "a.pdf, p. 1"),
        ({"source": "a.pdf", "page": 2, "page_label": "iii", "title": "Ports"}, "Ports, p. iii"),
        ({"filename": "a.docx", "page_number": 2}, "a.docx, p. 2"),
    ],
)
@pytest.mark.parametrize("keep_sources", [True, False])
def test_the_stored_message_alone_names_the_file_and_page(metadata, shown, keep_sources):
    document = Document(FERRY[4], id="3f2a-uuid", metadata=metadata)
    message = scripted(FERRY[4], keep_sources=keep_sources).invoke("Lost?", documents=[document])
    assert read_citations(message).to_markdown().endswith(f"\\] {shown}")


def test_bound_documents_reach_structured_output(llm):
    class Lost(BaseModel):
        days_kept: int

    structured = llm.bind(documents=DOCUMENTS).with_structured_output(Lost)
    assert structured.invoke("How long are lost items kept?") == Lost(days_kept=60)
