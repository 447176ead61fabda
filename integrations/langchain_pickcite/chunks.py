"""A reply's events as message chunks."""

import re

from langchain_core.messages import AIMessageChunk
from langchain_core.messages.ai import InputTokenDetails, UsageMetadata
from langchain_core.messages.tool import tool_call_chunk

from langchain_pickcite.blocks import text_block
from pickcite.adapters import Arguments, Event
from pickcite.chat import End, Thought, ToolCall
from pickcite.citations import CitedText
from pickcite.engines import Usage

_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


class ChunkWriter:
    """Plain text is a string. A cited sentence is a block, whose last chunk has its annotations."""

    def __init__(self, model: str) -> None:
        self._model = model
        self._blocks = 0
        self._spoke = False
        self._unchecked = ""
        self._call_id: str | None = None

    def write(self, event: Event) -> AIMessageChunk:
        match event:
            case Thought(text):
                self._blocks = 1  # In LangChain's v1 output, the thought is block 0.
                return AIMessageChunk(content="", additional_kwargs={"reasoning_content": text})
            case str(text):
                self._spoke = True
                return AIMessageChunk(content=text)
            case CitedText():
                return self._cited_chunk(event)
            case Arguments(text=text):
                return self._call_chunk(event, text)
            case ToolCall():
                unsent = "" if event.id == self._call_id else event.arguments
                return self._call_chunk(event, unsent + _spoiler(event))
            case End():
                return AIMessageChunk(
                    content="",
                    response_metadata=event.metadata(self._model),
                    usage_metadata=usage_metadata(event.usage),
                    chunk_position="last",
                )

    def _cited_chunk(self, piece: CitedText) -> AIMessageChunk:
        self._blocks += not self._unchecked
        whole = CitedText(self._unchecked) + piece
        self._unchecked = "" if piece.claims else whole.text
        block = text_block(whole) | {"text": piece.text, "index": self._blocks - 1}
        return AIMessageChunk(content=[block])

    def _call_chunk(self, call: Arguments | ToolCall, text: str) -> AIMessageChunk:
        first, self._call_id = call.id != self._call_id, call.id
        self._blocks += first
        chunk = tool_call_chunk(
            name=call.name if first else None,
            args=text,
            id=call.id if first else None,
            index=self._blocks - 1 + self._spoke,
        )
        return AIMessageChunk(content="", tool_call_chunks=[chunk])


def usage_metadata(usage: Usage) -> UsageMetadata:
    details: InputTokenDetails = {}
    if usage.cached_tokens is not None:
        details["cache_read"] = usage.cached_tokens
    if usage.cache_write_tokens is not None:
        details["cache_creation"] = usage.cache_write_tokens
    return {
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        "input_token_details": details,
    }


def _spoiler(call: ToolCall) -> str:
    """LangChain completes cut JSON and would run the tool with it, unless brackets mismatch."""
    if not call.error:
        return ""
    in_string = '"' in _STRING.sub("", call.arguments)
    return ' "' * in_string + f" [}} Invalid. {call.error}"
