"""A conversation over a retriever, in place of `CondensePlusContextChatEngine`."""

from collections.abc import AsyncGenerator, Generator, Sequence
from typing import Any, Self

from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.base.llms.types import ChatMessage, ChatResponse
from llama_index.core.chat_engine.types import BaseChatEngine
from llama_index.core.indices.base import BaseIndex
from llama_index.core.llms import LLM
from llama_index.core.memory import BaseMemory, ChatMemoryBuffer
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode

from llama_index_pickcite.nodes import to_source
from llama_index_pickcite.responses import CitedChatResponse, CitedStreamingChatResponse
from llama_index_pickcite.retrieval import citing, query_for, retriever_of
from pickcite import Engine, adapters
from pickcite.verification import Verifier

# The rest of the context is for the sources and the answer.
_HISTORY_SHARE = 0.25


class CitedChatEngine(BaseChatEngine):
    """Its responses have `citations`. A node keeps its marker for the whole conversation.

    `llm` is a `Pickcite`, or any LLM with `engine=` or `verifier=` to check it.
    """

    def __init__(
        self,
        retriever: BaseRetriever,
        llm: LLM,
        *,
        engine: Engine | None = None,
        verifier: Verifier | None = None,
        memory: BaseMemory | None = None,
        system_prompt: str | None = None,
        node_postprocessors: Sequence[BaseNodePostprocessor] | None = None,
    ) -> None:
        self._retriever, self._llm = retriever, citing(llm, engine, verifier)
        limit = int(_HISTORY_SHARE * self._llm.metadata.context_window)
        self._memory = ChatMemoryBuffer(token_limit=limit) if memory is None else memory
        self._system_prompt = system_prompt or llm.system_prompt
        self._postprocessors = list(node_postprocessors or ())

    @classmethod
    def from_args(
        cls,
        retriever: BaseRetriever | BaseIndex[Any],
        llm: LLM | None = None,
        *,
        engine: Engine | None = None,
        verifier: Verifier | None = None,
        memory: BaseMemory | None = None,
        chat_history: list[ChatMessage] | None = None,
        system_prompt: str | None = None,
        node_postprocessors: Sequence[BaseNodePostprocessor] | None = None,
        **retriever_options: Any,
    ) -> Self:
        """From a retriever, or an index with the options of its `as_retriever`."""
        made = cls(
            retriever_of(retriever, retriever_options),
            citing(llm, engine, verifier),
            memory=memory,
            system_prompt=system_prompt,
            node_postprocessors=node_postprocessors,
        )
        if chat_history is not None:
            made._memory.set(list(chat_history))
        return made

    @property
    def chat_history(self) -> list[ChatMessage]:
        return self._memory.get_all()

    def reset(self) -> None:
        self._memory.reset()

    def chat(
        self, message: str, chat_history: list[ChatMessage] | None = None
    ) -> CitedChatResponse:
        stream = self.stream_chat(message, chat_history)
        "".join(stream.response_gen)
        return _whole(stream)

    async def achat(
        self, message: str, chat_history: list[ChatMessage] | None = None
    ) -> CitedChatResponse:
        stream = await self.astream_chat(message, chat_history)
        async for _ in stream.async_response_gen():
            pass
        return _whole(stream)

    def stream_chat(
        self, message: str, chat_history: list[ChatMessage] | None = None
    ) -> CitedStreamingChatResponse:
        """The citations are complete, and the turn is remembered, once the stream ends."""
        if chat_history is not None:
            self._memory.set(list(chat_history))
        history, nodes = self._memory.get(input=message), []
        if query := adapters.run(query_for(self._llm, message, history)):
            nodes = self._retriever.retrieve(query)
            for step in self._postprocessors:
                nodes = step.postprocess_nodes(nodes, QueryBundle(query))
        response = CitedStreamingChatResponse(source_nodes=nodes, is_writing_to_memory=False)

        def stream() -> Generator[ChatResponse, None, None]:
            for piece in self._llm.stream_chat(**self._call(message, history, nodes)):
                if piece.raw:
                    self._memory.put_messages(_finish(response, message, piece))
                elif piece.delta:
                    yield piece

        response.chat_stream = stream()
        return response

    async def astream_chat(
        self, message: str, chat_history: list[ChatMessage] | None = None
    ) -> CitedStreamingChatResponse:
        if chat_history is not None:
            await self._memory.aset(list(chat_history))
        history, nodes = await self._memory.aget(input=message), []
        if query := await query_for(self._llm, message, history):
            nodes = await self._retriever.aretrieve(query)
            for step in self._postprocessors:
                nodes = await step.apostprocess_nodes(nodes, QueryBundle(query))
        response = CitedStreamingChatResponse(source_nodes=nodes, is_writing_to_memory=False)

        async def stream() -> AsyncGenerator[ChatResponse, None]:
            async for piece in await self._llm.astream_chat(**self._call(message, history, nodes)):
                if piece.raw:
                    await self._memory.aput_messages(_finish(response, message, piece))
                elif piece.delta:
                    yield piece

        response.achat_stream = stream()
        return response

    def _call(
        self, message: str, history: list[ChatMessage], nodes: list[NodeWithScore]
    ) -> dict[str, Any]:
        system = [ChatMessage(self._system_prompt, role="system")] if self._system_prompt else []
        sources = [to_source(node.node) for node in nodes]
        return {"messages": [*system, *history, ChatMessage(message)], "sources": sources}


def _finish(
    response: CitedStreamingChatResponse, message: str, last: ChatResponse
) -> list[ChatMessage]:
    """Complete the response, and give the messages to remember."""
    assert last.raw is not None
    response.answer, response.metadata = last.raw["reply"].answer, last.additional_kwargs
    retrieved = {node.node_id for node in response.source_nodes}
    for source in response.answer.cited_sources.values():
        if source.id and source.id not in retrieved:
            named = {"title": source.title, "file_name": source.file, "page_label": source.page}
            metadata = {key: value for key, value in named.items() if value}
            node = TextNode(text=source.text, id_=source.id, metadata=metadata)
            response.source_nodes.append(NodeWithScore(node=node))
    # As plain text, which every memory can store and every other LLM can read.
    stored = last.message.additional_kwargs
    reply = ChatMessage(response.answer.text, role="assistant", additional_kwargs=stored)
    return [ChatMessage(message), reply]


def _whole(stream: CitedStreamingChatResponse) -> CitedChatResponse:
    return CitedChatResponse(
        stream.answer.text,
        source_nodes=stream.source_nodes,
        metadata=stream.metadata,
        answer=stream.answer,
    )
