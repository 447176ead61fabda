import copy

import pytest
from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.schema import NodeWithScore, TextNode

from llama_index_pickcite import CitedQueryEngine, CitedSynthesizer, DecisionRerank, Pickcite
from pickcite import ContextOverflowError
from tests.citations.scripted import agreeable, literal
from tests.fakes import FakeEngine
from tests.samples import FERRY

QUESTION = "When does the ferry leave?"


@pytest.fixture
def make(small_engine, index):
    llm = Pickcite(engine=small_engine, max_tokens=48)
    return lambda **options: CitedQueryEngine(
        index.as_retriever(similarity_top_k=3), llm=llm, **options
    )


def assert_cites_the_timetable(response):
    citation = response.citations[0]
    node = response.source_nodes[citation.source_number - 1]
    assert (citation.node_id, node.node_id, citation.metadata) == (
        "node-4",
        "node-4",
        {"owner": "SECRET"},
    )
    assert citation.evidence == node.text[citation.source_start : citation.source_end]
    assert "9.15" in citation.evidence
    assert citation.claim == str(response)[citation.claim_start : citation.claim_end]
    assert 0 < citation.support < 1


async def test_a_marker_is_a_source_node_sync_and_async(make):
    assert_cites_the_timetable(make().query(QUESTION))
    assert_cites_the_timetable(await make().aquery(QUESTION))


async def test_citations_are_complete_once_a_stream_ends(make):
    response = make(streaming=True).query(QUESTION)
    text = "".join(response.response_gen)
    assert response.citations[0].claim in text
    assert_cites_the_timetable(response.get_response())
    assert_cites_the_timetable(await (await make(streaming=True).aquery(QUESTION)).get_response())


def test_a_reranker_narrows_the_nodes(make, small_engine):
    response = make(
        node_postprocessors=[DecisionRerank(engine=small_engine, threshold=0, top_n=1)]
    ).query(QUESTION)
    assert len(response.source_nodes) == 1
    assert_cites_the_timetable(response)


def test_it_abstains_when_the_nodes_do_not_answer(make):
    response = make().query("Who painted the Mona Lisa?")
    assert (response.metadata["abstained"], response.citations) == (True, [])


def test_a_follow_up_is_answered_over_the_history(make):
    history = [
        ChatMessage("Tell me about the ferry."),
        ChatMessage("It has two decks [1].", role="assistant"),
    ]
    assert_cites_the_timetable(make().chat("When does it leave?", history))


def nodes():
    hidden = {
        "metadata": {"owner": "SECRET", "shelf": "B7"},
        "excluded_llm_metadata_keys": ["owner"],
    }
    return [
        NodeWithScore(node=TextNode(text=t * 3, id_=str(n), **hidden)) for n, t in enumerate(FERRY)
    ]


def test_nodes_are_unchanged_and_hidden_metadata_stays_hidden():
    engine, given = FakeEngine(agreeable, ["Dogs stay on a lead [1]."]), nodes()
    before = copy.deepcopy(given)
    CitedSynthesizer(Pickcite(engine=engine)).synthesize("Dogs?", given)
    assert given == before
    assert "shelf: B7" in engine.prompts[0]
    assert "SECRET" not in "".join(engine.prompts + engine.read_prompts)


def test_an_overflow_is_an_error_or_drops_the_lowest_ranked():
    llm = Pickcite(engine=FakeEngine(agreeable, ["Dogs stay on a lead [1]."], context=1000))
    with pytest.raises(ContextOverflowError):
        CitedSynthesizer(llm).synthesize("Dogs?", nodes())
    response = CitedSynthesizer(llm, on_overflow="drop").synthesize("Dogs?", nodes())
    kept = [node.node_id for node in response.source_nodes]
    assert kept + response.metadata["dropped_nodes"] == list("01234") != kept
    assert response.citations[0].node_id == "0"


def test_no_nodes_is_an_abstention():
    response = CitedSynthesizer(Pickcite(engine=FakeEngine(), abstention="No idea.")).synthesize(
        "?", []
    )
    assert (str(response), response.metadata["abstained"]) == ("No idea.", True)


def test_a_query_is_never_taken_for_small_talk():
    engine = FakeEngine(literal, ["Hello!"])
    assert (
        CitedSynthesizer(Pickcite(engine=engine))
        .synthesize("Thanks", nodes())
        .metadata["abstained"]
    )
