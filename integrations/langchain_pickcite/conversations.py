"""A conversation over a retriever."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, convert_to_messages
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import Runnable, RunnableBinding, RunnableConfig, RunnableLambda
from langchain_core.runnables.base import coerce_to_runnable
from pydantic import BaseModel

from langchain_pickcite.batching import ConcurrentBatch
from langchain_pickcite.chat_models import ChatPickcite, citing
from langchain_pickcite.documents import Citable
from langchain_pickcite.errors import langchain_errors
from langchain_pickcite.messages import to_turn
from pickcite import Engine, InputError, adapters
from pickcite.adapters import search_query
from pickcite.chat import ChatSettings


class CitedChat(ConcurrentBatch, RunnableLambda[Any, Any]):
    """Makes the latest message a query that stands alone, retrieves, and answers with citations.

    It takes a question, a list of messages or `{"question": ..., "history": [...]}`, and gives a
    message. For a graph's state with `messages`, it gives the update to that state.

    `llm` is a `ChatPickcite`, or any chat model with `engine=` or `verifier=` to check it. The
    other arguments are settings of `ChatPickcite`.
    """

    def __init__(
        self,
        llm: Runnable[LanguageModelInput, AIMessage],
        retriever: Any,
        *,
        system_prompt: str | None = None,
        engine: Engine | None = None,
        **settings: Any,
    ) -> None:
        llm = citing(llm, engine, settings)
        model, bound = (llm.bound, llm.kwargs) if isinstance(llm, RunnableBinding) else (llm, {})
        if not isinstance(model, ChatPickcite):
            raise InputError(f"CitedChat needs a chat model; got {type(model).__name__}.")
        self._llm, self._source = llm, model._source
        self._settings = model.overridden(
            **{name: value for name, value in bound.items() if name in ChatSettings.model_fields}
        )
        self._retriever = coerce_to_runnable(retriever)
        self._system = convert_to_messages([("system", system_prompt)] if system_prompt else [])
        super().__init__(self._answer, self._aanswer, name="CitedChat")

    def _answer(self, input: Any, config: RunnableConfig) -> Runnable[Any, Any]:
        query = adapters.run(self._query(input))
        return self._chain(input, self._retriever.invoke(query, config) if query else [])

    async def _aanswer(self, input: Any, config: RunnableConfig) -> Runnable[Any, Any]:
        query = await self._query(input)
        return self._chain(input, await self._retriever.ainvoke(query, config) if query else [])

    async def _query(self, input: Any) -> str:
        # Not a run of the chat model, so that the query stays out of a graph's message stream.
        with langchain_errors():
            turns = [to_turn(message) for message in _messages(input)]
            return await search_query(self._source, turns, self._settings)

    def _chain(self, input: Any, documents: Sequence[Citable]) -> Runnable[Any, Any]:
        messages: LanguageModelInput = [*self._system, *_messages(input)]
        chain: Runnable[Any, Any] = RunnableLambda(
            lambda _: messages, name="messages"
        ) | self._llm.bind(documents=documents)
        return chain | RunnableLambda(_as_update) if "messages" in _fields(input) else chain


def _fields(input: Any) -> dict[str, Any]:
    is_state = isinstance(input, Mapping | BaseModel)
    return dict(input) if is_state and not isinstance(input, BaseMessage | PromptValue) else {}


def _messages(input: Any) -> list[BaseMessage]:
    given: Any = _fields(input) or input
    match given:
        case str() | BaseMessage():
            return convert_to_messages([input])
        case PromptValue():
            return list(input.to_messages())
        case {"messages": [*messages]} | [*messages]:
            return convert_to_messages(messages)
        case {"question": str(question)}:
            return [*convert_to_messages(given.get("history") or ()), HumanMessage(question)]
    raise InputError(
        "CitedChat takes a question, messages, or a dict with 'question' or 'messages'; "
        f"got {input!r:.100}."
    )


def _as_update(message: AIMessage) -> dict[str, Any]:
    return {"messages": [message]}
