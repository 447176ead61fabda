"""Answers from nodes, with citations."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, TypeAlias, get_args

from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.callbacks import CallbackManager, CBEventType, EventPayload
from llama_index.core.instrumentation import get_dispatcher  # type: ignore[attr-defined]
from llama_index.core.instrumentation.events import synthesis
from llama_index.core.llms import LLM
from llama_index.core.prompts.mixin import PromptDictType
from llama_index.core.response_synthesizers import BaseSynthesizer
from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode

from llama_index_pickcite import responses
from llama_index_pickcite.messages import to_turn
from llama_index_pickcite.nodes import to_source
from llama_index_pickcite.responses import AnyCitedResponse, CitedResponse
from llama_index_pickcite.retrieval import citing
from pickcite import Engine, InputError, TokenProducer
from pickcite.adapters import count_fitting
from pickcite.verification import Verifier

OnOverflow: TypeAlias = Literal["error", "read", "drop"]

_log = logging.getLogger(__name__)
_dispatcher = get_dispatcher(__name__)


class CitedSynthesizer(BaseSynthesizer):
    """Marker `[n]` in the answer is `source_nodes[n - 1]`.

    Nodes that overflow the context are an `"error"`, or are `"read"` part by part, or with `"drop"`
    the last are left out and listed in the response's `dropped_nodes`. Unset, the LLM says which.
    """

    def __init__(
        self,
        llm: LLM,
        *,
        engine: Engine | None = None,
        verifier: Verifier | None = None,
        streaming: bool = False,
        on_overflow: OnOverflow | None = None,
        callback_manager: CallbackManager | None = None,
    ) -> None:
        llm = citing(llm, engine, verifier)
        if on_overflow not in (None, *get_args(OnOverflow)):
            raise InputError(f"on_overflow is 'error', 'read' or 'drop'; got {on_overflow!r}.")
        super().__init__(llm=llm, streaming=streaming, callback_manager=callback_manager)
        self._pickcite = llm
        self._on_overflow = on_overflow

    def synthesize(
        self,
        query: str | QueryBundle,
        nodes: list[NodeWithScore],
        additional_source_nodes: Sequence[NodeWithScore] | None = None,
        chat_history: Sequence[ChatMessage] = (),
        **settings: Any,
    ) -> AnyCitedResponse:
        with self._events(query, nodes) as end:
            call, fields = self._prepare(
                query, nodes, additional_source_nodes, chat_history, settings
            )
            response: AnyCitedResponse

            def words() -> Generator[str, None, None]:
                for piece in self._pickcite.stream_chat(**call):
                    if text := responses.take(response, piece):
                        yield text

            if self._streaming:
                response = responses.CitedStreamingResponse(words(), **fields)
            else:
                response = CitedResponse("", **fields)
                response.response = "".join(words())
            end(response)
        return response

    async def asynthesize(
        self,
        query: str | QueryBundle,
        nodes: list[NodeWithScore],
        additional_source_nodes: Sequence[NodeWithScore] | None = None,
        chat_history: Sequence[ChatMessage] = (),
        **settings: Any,
    ) -> AnyCitedResponse:
        with self._events(query, nodes) as end:
            call, fields = await asyncio.to_thread(
                self._prepare, query, nodes, additional_source_nodes, chat_history, settings
            )
            response: AnyCitedResponse

            async def words() -> AsyncGenerator[str, None]:
                async for piece in await self._pickcite.astream_chat(**call):
                    if text := responses.take(response, piece):
                        yield text

            if self._streaming:
                response = responses.CitedAsyncStreamingResponse(words(), **fields)
            else:
                response = CitedResponse("", **fields)
                response.response = "".join([text async for text in words()])
            end(response)
        return response

    def get_response(self, query_str: str, text_chunks: Sequence[str], **kwargs: Any) -> Any:
        return _text(self.synthesize(query_str, _nodes(text_chunks), **kwargs))

    async def aget_response(self, query_str: str, text_chunks: Sequence[str], **kwargs: Any) -> Any:
        return _text(await self.asynthesize(query_str, _nodes(text_chunks), **kwargs))

    @contextmanager
    def _events(
        self, query: str | QueryBundle, nodes: list[NodeWithScore]
    ) -> Iterator[Callable[[AnyCitedResponse], None]]:
        """What LlamaIndex's own synthesizers tell callbacks and instrumentation."""
        _dispatcher.event(synthesis.SynthesizeStartEvent(query=query))
        chunks = [node.get_content() for node in nodes]
        _dispatcher.event(synthesis.GetResponseStartEvent(query_str=str(query), text_chunks=chunks))
        payload: dict[str, Any] = {EventPayload.QUERY_STR: str(query)}
        with self._callback_manager.event(CBEventType.SYNTHESIZE, payload=payload) as event:

            def end(response: AnyCitedResponse) -> None:
                event.on_end(payload={EventPayload.RESPONSE: response})
                _dispatcher.event(synthesis.GetResponseEndEvent())
                _dispatcher.event(synthesis.SynthesizeEndEvent(query=query, response=response))

            yield end

    def _prepare(
        self,
        query: str | QueryBundle,
        nodes: list[NodeWithScore],
        additional: Sequence[NodeWithScore] | None,
        history: Sequence[ChatMessage],
        settings: dict[str, Any],
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The arguments of the call to the LLM, and the fields of the response."""
        on_overflow, others = self._on_overflow, list[NodeWithScore]()
        if additional:
            # From sub-questions or steps, whose answers come as bare nodes. Those are no evidence.
            own: dict[str, NodeWithScore] = {}
            for node in nodes:
                if node.node.ref_doc_id or node.metadata:
                    own[node.node_id] = node
                else:
                    others.append(node)
            own |= {node.node_id: node for node in additional}
            nodes, on_overflow = [*own.values()], on_overflow or "read"
        llm, count = self._pickcite, len(nodes)
        system = [ChatMessage(llm.system_prompt, role="system")] if llm.system_prompt else []
        messages = [*system, *map(_uncited, history), ChatMessage(str(query))]
        sources = [to_source(node.node) for node in nodes]
        if not history and llm.uncited_replies == "small_talk":  # A query is never small talk.
            settings = {"uncited_replies": "never"} | settings
        if on_overflow:
            settings = {"on_overflow": "read" if on_overflow == "read" else "error"} | settings
        if on_overflow == "drop":
            turns = [to_turn(message) for message in messages]
            engine, options = llm._source.get(), llm.overridden(**settings)
            producer = TokenProducer(engine=engine)
            count = count_fitting(producer, engine.context_length, turns, sources, options)
            if count < len(nodes):
                _log.warning("Only the first %d of %d nodes fit the context.", count, len(nodes))
        fields = {
            "source_nodes": [*nodes[:count], *others],
            "metadata": responses.metadata_of(nodes[:count], nodes[count:]),
        }
        return {"messages": messages, "sources": sources[:count], **settings}, fields

    def _get_prompts(self) -> PromptDictType:
        return {}

    def _update_prompts(self, prompts: PromptDictType) -> None:
        if prompts:
            raise InputError("CitedSynthesizer has no prompts to update. Set a system_prompt.")


def _uncited(message: ChatMessage) -> ChatMessage:
    """An earlier turn as plain text, since its markers named that turn's nodes."""
    return ChatMessage(message.content or "", role=message.role)


def _nodes(texts: Sequence[str]) -> list[NodeWithScore]:
    return [NodeWithScore(node=TextNode(text=text)) for text in texts]


def _text(response: AnyCitedResponse) -> Any:
    return response.response if isinstance(response, CitedResponse) else response.response_gen
