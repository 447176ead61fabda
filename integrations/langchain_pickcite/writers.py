"""Any LangChain chat model as the writer of a cited answer."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from typing import Any

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage
from langchain_core.runnables import Runnable, RunnableBinding

from pickcite import Engine
from pickcite.adapters import Writer, finish_of
from pickcite.engines import Delta, Usage


def unbound(llm: Runnable[Any, Any]) -> Runnable[Any, Any]:
    return unbound(llm.bound) if isinstance(llm, RunnableBinding) else llm


def writer_of(
    llm: Runnable[LanguageModelInput, Any], judge: Engine | None, settings: Mapping[str, Any]
) -> Writer:
    async def write(messages: Sequence[dict[str, str]]) -> AsyncGenerator[Delta, None]:
        reported, usage = dict[str, Any](), Usage(cached_tokens=None, cache_write_tokens=None)
        # The tag keeps its unchecked words out of a graph's message stream.
        async for chunk in llm.astream(list(messages), {"tags": ["nostream"]}):
            message = AIMessage(chunk) if isinstance(chunk, str) else chunk
            reported |= {key: value for key, value in message.response_metadata.items() if value}
            if counts := message.usage_metadata:
                usage += Usage(counts["input_tokens"], counts["output_tokens"])
            yield Delta(str(message.text))
        yield Delta("", (), finish_of(reported), usage)

    model = unbound(llm)
    name = getattr(model, "model_name", None) or getattr(model, "model", None) or model.get_name()
    context = (getattr(model, "profile", None) or {}).get("max_input_tokens")
    return Writer(str(name), write, context, judge, settings)
