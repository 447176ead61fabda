"""Retrieval and a cited answer, in place of `CitationQueryEngine`."""

from collections.abc import Sequence
from typing import Literal

from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.callbacks import CallbackManager
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.schema import QueryBundle

from llama_index_pickcite.llms import Pickcite
from llama_index_pickcite.responses import AnyCitedResponse
from llama_index_pickcite.synthesizers import CitedSynthesizer


class CitedQueryEngine(RetrieverQueryEngine):
    """Its responses have `citations`, and marker `[n]` is `source_nodes[n - 1]`."""

    def __init__(
        self,
        retriever: BaseRetriever,
        llm: Pickcite,
        *,
        node_postprocessors: list[BaseNodePostprocessor] | None = None,
        streaming: bool = False,
        on_overflow: Literal["error", "drop"] = "error",
        callback_manager: CallbackManager | None = None,
    ) -> None:
        self._cited = CitedSynthesizer(
            llm, streaming=streaming, on_overflow=on_overflow, callback_manager=callback_manager
        )
        super().__init__(retriever, self._cited, node_postprocessors, callback_manager)

    def chat(self, message: str, chat_history: Sequence[ChatMessage] = ()) -> AnyCitedResponse:
        """Answer a follow-up. It is searched for together with the user's previous message."""
        nodes = self.retrieve(_search(message, chat_history))
        return self._cited.synthesize(message, nodes, chat_history=chat_history)

    async def achat(
        self, message: str, chat_history: Sequence[ChatMessage] = ()
    ) -> AnyCitedResponse:
        nodes = await self.aretrieve(_search(message, chat_history))
        return await self._cited.asynthesize(message, nodes, chat_history=chat_history)


def _search(message: str, history: Sequence[ChatMessage]) -> QueryBundle:
    earlier = [turn.content or "" for turn in history if turn.role == "user"]
    return QueryBundle("\n".join([*earlier[-1:], message]))
