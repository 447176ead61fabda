"""The chat model."""

from collections.abc import AsyncGenerator, Callable, Iterator, Mapping, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any, Self

from langchain_core.language_models import (
    BaseChatModel,
    BaseLanguageModel,
    LanguageModelInput,
    ModelProfile,
)

# What `BaseChatModel.bind` is declared to return in langchain-core 1.9.
from langchain_core.language_models.chat_models import _ChatModelBinding, agenerate_from_stream
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.tools import BaseTool
from langchain_core.tools.retriever import RetrieverInput
from langchain_core.utils.function_calling import convert_to_json_schema, convert_to_openai_tool
from pydantic import ConfigDict

from langchain_pickcite import structured
from langchain_pickcite.batching import ConcurrentBatch
from langchain_pickcite.chunks import ChunkWriter
from langchain_pickcite.documents import Citable, to_sources
from langchain_pickcite.errors import langchain_errors
from langchain_pickcite.messages import to_turn
from langchain_pickcite.tokens import TokenProducer
from langchain_pickcite.writers import unbound, writer_of
from pickcite import Engine, InputError, adapters
from pickcite.adapters import (
    ChatRequest,
    EngineFields,
    Writer,
    respond,
    tool_choice_of,
    with_searches,
)
from pickcite.chat import ChatSettings

_RETRIEVER_ARGUMENTS = convert_to_openai_tool(RetrieverInput)["function"]["parameters"][
    "properties"
]


class Binding(_ChatModelBinding):  # type: ignore[no-redef]
    """LangChain's own binding hands these two calls to the bare model, and loses `documents`."""

    def bind_tools(self, tools: Any, **kwargs: Any) -> Any:
        model: Any = self.bound
        added = model.bind_tools(tools, **kwargs).kwargs
        return self.bind(**added)

    def with_structured_output(self, schema: Any = None, **kwargs: Any) -> Any:
        model: Any = self.bound
        structured = model.with_structured_output(schema, **{**self.kwargs, **kwargs})
        return structured.with_config(self.config) if self.config else structured


class ChatPickcite(ConcurrentBatch, BaseChatModel, EngineFields, ChatSettings):
    """A chat model that cites its sources: pass `documents=` with a call.

    Any field of `ChatSettings` can also be passed with a call, for that call alone.
    """

    model_config = ConfigDict(extra="forbid")

    streaming: bool = False
    """Send tokens to callbacks during `invoke` too."""

    @classmethod
    def around(
        cls, llm: Runnable[LanguageModelInput, Any], engine: Engine | None = None, **settings: Any
    ) -> Self:
        """Cites with any other chat model. `engine`, or a `verifier=`, checks what that writes."""
        return cls(engine=writer_of(llm, engine, settings), **settings)

    @classmethod
    def is_lc_serializable(cls) -> bool:
        return True

    @property
    def _llm_type(self) -> str:
        return "pickcite"

    @property
    def _identifying_params(self) -> dict[str, Any]:
        return self.model_dump(include={"model", *ChatSettings.model_fields})

    def _get_llm_string(self, stop: list[str] | None = None, **kwargs: Any) -> str:
        """The cache's key, with what is never serialized but changes the reply."""
        engine, own = self.engine, [self.verifier, self.embeddings]
        served = [engine.address, engine.origin] if engine and engine.address else []
        own += [engine.identity] if isinstance(engine, Writer) else []
        named = "".join(f"---{value!r}" for value in (*served, *own) if value is not None)
        return super()._get_llm_string(stop, **kwargs) + named

    def _resolve_model_profile(self) -> ModelProfile:
        """This loads nothing, so a model that is not loaded yet may not know its context."""
        profile = ModelProfile(
            open_weights=True,
            text_inputs=True,
            image_inputs=False,
            audio_inputs=False,
            video_inputs=False,
            text_outputs=True,
            max_output_tokens=self.max_tokens,
            temperature=True,
            tool_calling=True,
            tool_choice=True,
            tool_call_streaming=True,
            structured_output=True,
        )
        engine = self._source.loaded()
        context = engine.context_length if engine else self.engine_kwargs.get("max_model_len")
        if isinstance(context, int) and 0 < context < adapters.UNKNOWN_CONTEXT:
            profile["max_input_tokens"] = context - 1
        return profile

    def get_token_ids(self, text: str) -> list[int]:
        return self._producer.encode(text)

    def get_num_tokens_from_messages(
        self, messages: list[BaseMessage], tools: Sequence[Any] | None = None
    ) -> int:
        """The tokens of the rendered prompt. This loads no weights."""
        return self._producer.get_num_tokens_from_messages(messages, tools, self.template_arguments)

    @property
    def _producer(self) -> TokenProducer:
        return TokenProducer(self.model, engine=self.engine, engine_kwargs=self.engine_kwargs)

    def bind(self, **kwargs: Any) -> Binding:
        return Binding(bound=self, kwargs=kwargs, config={})

    def bind_tools(
        self,
        tools: Sequence[Mapping[str, Any] | type | Callable[..., Any] | BaseTool],
        *,
        tool_choice: str | bool | dict[str, Any] | None = None,
        strict: bool | None = None,
        parallel_tool_calls: bool | None = None,
        **kwargs: Any,
    ) -> Runnable[LanguageModelInput, AIMessage]:
        """Arguments always follow the tool's schema, so `strict` changes nothing."""
        converted = list(map(structured.to_openai_tool, tools))
        if finals := [getattr(t, "name", "") for t in tools if structured.is_response_format(t)]:
            kwargs["final_tools"] = finals
        if parallel_tool_calls is not None:
            kwargs["parallel_tool_calls"] = parallel_tool_calls
        return self.bind(tools=converted, tool_choice=tool_choice_of(tool_choice), **kwargs)

    def with_structured_output(
        self,
        schema: dict[str, Any] | type | None = None,
        *,
        include_raw: bool = False,
        method: str = "json_schema",
        strict: bool | None = None,
        **kwargs: Any,
    ) -> Runnable[LanguageModelInput, Any]:
        """Whichever `method` is named, the schema is enforced by a grammar.

        With `include_raw` and `documents=`, the result has `fields` too: each leaf's evidence.
        """
        if method not in ("json_schema", "function_calling", "json_mode"):
            raise InputError(f"Unknown structured output method {method!r}.")
        enforced = structured.json_schema(schema)
        traced = convert_to_json_schema(schema) if isinstance(schema, type) else enforced
        bound = self.bind(
            response_format={"type": "json_schema", "json_schema": {"schema": enforced}},
            ls_structured_output_format={"kwargs": {"method": method}, "schema": traced},
            **({"check_fields": True} if include_raw else {}),
            **kwargs,
        )
        if include_raw:
            return bound | RunnableLambda(partial(structured.parse_with_raw, schema), name="parse")
        return bound | structured.Parser(shape=schema, name="parse")

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: object = None,
        **kwargs: Any,
    ) -> ChatResult:
        return adapters.run(self._agenerate(messages, stop, **kwargs))

    async def _agenerate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: object = None,
        **kwargs: Any,
    ) -> ChatResult:
        return await agenerate_from_stream(self._astream(messages, stop, **kwargs))

    def _stream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: object = None,
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        return adapters.iterate(self._astream(messages, stop, **kwargs))

    async def _astream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: object = None,
        **kwargs: Any,
    ) -> AsyncGenerator[ChatGenerationChunk, None]:
        if stop is not None:
            kwargs["stop"] = stop
        request = self._request(messages, **kwargs)
        writer = ChunkWriter(self.model)
        with langchain_errors():
            async with aclosing(respond(self._source, request)) as events:
                async for event in events:
                    yield ChatGenerationChunk(message=writer.write(event))

    def _request(
        self,
        messages: list[BaseMessage],
        /,
        *,
        documents: Sequence[Citable] | None = None,
        tools: Sequence[Any] = (),
        tool_choice: Any = None,
        parallel_tool_calls: bool | None = None,
        final_tools: Sequence[str] = (),
        response_format: Any = None,
        check_fields: bool = False,
        stream: bool = False,
        **settings: Any,
    ) -> ChatRequest:
        tools = list(map(structured.to_openai_tool, tools))
        retrievers = [tool["function"]["name"] for tool in tools if _is_retriever(tool)]
        is_text = response_format in (None, {"type": "text"})
        return ChatRequest(
            with_searches([to_turn(message) for message in messages], retrievers),
            self.overridden(**settings),
            None if documents is None else to_sources(documents),
            tools,
            tool_choice_of(tool_choice),
            None if is_text else structured.json_schema(response_format),
            parallel_tool_calls is not False,
            final_tools,
            check_fields,
        )


def citing(
    llm: Runnable[LanguageModelInput, Any], engine: Engine | None, settings: dict[str, Any]
) -> Runnable[LanguageModelInput, AIMessage]:
    """A runnable that takes `documents=`: `llm` itself, or a `ChatPickcite` around it."""
    model = unbound(getattr(llm, "runnable", llm))  # Past `with_fallbacks`.
    if isinstance(model, ChatPickcite):
        if engine is not None:
            raise InputError(
                "A ChatPickcite has its engine. To check with another, pass verifier=."
            )
    elif isinstance(model, BaseLanguageModel) or engine is not None or "verifier" in settings:
        return ChatPickcite.around(llm, engine, **settings)
    return llm.bind(**settings) if settings else llm


def _is_retriever(tool: dict[str, Any]) -> bool:
    """Whether `create_retriever_tool` made it. By default that returns no artifact."""
    arguments = tool.get("function", {}).get("parameters", {}).get("properties")
    return bool(arguments == _RETRIEVER_ARGUMENTS)
