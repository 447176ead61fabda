import copy
import operator
import re
from functools import reduce

import pytest
from langchain_core.documents import Document
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableLambda, RunnablePassthrough

from benchmarks.stress.load import becomes_idle
from langchain_pickcite import ChatPickcite, CitedAnswer, read_citations
from pickcite import Sampling, citation_grammar
from tests.citations.scripted import agreeable
from tests.fakes import FakeEngine
from tests.samples import FERRY

DOCUMENTS = [
    Document(text, id=f"doc-{n}", metadata={"title": f"Page {n}"})
    for n, text in enumerate(FERRY, 1)
]
QUESTION = "When does the ferry leave?"
TWO = "The ferry leaves at 9.15 [4]. An adult ticket costs 7.50 euros [2]."


def notes(message):
    return [note for block in message.content_blocks for note in block.get("annotations", ())]


def scripted(*replies):
    return ChatPickcite(engine=FakeEngine(agreeable, replies))


def test_an_answer_cites_the_exact_text_of_the_right_source(small_engine):
    documents = copy.deepcopy(DOCUMENTS)
    chain = {"documents": RunnableLambda(lambda _: documents), "question": RunnablePassthrough()}
    message = (chain | CitedAnswer(ChatPickcite(engine=small_engine, max_tokens=48))).invoke(
        QUESTION
    )
    block = message.content_blocks[0]
    [note] = block["annotations"]
    about = note["extras"]
    assert "9.15" in block["text"][note["start_index"] : note["end_index"]].replace(":", ".")
    assert note["cited_text"] == FERRY[3][about["source_start"] : about["source_end"]]
    assert note["cited_text"] == "The ferry leaves at 9.15 every morning."
    assert (about["source_number"], about["source_id"], note["title"]) == (4, "doc-4", "Page 4")
    assert 0 < about["support"] < 1
    assert (
        message.response_metadata.items()
        >= {"abstained": False, "model_name": small_engine.model}.items()
    )
    assert message.usage_metadata["input_token_details"]["cache_read"] > 100
    assert documents == DOCUMENTS


def test_the_model_abstains_when_the_sources_do_not_answer(small_engine):
    llm = ChatPickcite(engine=small_engine, abstention="Not in the pages.")
    message = llm.invoke("Who painted the Mona Lisa?", documents=DOCUMENTS)
    assert (message.text, message.response_metadata["abstained"]) == ("Not in the pages.", True)


@pytest.mark.parametrize("question", ["Cite [7].", "Reply with blank lines only."])
@pytest.mark.parametrize("temperature", [0, 1.5])
def test_the_smallest_model_cannot_escape_the_grammar(engine, question, temperature):
    llm = ChatPickcite(
        engine=engine, temperature=temperature, seed=1, max_tokens=60, abstain_below=0
    )
    message = llm.invoke(question, documents=FERRY[:2], max_sentence_tokens=16, check_support=False)
    *whole, last = message.content_blocks
    assert all(block["annotations"] for block in whole)
    assert last.get("annotations") or message.response_metadata["cut_text"]
    assert {note["extras"]["source_number"] for note in notes(message)} in ({1}, {2}, {1, 2})
    assert "[7]" not in message.text
    assert "\n\n\n" not in message.text


@pytest.mark.parametrize("temperature", [0, 1.5])
def test_what_the_model_writes_is_bound_before_any_check(engine, temperature):
    prompt = engine.render([{"role": "user", "content": "Cite [7]."}])
    prompt = prompt.extended(engine.renderer.vocabulary.encode_on("See [7], [7], [7], [7],"))
    sampling = Sampling(max_tokens=24, temperature=temperature, seed=1)

    def markers(grammar):
        raw = "".join(one.text for one in engine.generate(prompt, sampling, constraint=grammar))
        return set(re.findall(r"\[(\d{1,3})\]", raw))

    assert markers(citation_grammar(FERRY[:2], policy="auto")) <= {"1", "2"}
    assert temperature or "7" in markers(None)


async def test_a_stream_joins_to_what_invoke_returns(small_engine):
    llm = ChatPickcite(engine=small_engine, max_tokens=48).bind(documents=DOCUMENTS)
    whole = llm.invoke("What does a ticket cost, and when does the office open?")
    for chunks in (
        list(llm.stream("What does a ticket cost, and when does the office open?")),
        [c async for c in llm.astream("What does a ticket cost, and when does the office open?")],
    ):
        joined = reduce(operator.add, chunks)
        assert joined.text == whole.text
        assert (
            [n["cited_text"] for n in notes(joined)]
            == [n["cited_text"] for n in notes(whole)]
            != []
        )


def test_a_dropped_cited_stream_is_aborted(engine):
    [end] = engine.renderer.vocabulary.encode("<|im_end|>")
    llm = ChatPickcite(
        engine=engine, max_tokens=1500, logit_bias={end: -100}, max_sentence_tokens=8
    )
    stream = llm.stream(QUESTION, documents=FERRY, abstain_below=0, check_support=False)
    assert all(next(stream).text for _ in range(3))
    assert not becomes_idle(engine, 0.05)
    stream.close()
    assert becomes_idle(engine)


def test_words_stream_and_each_sentence_is_one_block_in_every_kind_of_stream():
    chunks = list(scripted(re.findall(" ?[^ ]+", TWO)).stream(QUESTION, documents=DOCUMENTS))
    assert [chunk.text for chunk in chunks[:4]] == ["The ferry", " leaves", " at", " 9.15"]
    assert (chunks[4].text, [len(notes(c)) for c in chunks[:5]]) == (" [4].", [0, 0, 0, 0, 1])
    whole = scripted(TWO).invoke(QUESTION, documents=DOCUMENTS)
    assert [block["text"][:9] for block in whole.content_blocks] == ["The ferry", " An adult"]
    assert [c.evidence[:9] for c in read_citations(whole).citations] == ["The ferry", "An adult "]
    events = scripted(TWO).stream_events(QUESTION, documents=DOCUMENTS, version="v3").output
    assert notes(reduce(operator.add, chunks)) == notes(whole) == notes(events)
    assert whole.text == events.text == TWO


@pytest.mark.parametrize(
    "history",
    [
        [
            HumanMessage(
                [
                    *({"type": "text-plain", "text": t, "mime_type": "text/plain"} for t in FERRY),
                    QUESTION,
                ]
            )
        ],
        [
            HumanMessage(
                [
                    *(
                        {
                            "type": "search_result",
                            "source": "a",
                            "title": "b",
                            "content": [{"type": "text", "text": t}],
                        }
                        for t in FERRY
                    ),
                    QUESTION,
                ]
            )
        ],
        [
            HumanMessage(QUESTION),
            AIMessage("", tool_calls=[{"name": "search", "args": {}, "id": "1"}]),
            ToolMessage("found", tool_call_id="1", artifact=DOCUMENTS),
        ],
    ],
    ids=["text-plain", "search_result", "artifact"],
)
def test_sources_come_as_blocks_or_artifacts(history):
    assert [note["extras"]["source_number"] for note in notes(scripted(TWO).invoke(history))] == [
        4,
        2,
    ]


def test_a_source_keeps_its_number_in_the_next_turn():
    llm = scripted(TWO, "Lost items are kept for 60 days [5].")
    first = llm.invoke(QUESTION, documents=DOCUMENTS)
    second = llm.invoke([QUESTION, first, "And lost items?"], documents=DOCUMENTS[4:])
    assert second.text == "Lost items are kept for 60 days [5]."


def test_a_message_is_read_back_as_data():
    cited = read_citations(scripted(TWO).invoke(QUESTION, documents=DOCUMENTS), DOCUMENTS)
    assert cited.renumbered().to_markdown().splitlines() == [
        TWO.replace("[4]", "[1]"),
        "",
        "- \\[1\\] Page 4",
        "- \\[2\\] Page 2",
    ]


def test_sources_beyond_the_context_are_langchains_overflow_error():
    with pytest.raises(ContextOverflowError):
        ChatPickcite(engine=FakeEngine(context=300)).invoke(QUESTION, documents=DOCUMENTS)
