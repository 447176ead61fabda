"""The LLM."""

from collections.abc import AsyncGenerator, Collection, Generator, Mapping, Sequence
from contextlib import aclosing
from typing import Any, Self, TypeVar

from llama_index.core.base.llms.types import (
    ChatMessage,
    ChatResponse,
    CompletionResponse,
    LLMMetadata,
    ToolCallBlock,
)
from llama_index.core.llms.callbacks import llm_chat_callback, llm_completion_callback
from llama_index.core.llms.function_calling import FunctionCallingLLM
from llama_index.core.llms.llm import LLM, ToolSelection
from llama_index.core.program.utils import process_streaming_objects
from llama_index.core.prompts import PromptTemplate
from llama_index.core.tools import BaseTool, RetrieverTool
from pydantic import ConfigDict

from llama_index_pickcite.messages import ResponseWriter, arguments_of, to_turn, with_nodes
from llama_index_pickcite.query_tools import cited_engines, with_cited_nodes
from llama_index_pickcite.writers import writer_of
from pickcite import Engine, InputError, adapters
from pickcite.adapters import (
    Arguments,
    ChatRequest,
    EngineFields,
    Event,
    continue_text,
    model_schema,
    respond,
    schema_error,
    tool_choice_of,
)
from pickcite.chat import ChatSettings
from pickcite.citations import Source

T = TypeVar("T")


class Pickcite(FunctionCallingLLM, EngineFields, ChatSettings):
    """A chat LLM that cites the `CitableBlock`s in its messages.

    Any field of `ChatSettings` can also be passed with a call, for that call alone.
    """

    model_config = ConfigDict(extra="forbid")

    @classmethod
    def around(cls, llm: LLM, engine: Engine | None = None, **settings: Any) -> Self:
        """Cites with any other LLM. `engine`, or a `verifier=`, checks what that writes."""
        settings.setdefault("system_prompt", llm.system_prompt)
        return cls(engine=writer_of(llm, engine, settings), **settings)

    @classmethod
    def class_name(cls) -> str:
        return "Pickcite"

    @property
    def metadata(self) -> LLMMetadata:
        """Loads the model if need be, since only the engine knows its real context window."""
        context = self._source.get().context_length
        return LLMMetadata(
            context_window=context,
            num_output=min(self.max_tokens, context // 2),
            is_chat_model=True,
            is_function_calling_model=True,
            model_name=self.model,
        )

    @llm_chat_callback()
    def chat(self, messages: Sequence[ChatMessage], **kwargs: Any) -> ChatResponse:
        return adapters.run(_last(self._stream(messages, **kwargs)))

    @llm_chat_callback()
    async def achat(self, messages: Sequence[ChatMessage], **kwargs: Any) -> ChatResponse:
        return await _last(self._stream(messages, **kwargs))

    @llm_chat_callback()
    def stream_chat(
        self, messages: Sequence[ChatMessage], **kwargs: Any
    ) -> Generator[ChatResponse, None, None]:
        return adapters.iterate(self._stream(messages, **kwargs))

    @llm_chat_callback()
    async def astream_chat(
        self, messages: Sequence[ChatMessage], **kwargs: Any
    ) -> AsyncGenerator[ChatResponse, None]:
        return self._stream(messages, **kwargs)

    @llm_completion_callback()
    def complete(self, prompt: str, formatted: bool = False, **kwargs: Any) -> CompletionResponse:
        return adapters.run(_last(self._completions(prompt, formatted, kwargs)))

    @llm_completion_callback()
    async def acomplete(
        self, prompt: str, formatted: bool = False, **kwargs: Any
    ) -> CompletionResponse:
        return await _last(self._completions(prompt, formatted, kwargs))

    @llm_completion_callback()
    def stream_complete(
        self, prompt: str, formatted: bool = False, **kwargs: Any
    ) -> Generator[CompletionResponse, None, None]:
        return adapters.iterate(self._completions(prompt, formatted, kwargs))

    @llm_completion_callback()
    async def astream_complete(
        self, prompt: str, formatted: bool = False, **kwargs: Any
    ) -> AsyncGenerator[CompletionResponse, None]:
        return self._completions(prompt, formatted, kwargs)

    def get_tool_calls_from_response(
        self, response: ChatResponse, error_on_no_tool_call: bool = True, **kwargs: Any
    ) -> list[ToolSelection]:
        if invalid := response.additional_kwargs.get("invalid_tool_call"):
            raise InputError(f"The model could not complete its call to {invalid}")
        calls = [
            ToolSelection(
                tool_id=b.tool_call_id or "", tool_name=b.tool_name, tool_kwargs=arguments_of(b)
            )
            for b in response.message.blocks
            if isinstance(b, ToolCallBlock)
        ]
        if error_on_no_tool_call and not calls:
            raise InputError("The model answered without calling a tool. Pass tool_required=True.")
        return calls

    def _prepare_chat_with_tools(
        self,
        tools: Sequence[BaseTool],
        user_msg: str | ChatMessage | None = None,
        chat_history: list[ChatMessage] | None = None,
        verbose: bool = False,
        allow_parallel_tool_calls: bool = False,
        tool_required: bool = False,
        **kwargs: Any,
    ) -> dict[str, Any]:
        latest = [ChatMessage(user_msg) if isinstance(user_msg, str) else user_msg]
        return {
            "messages": [*(chat_history or ()), *filter(None, latest)],
            "tools": [tool.metadata.to_openai_tool(skip_length_check=True) for tool in tools],
            "retrievers": [t.metadata.name for t in tools if isinstance(t, RetrieverTool)],
            "query_engines": cited_engines(tools),
            "parallel_tool_calls": allow_parallel_tool_calls,
            **kwargs,
            "tool_choice": kwargs.get("tool_choice") or tool_required,
        }

    # llama-index-core 0.14 would stream a tool call that it does not require. This streams JSON.
    def _structured_stream_call(
        self, output_cls: Any, prompt: PromptTemplate, llm_kwargs: Any = None, **prompt_args: Any
    ) -> Generator[Any, None, None]:
        return adapters.iterate(self._objects(output_cls, prompt, llm_kwargs, prompt_args))

    async def _structured_astream_call(
        self, output_cls: Any, prompt: PromptTemplate, llm_kwargs: Any = None, **prompt_args: Any
    ) -> AsyncGenerator[Any, None]:
        return self._objects(output_cls, prompt, llm_kwargs, prompt_args)

    async def _objects(
        self, output_cls: Any, prompt: PromptTemplate, settings: Any, prompt_args: dict[str, Any]
    ) -> AsyncGenerator[Any, None]:
        """Partial objects as the JSON grows, and at its end the validated one."""
        messages, schema = self._get_messages(prompt, **prompt_args), model_schema(output_cls)
        stream = await self.astream_chat(messages, json_schema=schema, **settings or {})
        so_far: list[Any] | None = None
        async with aclosing(stream):
            async for response in stream:
                so_far = [process_streaming_objects(response, output_cls, so_far)]
                yield so_far[0]
        text = response.message.content or ""
        if error := schema_error(text, schema):
            raise InputError(f"The model could not complete a {output_cls.__name__}: {error}")
        yield output_cls.model_validate_json(text)

    async def _completions(
        self, prompt: str, formatted: bool, kwargs: dict[str, Any]
    ) -> AsyncGenerator[CompletionResponse, None]:
        """A prompt that is `formatted` has been through the chat template, and is continued."""
        stream = (
            self._responses(continue_text(self._source, prompt, self.overridden(**kwargs)))
            if formatted
            else self._stream([ChatMessage(prompt)], **kwargs)
        )
        async with aclosing(stream) as responses:
            async for response in responses:
                yield _completion(response)

    async def _stream(
        self,
        messages: Sequence[ChatMessage],
        /,
        *,
        sources: Sequence[Source] | None = None,
        tools: Sequence[dict[str, Any]] = (),
        tool_choice: Any = None,
        parallel_tool_calls: bool = True,
        retrievers: Collection[str] = (),
        query_engines: Mapping[str, Any] | None = None,
        json_schema: dict[str, Any] | None = None,
        **settings: Any,
    ) -> AsyncGenerator[ChatResponse, None]:
        turns = with_nodes([to_turn(message) for message in messages], retrievers)
        request = ChatRequest(
            await with_cited_nodes(turns, query_engines or {}),
            self.overridden(**settings),
            sources,
            tools,
            tool_choice_of(tool_choice),
            json_schema,
            parallel_tool_calls,
        )
        async with aclosing(self._responses(respond(self._source, request))) as responses:
            async for response in responses:
                yield response

    async def _responses(
        self, events: AsyncGenerator[Event, None]
    ) -> AsyncGenerator[ChatResponse, None]:
        writer = ResponseWriter(self.model)
        async with aclosing(events):
            async for event in events:
                # LlamaIndex has no form for a part of a call.
                if not isinstance(event, Arguments):
                    yield writer.write(event)


async def _last(responses: AsyncGenerator[T, None]) -> T:
    async with aclosing(responses):
        async for response in responses:
            last = response
    return last


def _completion(response: ChatResponse) -> CompletionResponse:
    return CompletionResponse(
        text=response.message.content or "",
        delta=response.delta,
        additional_kwargs=response.additional_kwargs,
        raw=response.raw,
    )
