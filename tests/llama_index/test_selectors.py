import pytest
from llama_index.core import SummaryIndex
from llama_index.core.query_engine import RouterQueryEngine
from llama_index.core.retrievers import RouterRetriever
from llama_index.core.schema import TextNode
from llama_index.core.tools import QueryEngineTool, RetrieverTool, ToolMetadata

from llama_index_pickcite import CitedQueryEngine, CitedResponse, DecisionSelector, Pickcite
from pickcite import InputError
from tests.fakes import FakeEngine, prefers
from tests.samples import TEAMS, tickets

CHOICES = [ToolMetadata("Salaries and payslips", "payroll"), ToolMetadata("Days off", "holidays")]
QUESTION = "When does the ferry leave?"


@pytest.fixture
def retrievers(index):
    recipes = SummaryIndex([TextNode(text="Boil the rice for ten minutes.")])
    return {"recipes": recipes.as_retriever(), "ferry": index.as_retriever()}


async def test_a_router_query_engine_keeps_the_citations(small_engine, retrievers):
    llm = Pickcite(engine=small_engine, max_tokens=48)
    tools = [
        QueryEngineTool.from_defaults(CitedQueryEngine(r, llm=llm), name, f"All about {name}")
        for name, r in retrievers.items()
    ]
    router = RouterQueryEngine(DecisionSelector(engine=small_engine), tools, llm=llm)
    for response in (router.query(QUESTION), await router.aquery(QUESTION)):
        assert isinstance(response, CitedResponse)
        assert response.citations[0].node_id == "node-4"
        assert response.metadata["selector_result"].probabilities[1] > 0.5


def test_a_router_retriever_takes_several_choices(small_engine, retrievers):
    tools = [
        RetrieverTool.from_defaults(r, name, f"All about {name}") for name, r in retrievers.items()
    ]
    selector = DecisionSelector(engine=small_engine, max_outputs=2)
    router = RouterRetriever(selector, tools, llm=Pickcite(engine=small_engine))
    assert "node-4" in [node.node_id for node in router.retrieve(QUESTION)]
    assert DecisionSelector(engine=FakeEngine(), max_outputs=2).select(CHOICES, "Both").inds == [
        1,
        0,
    ]


def test_the_selection_is_never_empty(engine):
    assert DecisionSelector(engine=engine).select(CHOICES[:1], "Tune my guitar").ind == 0
    assert DecisionSelector(engine=engine).select(CHOICES, "Tune my guitar").ind in (0, 1)


def test_an_abstention_selects_the_fallback():
    engine = FakeEngine(prefers({"Tune my guitar": "none_of_these"}.get))
    result = DecisionSelector(engine=engine, fallback="holidays").select(CHOICES, "Tune my guitar")
    assert (result.ind, result.abstained) == (1, True)
    with pytest.raises(InputError, match="'sales'"):
        DecisionSelector(engine=engine, fallback="sales").select(CHOICES, "x")


def test_choices_without_names_are_told_apart_by_their_descriptions(small_engine):
    assert (
        DecisionSelector(engine=small_engine)
        .select(["Cooking recipes", "Ferry timetables"], QUESTION)
        .ind
        == 1
    )


def test_a_fitted_classifier_is_saved_and_used(engine, embed_model, tmp_path):
    choices = [ToolMetadata(about, name) for name, about in TEAMS.items()]
    selector = DecisionSelector(engine=engine, embed_model=embed_model)
    selector.fit(choices, *tickets(slice(2)), max_reads=0)
    selector.save(tmp_path / "teams.json")
    loaded = DecisionSelector(
        engine=engine, embed_model=embed_model, classifier=tmp_path / "teams.json"
    )
    assert loaded.select(choices, "The courier lost a pen").ind == 1
    with pytest.raises(InputError, match="not among"):
        loaded.select(CHOICES, "x")
