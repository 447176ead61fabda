"""One cited answer from the query engines that a selector chooses."""

import asyncio
from collections.abc import Iterable, Sequence
from typing import Any

from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.base.base_selector import BaseSelector
from llama_index.core.base.response.schema import RESPONSE_TYPE, AsyncStreamingResponse
from llama_index.core.llms import LLM
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode
from llama_index.core.tools import QueryEngineTool

from llama_index_pickcite.query_engines import CitedQueryEngine


class CitedRouterQueryEngine(CitedQueryEngine):
    """In place of a `RouterQueryEngine` that selects several engines, and cites only their answers.

    It answers once, from the nodes of all of them. The options are those of `CitedQueryEngine`.
    """

    def __init__(
        self,
        selector: BaseSelector,
        query_engine_tools: Sequence[QueryEngineTool],
        llm: LLM,
        **options: Any,
    ) -> None:
        super().__init__(_Routed(selector, query_engine_tools), llm, **options)


class _Routed(BaseRetriever):
    def __init__(self, selector: BaseSelector, tools: Sequence[QueryEngineTool]) -> None:
        super().__init__()
        self._selector, self._tools = selector, list(tools)
        self._choices = [tool.metadata for tool in tools]

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        def nodes(tool: QueryEngineTool) -> list[NodeWithScore]:
            if isinstance(engine := tool.query_engine, RetrieverQueryEngine):
                return engine.retrieve(query_bundle)
            return _nodes_of(engine.query(query_bundle), tool)

        chosen = self._selector.select(self._choices, query_bundle).inds
        return _each_once(nodes(self._tools[at]) for at in chosen)

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        async def nodes(tool: QueryEngineTool) -> list[NodeWithScore]:
            if isinstance(engine := tool.query_engine, RetrieverQueryEngine):
                return await engine.aretrieve(query_bundle)
            response = await engine.aquery(query_bundle)
            if isinstance(response, AsyncStreamingResponse):
                response = await response.get_response()
            return _nodes_of(response, tool)

        chosen = (await self._selector.aselect(self._choices, query_bundle)).inds
        return _each_once(await asyncio.gather(*(nodes(self._tools[at]) for at in chosen)))


def _nodes_of(response: RESPONSE_TYPE, tool: QueryEngineTool) -> list[NodeWithScore]:
    """An engine with no nodes, such as a calculator, is itself the source of its result."""
    if response.source_nodes:
        return response.source_nodes
    node = TextNode(text=str(response), metadata={"title": tool.metadata.get_name()})
    return [NodeWithScore(node=node)]


def _each_once(found: Iterable[list[NodeWithScore]]) -> list[NodeWithScore]:
    return [*{node.node_id: node for nodes in found for node in nodes}.values()]
