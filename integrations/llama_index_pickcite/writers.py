"""Any LlamaIndex LLM as the writer of a cited answer."""

from collections.abc import AsyncGenerator, AsyncIterator, Mapping, Sequence
from typing import Any

from llama_index.core.base.llms.types import ChatMessage, ChatResponse
from llama_index.core.llms import LLM

from pickcite import Engine
from pickcite.adapters import Writer, finish_of
from pickcite.engines import Delta, Usage


def writer_of(llm: LLM, judge: Engine | None, settings: Mapping[str, Any]) -> Writer:
    async def write(messages: Sequence[dict[str, str]]) -> AsyncGenerator[Delta, None]:
        reported = dict[str, Any]()
        async for piece in _pieces(llm, [ChatMessage(**message) for message in messages]):
            raw = _fields(piece.raw)
            choices = raw.get("choices") or raw.get("candidates") or ()
            for part in (raw, *map(_fields, [raw.get("delta"), *choices])):
                reported |= {key: value for key, value in part.items() if isinstance(value, str)}
            yield Delta(piece.delta or "")
        yield Delta("", (), finish_of(reported), Usage(cached_tokens=None, cache_write_tokens=None))

    known = llm.metadata
    name = llm.class_name() if known.model_name == "unknown" else known.model_name
    return Writer(name, write, max(0, known.context_window), judge, settings)


async def _pieces(llm: LLM, messages: list[ChatMessage]) -> AsyncIterator[ChatResponse]:
    try:
        async for piece in await llm.astream_chat(messages):
            yield piece
    except NotImplementedError:
        whole = await llm.achat(messages)
        yield whole.model_copy(update={"delta": whole.message.content})


def _fields(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
