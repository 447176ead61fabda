import pytest
from llama_index.core import SummaryIndex
from llama_index.core.base.base_selector import BaseSelector, SelectorResult, SingleSelection
from llama_index.core.query_engine import CustomQueryEngine
from llama_index.core.schema import TextNode
from llama_index.core.tools import QueryEngineTool

from llama_index_pickcite import CitedQueryEngine, CitedRouterQueryEngine, Pickcite
from tests.citations.scripted import literal
from tests.fakes import FakeEngine
from tests.samples import FERRY


class AllButTheFirst(BaseSelector):
    def _select(self, choices, query):
        chosen = [SingleSelection(index=at, reason="") for at in range(1, len(choices))]
        return SelectorResult(selections=chosen)

    async def _aselect(self, choices, query):
        return self._select(choices, query)

    def _get_prompts(self):
        return {}

    def _update_prompts(self, prompts):
        pass


class Weather(CustomQueryEngine):
    def custom_query(self, query_str):
        return "The wind is calm."


@pytest.mark.parametrize("is_async", [False, True])
async def test_one_answer_cites_the_nodes_of_every_chosen_engine(is_async):
    written = "The ferry leaves at 9.15. An adult ticket costs 7.50 euros. The wind is calm."
    llm = Pickcite(engine=FakeEngine(literal, [[written]]))

    def over(*numbers):
        nodes = [TextNode(text=FERRY[n - 1], id_=f"node-{n}") for n in numbers]
        return CitedQueryEngine(SummaryIndex(nodes).as_retriever(), llm)

    engines = {"dogs": over(1), "fares": over(2, 3), "times": over(3, 4), "weather": Weather()}
    tools = [QueryEngineTool.from_defaults(one, name, name) for name, one in engines.items()]
    router = CitedRouterQueryEngine(AllButTheFirst(), tools, llm)
    response = await router.aquery("All?") if is_async else router.query("All?")

    assert str(response) == (
        "The ferry leaves at 9.15 [3]. An adult ticket costs 7.50 euros [1]. The wind is calm [4]."
    )
    *nodes, weather = response.source_nodes
    assert [node.node_id for node in nodes] == ["node-2", "node-3", "node-4"]
    assert [one.node_id for one in response.citations] == ["node-4", "node-2", weather.node_id]
    assert weather.metadata == {"title": "weather"}
