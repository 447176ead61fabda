"""Citations and verdicts for what any chat model writes."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import RunnableLambda

from langchain_pickcite.agents import Middleware
from langchain_pickcite.batching import ConcurrentBatch
from langchain_pickcite.blocks import checked_blocks
from langchain_pickcite.documents import to_sources
from langchain_pickcite.errors import langchain_errors
from langchain_pickcite.messages import to_turn_without_media
from pickcite import Engine, InputError, adapters
from pickcite.adapters import Checking, Conversation, Numbering, to_records
from pickcite.citations import CitedText, Source

if TYPE_CHECKING:
    from langchain.agents.middleware import ModelRequest, ModelResponse


class CitationChecker(ConcurrentBatch, RunnableLambda[Mapping[str, Any], AIMessage]):
    """Checks `{"answer": message or text, "documents": [...]}`, with an optional `"question"`.

    It takes `engine=`, `model=` or `verifier=`, and the settings of `pickcite.check_answer`.
    """

    def __init__(
        self,
        *,
        engine: Engine | None = None,
        model: str | None = None,
        engine_kwargs: Mapping[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        checking = Checking(engine, model, engine_kwargs, settings)

        async def acheck(inputs: Mapping[str, Any]) -> AIMessage:
            if not isinstance(inputs, Mapping) or not {"answer", "documents"} <= inputs.keys():
                raise InputError("CitationChecker takes a dict with 'answer' and 'documents'.")
            answer, numbering = inputs["answer"], Numbering()
            if not isinstance(answer, str | AIMessage):
                raise InputError(f"The answer must be an AIMessage or text; got {answer!r:.100}.")
            numbering.add(to_sources(inputs["documents"]))
            if not any(source.text.strip() for source in numbering.sources.values()):
                raise InputError("There is no document with any text to check the answer against.")
            message = AIMessage(answer) if isinstance(answer, str) else answer
            question = str(inputs.get("question") or "")
            return await _checked(checking, message, numbering.sources, numbering, question)

        super().__init__(lambda inputs: adapters.run(acheck(inputs)), acheck, "CitationChecker")


class CitationMiddleware(Middleware):
    """Checks an agent's answers against what its tools returned, whichever model it runs on.

    `tools` names the tools whose results are sources; by default, all. The other arguments are
    those of `CitationChecker`.
    """

    def __init__(
        self,
        *,
        tools: Sequence[str] | None = None,
        engine: Engine | None = None,
        model: str | None = None,
        engine_kwargs: Mapping[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        self._checking = Checking(engine, model, engine_kwargs, settings)
        self._names = [tools] if isinstance(tools, str) else tools

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return adapters.run(self._check(request.messages, handler(request)))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        return await self._check(request.messages, await handler(request))

    async def _check(
        self, history: Sequence[BaseMessage], response: ModelResponse[Any]
    ) -> ModelResponse[Any]:
        *earlier, message = response.result
        is_answer = isinstance(message, AIMessage) and message.text and not message.tool_calls
        if not is_answer or response.structured_response is not None or not history:
            return response
        turns = list(map(to_turn_without_media, history))
        names = {call.id: call.name for turn in turns for call in turn.calls}
        turns = [
            turn
            for turn in turns
            if turn.role != "tool"
            or not (
                turn.failed or (self._names and names.get(turn.call_id or "") not in self._names)
            )
        ]
        conversation = Conversation(turns, None, True, cites=True)
        if not conversation.sources:
            return response
        assert isinstance(message, AIMessage)
        checked = await _checked(
            self._checking,
            message,
            conversation.sources,
            conversation.numbering,
            conversation.question,
        )
        return replace(response, result=[*earlier, checked])


async def _checked(
    checking: Checking,
    message: AIMessage,
    sources: Mapping[int, Source],
    numbering: Numbering,
    question: str,
) -> AIMessage:
    with langchain_errors():
        reply = await checking.check(str(message.text), sources, question)
    answer, settings = reply.answer, checking.settings
    abstained = bool(reply.end.unsupported) and not answer.text.strip()
    content = checked_blocks(message, CitedText(settings.abstention) if abstained else answer)
    metadata = {
        "abstained": abstained,
        "unsupported": reply.end.unsupported,
        "source_numbers": numbering.numbers,
        # Or the provider's own translator would read the block, and lose its annotations.
        "output_version": "v1",
    }
    if settings.keep_sources:
        metadata["sources"] = to_records(answer.cited_sources)
    return message.model_copy(
        update={
            "content": content,
            "response_metadata": message.response_metadata | metadata,
        }
    )
