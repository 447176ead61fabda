import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import SystemMessage
from langchain_core.tracers.context import collect_runs
from langgraph.graph import START, MessagesState, StateGraph

from langchain_pickcite import Classifier, NoRouteError, Route, Router
from pickcite import InputError
from tests.fakes import FakeEngine, prefers

NAMES = {
    "refunds": Route("refunds", "Getting money back"),
    "delivery": Route("delivery", "Parcels"),
}


def scripted():
    return FakeEngine(prefers(lambda text: text if text in NAMES else "none_of_these"))


def test_an_unrelated_input_gets_the_default(small_engine, minilm):
    router = Router(engine=small_engine, routes=NAMES, default="other", embeddings=minilm)
    assert router.batch(["Where is my parcel?", "Why do leaves turn red?"]) == ["delivery", "other"]


def test_an_update_takes_examples_of_its_routes_only():
    router = Router(engine=scripted(), routes=NAMES, default="other", none_of_these=False)
    router.fit(
        ["pay back", "pay me", "box lost", "box late"],
        [*["refunds"] * 2, *["delivery"] * 2],
        max_reads=0,
    )
    assert router.update(["van gone", "van stuck"], ["delivery"] * 2).invoke("van") == "delivery"
    with pytest.raises(InputError, match="no route 'sales'"):
        router.update(["a quote"], ["sales"])


async def test_an_abstention_runs_the_default_or_is_an_explicit_error():
    assert await Router(engine=scripted(), routes=NAMES, default=str.upper).ainvoke("odd") == "ODD"
    with pytest.raises(NoRouteError, match="no_match"):
        Router(engine=scripted(), routes=NAMES).invoke("odd")


@pytest.mark.parametrize("history", [[], [SystemMessage("Be kind.")]])
def test_a_history_with_no_user_turn_goes_to_the_default_or_names_what_is_missing(history):
    assert Router(engine=scripted(), routes=NAMES, default="other").invoke(history) == "other"
    with pytest.raises(NoRouteError, match="no user message"):
        Router(engine=scripted(), routes=NAMES).invoke({"messages": history})


def test_the_chosen_route_streams_and_is_traced():
    routes = NAMES | {"refunds": Route(GenericFakeChatModel(messages=iter(["On its way"])))}
    with collect_runs() as traced:
        chunks = [
            chunk.text for chunk in Router(engine=scripted(), routes=routes).stream("refunds")
        ]
    assert chunks == ["On", " ", "its", " ", "way"]
    assert [run.name for run in traced.traced_runs[0].child_runs] == [
        "Classifier",
        "GenericFakeChatModel",
    ]


def test_it_is_a_conditional_edge():
    graph = StateGraph(MessagesState)
    for name in NAMES:
        graph.add_node(name, lambda state, name=name: {"messages": [("ai", f"{name} here")]})
    graph.add_conditional_edges(START, Router(engine=scripted(), routes=NAMES))
    assert (
        graph.compile().invoke({"messages": ["delivery"]})["messages"][-1].text == "delivery here"
    )


def test_a_classifier_with_other_labels_is_refused():
    with pytest.raises(InputError, match="classifier's labels"):
        Router(routes=NAMES, classifier=Classifier(engine=scripted(), labels=["a", "b"]))
