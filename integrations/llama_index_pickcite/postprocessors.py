"""Filters and reranks retrieved nodes."""

from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.schema import MetadataMode, NodeWithScore, QueryBundle

from pickcite import InputError, adapters
from pickcite.adapters import Reranker


class DecisionRerank(BaseNodePostprocessor, Reranker):
    """Keeps the nodes that help to answer the query, best first, scored by that probability."""

    @classmethod
    def class_name(cls) -> str:
        return "DecisionRerank"

    def _postprocess_nodes(
        self, nodes: list[NodeWithScore], query_bundle: QueryBundle | None = None
    ) -> list[NodeWithScore]:
        return adapters.run(self._apostprocess_nodes(nodes, query_bundle))

    async def _apostprocess_nodes(
        self, nodes: list[NodeWithScore], query_bundle: QueryBundle | None = None
    ) -> list[NodeWithScore]:
        if query_bundle is None:
            raise InputError("DecisionRerank needs the query.")
        passages = [node.node.get_content(MetadataMode.LLM) for node in nodes]
        ranked = await self._rank(query_bundle.query_str, passages)
        return [NodeWithScore(node=nodes[index].node, score=p) for index, p in ranked]
