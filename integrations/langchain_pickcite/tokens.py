"""The token producer as a Runnable and as a token counter."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from langchain_core.messages import BaseMessage, HumanMessage, convert_to_messages
from langchain_core.prompt_values import ChatPromptValue, PromptValue
from langchain_core.runnables import RunnableConfig
from langchain_core.utils.function_calling import convert_to_openai_tool

import pickcite
from langchain_pickcite.batching import ConcurrentBatch
from langchain_pickcite.documents import Citable, to_sources
from langchain_pickcite.errors import langchain_errors
from langchain_pickcite.messages import to_chat, to_turn
from pickcite import TokenizedPrompt, adapters
from pickcite.adapters import count_fitting
from pickcite.chat import ChatSettings

DocumentT = TypeVar("DocumentT", bound=Citable)


class TokenProducer(pickcite.TokenProducer, ConcurrentBatch):
    """Takes a plain prompt, messages or a prompt value, and gives a `TokenizedPrompt`.

    `tools` and `chat_template_kwargs` go with a call, or are bound with `bind`.
    """

    def invoke(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> TokenizedPrompt:
        def tokenize(prompt: Any) -> TokenizedPrompt:
            return adapters.run(self._tokenize(prompt, **kwargs))

        return self._call_with_config(tokenize, input, config)  # type: ignore[no-any-return]

    async def ainvoke(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> TokenizedPrompt:
        return await self._acall_with_config(self._tokenize, input, config, **kwargs)  # type: ignore[no-any-return]

    def get_num_tokens_from_messages(
        self,
        messages: Sequence[BaseMessage],
        tools: Sequence[Any] | None = None,
        chat_template_kwargs: Mapping[str, Any] | None = None,
    ) -> int:
        """What `trim_messages` calls on its `token_counter`."""
        if not messages:
            return 0
        return len(adapters.run(self._tokenize(messages, tools, chat_template_kwargs)).token_ids)

    def fitting_documents(
        self,
        question: str | Sequence[BaseMessage],
        documents: Sequence[DocumentT],
        context_length: int,
        **settings: Any,
    ) -> list[DocumentT]:
        """The first documents that a `ChatPickcite` with these settings has room to answer from."""
        messages = [HumanMessage(question)] if isinstance(question, str) else question
        turns, options = list(map(to_turn, messages)), ChatSettings().overridden(**settings)
        count = count_fitting(self, context_length, turns, to_sources(documents), options)
        return list(documents[:count])

    async def _tokenize(
        self,
        prompt: Any,
        tools: Sequence[Any] | None = None,
        chat_template_kwargs: Mapping[str, Any] | None = None,
    ) -> TokenizedPrompt:
        converted = [convert_to_openai_tool(tool) for tool in tools or ()]
        with langchain_errors():
            return await self.aproduce(
                _plain(prompt), tools=converted, chat_template_kwargs=chat_template_kwargs
            )


def _plain(prompt: Any) -> Any:
    if isinstance(prompt, PromptValue):
        prompt = prompt.messages if isinstance(prompt, ChatPromptValue) else prompt.to_string()
    if isinstance(prompt, BaseMessage):
        prompt = [prompt]
    if not isinstance(prompt, list | tuple):
        return prompt
    # Ids and messages in the OpenAI format are the core's own input.
    if all(isinstance(item, int) or (isinstance(item, dict) and "role" in item) for item in prompt):
        return prompt
    return to_chat(convert_to_messages(prompt))
