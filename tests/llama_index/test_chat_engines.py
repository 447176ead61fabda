import pytest
from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.base.response.schema import Response, StreamingResponse
from llama_index.core.chat_engine.types import BaseChatEngine
from llama_index.core.instrumentation import get_dispatcher
from llama_index.core.instrumentation.event_handlers import BaseEventHandler
from llama_index.core.memory import Memory
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, TextNode
from llama_index.core.tools import RetrieverTool

from llama_index_pickcite import CitationEvaluator, CitedChatEngine, CitedQueryEngine, Pickcite
from llama_index_pickcite.nodes import retrieved_sources, to_source
from pickcite import InputError
from tests.citations.scripted import literal
from tests.fakes import FakeEngine
from tests.samples import FERRY

NODES = [
    NodeWithScore(node=TextNode(text=text, id_=f"node-{n}", metadata={"title": f"Page {n}"}))
    for n, text in enumerate(FERRY, 1)
]


class InTurn(BaseRetriever):
    def __init__(self, *results):
        super().__init__()
        self.results = list(results)

    def _retrieve(self, query_bundle):
        return self.results.pop(0)


def scripted(*replies, **settings):
    return Pickcite(engine=FakeEngine(literal, replies), **settings)


def test_a_conversation_is_remembered_and_reset(small_engine, index):
    llm = Pickcite(engine=small_engine, max_tokens=48)
    chat = CitedChatEngine.from_args(index, llm, similarity_top_k=1)
    assert isinstance(chat, BaseChatEngine)
    assert "9.15" in str(chat.chat("When does the ferry leave?")).replace(":", ".")
    stream = chat.stream_chat("How many decks does it have?")
    assert "two" in "".join(stream.response_gen).lower()
    assert "It has two decks." in stream.citations[0].evidence
    assert stream.citations[0].node_id == "node-4"
    assert chat.chat("Thanks!").citations == []
    assert len(chat.chat_history) == 6
    chat.reset()
    assert chat.chat_history == []


@pytest.mark.parametrize("memory", [lambda: None, Memory.from_defaults], ids=["buffer", "sql"])
async def test_an_earlier_node_stays_citable_where_sources_are_kept(memory):
    replies = "The ferry leaves.", "And children?", "The ferry leaves. Children travel free."
    llm = scripted(*replies, keep_sources=True)
    chat = CitedChatEngine(InTurn(NODES[3:4], NODES[1:2]), llm, memory=memory())
    await chat.achat("Decks?")
    response = await chat.astream_chat("And children?")
    text = "".join([piece async for piece in response.async_response_gen()])
    assert text == "The ferry leaves [1]. Children travel free [2]."
    assert [(c.node_id, c.verdict) for c in response.citations] == [
        ("node-4", "supported"),
        ("node-2", "supported"),
    ]
    assert {node.node_id for node in response.source_nodes} == {"node-2", "node-4"}


@pytest.mark.parametrize("keep_sources", [False, True])
def test_a_nodes_metadata_is_not_stored_and_a_hidden_path_is_not_shown(keep_sources):
    metadata = {"owner_email": "a@example.org", "file_path": "/private/fares.md"}
    node = TextNode(text=FERRY[1], metadata=metadata, excluded_llm_metadata_keys=["file_path"])
    llm = scripted(*["Children travel free."] * 2, keep_sources=keep_sources)
    chat = CitedChatEngine(InTurn([NodeWithScore(node=node)]), llm)
    assert chat.chat("Children?").citations[0].metadata == metadata
    whole = llm.chat([ChatMessage("Children?")], sources=[to_source(node)]).message
    stored = "".join(message.model_dump_json() for message in [*chat.chat_history, whole])
    assert "example.org" not in stored
    assert "fares.md" not in stored + "".join(llm.engine.prompts)


def test_from_args_never_falls_back_to_another_llm():
    with pytest.raises(InputError, match="need an llm="):
        CitedQueryEngine.from_args(InTurn())


def test_the_synthesizer_sends_the_usual_events(monkeypatch):
    seen = []

    class Watch(BaseEventHandler):
        def handle(self, event, **kwargs):
            seen.append(event)

    monkeypatch.setattr(get_dispatcher(), "event_handlers", [Watch()])
    response = CitedQueryEngine.from_args(InTurn(NODES), scripted(FERRY[4])).query("Lost?")
    start, end = (event for event in seen if event.class_name().startswith("Synthesize"))
    assert (str(start.query), str(end.response)) == ("Lost?", str(response))


def test_each_node_of_a_retriever_tool_is_a_source_with_its_title():
    node = TextNode(text="One.\n\nNote: two.\n\nThree.", metadata={"title": "Notes"})
    result = RetrieverTool.from_defaults(InTurn([NodeWithScore(node=node), NODES[4]])).call("?")
    assert [(s.title, s.text) for s in retrieved_sources(result.content)] == [
        ("Notes", node.text),
        ("Page 5", FERRY[4]),
    ]


def test_the_evaluator_scores_any_response():
    evaluator = CitationEvaluator(engine=FakeEngine(literal))
    response = Response("Children travel free. The captain is Greek.", NODES)
    result = evaluator.evaluate_response("Who?", response)
    assert (result.passing, result.score) == (False, 0.5)
    assert result.feedback == "not found: The captain is Greek"
    assert result.answer.citations[0].source.title == "Page 2"
    assert evaluator.evaluate(response="Children travel free.", contexts=FERRY).passing
    assert evaluator.evaluate(response="Children travel free.", contexts=[]).invalid_result


@pytest.mark.parametrize("text", ["", "Hope this helps!", "## The pool opens at noon"])
def test_a_response_with_no_supported_claim_does_not_pass(text):
    result = CitationEvaluator(engine=FakeEngine(literal)).evaluate(response=text, contexts=FERRY)
    assert (result.passing, result.score) == (False, 0)


def test_the_evaluator_reads_a_stream():
    stream = StreamingResponse(iter(["Children travel free. ", "Cats fly."]), NODES)
    result = CitationEvaluator(engine=FakeEngine(literal)).evaluate_response("Who?", stream)
    assert result.answer.text == "Children travel free [2]. Cats fly [unverified]."
