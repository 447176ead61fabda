"""Tool selection for agents with many tools."""

from collections.abc import Mapping, Sequence
from typing import Any

from llama_index.core.base.embeddings.base import BaseEmbedding
from llama_index.core.objects import ObjectRetriever
from llama_index.core.schema import QueryBundle
from llama_index.core.tools import BaseTool

from pickcite import Engine, InputError, adapters
from pickcite.adapters import NONE_ABOVE, SHORTLIST, EngineSource, Tool, ToolSelector


class DecisionToolRetriever(ObjectRetriever[BaseTool]):
    """An agent's `tool_retriever`: the `max_tools` that a request likeliest needs.

    With an `embed_model`, the model reads only a `shortlist` of the nearest tools.
    """

    def __init__(
        self,
        tools: Sequence[BaseTool],
        *,
        max_tools: int = 3,
        none_above: float = NONE_ABOVE,
        embed_model: BaseEmbedding | None = None,
        shortlist: int = SHORTLIST,
        engine: Engine | None = None,
        model: str | None = None,
        engine_kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        # The base class is needed for its type alone: it wraps an index, and there is none here.
        self._tools = {tool.metadata.get_name(): tool for tool in tools}
        if len(self._tools) < len(tools):
            raise InputError("Each tool needs a name of its own.")
        self._described = [
            Tool.from_openai(tool.metadata.to_openai_tool(skip_length_check=True)) for tool in tools
        ]
        source = EngineSource(engine, model, engine_kwargs)
        self._selector = ToolSelector(source, max_tools, none_above, embed_model, shortlist)

    def retrieve(self, str_or_query_bundle: str | QueryBundle) -> list[BaseTool]:
        return adapters.run(self.aretrieve(str_or_query_bundle))

    async def aretrieve(self, str_or_query_bundle: str | QueryBundle) -> list[BaseTool]:
        query = str(str_or_query_bundle)
        # To run a call, an agent asks again with the tool's name as the query.
        names = (
            [query] if query in self._tools else await self._selector.select(query, self._described)
        )
        return [self._tools[name] for name in names]
