"""Retrieval and a cited answer, in place of `CitationQueryEngine`."""

from collections.abc import Sequence
from typing import Any, Self

from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.callbacks import CallbackManager
from llama_index.core.indices.base import BaseIndex
from llama_index.core.llms import LLM
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.schema import QueryBundle

from llama_index_pickcite.query_tools import NumberingQueryEngine
from llama_index_pickcite.responses import AnyCitedResponse
from llama_index_pickcite.retrieval import citing, query_for, retriever_of
from llama_index_pickcite.synthesizers import CitedSynthesizer, OnOverflow
from pickcite import Engine, InputError, adapters
from pickcite.verification import Verifier

# What LlamaIndex's own modes do with nodes that overflow: they use all of them, or truncate.
_MODES: dict[str, OnOverflow] = {
    "compact": "read",
    "refine": "read",
    "tree_summarize": "read",
    "simple_summarize": "drop",
}


class CitedQueryEngine(NumberingQueryEngine):
    """Its responses have `citations`, and marker `[n]` is `source_nodes[n - 1]`.

    `llm` is a `Pickcite`, or any LLM with `engine=` or `verifier=` to check it.
    """

    def __init__(
        self,
        retriever: BaseRetriever,
        llm: LLM,
        *,
        engine: Engine | None = None,
        verifier: Verifier | None = None,
        node_postprocessors: list[BaseNodePostprocessor] | None = None,
        streaming: bool = False,
        on_overflow: OnOverflow | None = None,
        callback_manager: CallbackManager | None = None,
    ) -> None:
        self._pickcite = llm = citing(llm, engine, verifier)
        self._cited = CitedSynthesizer(
            llm, streaming=streaming, on_overflow=on_overflow, callback_manager=callback_manager
        )
        super().__init__(retriever, self._cited, node_postprocessors, callback_manager)

    @classmethod
    def from_args(  # type: ignore[override]
        cls,
        retriever: BaseRetriever | BaseIndex[Any],
        llm: LLM | None = None,
        *,
        engine: Engine | None = None,
        verifier: Verifier | None = None,
        node_postprocessors: list[BaseNodePostprocessor] | None = None,
        streaming: bool = False,
        on_overflow: OnOverflow | None = None,
        response_mode: str | None = None,
        callback_manager: CallbackManager | None = None,
        **retriever_options: Any,
    ) -> Self:
        """From a retriever, or an index with the options of its `as_retriever`."""
        if response_mode is not None:
            wanted = _MODES.get(response_mode)
            if wanted is None or on_overflow not in (None, wanted):
                modes = ", ".join(f"{mode} (on_overflow={how!r})" for mode, how in _MODES.items())
                raise InputError(f"response_mode is one of {modes}; got {response_mode!r}.")
            on_overflow = wanted
        return cls(
            retriever_of(retriever, retriever_options),
            citing(llm, engine, verifier),
            node_postprocessors=node_postprocessors,
            streaming=streaming,
            on_overflow=on_overflow,
            callback_manager=callback_manager,
        )

    def chat(self, message: str, chat_history: Sequence[ChatMessage] = ()) -> AnyCitedResponse:
        """Answer a follow-up. It is searched for as a question that stands alone."""
        query = adapters.run(query_for(self._pickcite, message, chat_history))
        nodes = self.retrieve(QueryBundle(query)) if query else []
        return self._cited.synthesize(message, nodes, chat_history=chat_history)

    async def achat(
        self, message: str, chat_history: Sequence[ChatMessage] = ()
    ) -> AnyCitedResponse:
        query = await query_for(self._pickcite, message, chat_history)
        nodes = await self.aretrieve(QueryBundle(query)) if query else []
        return await self._cited.asynthesize(message, nodes, chat_history=chat_history)
