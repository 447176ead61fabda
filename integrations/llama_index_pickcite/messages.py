"""LlamaIndex's messages as the core's turns, and a reply as a response."""

import json
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from llama_index.core.base.llms.types import (
    ChatMessage,
    ChatResponse,
    CitableBlock,
    CitationBlock,
    TextBlock,
    ThinkingBlock,
    ToolCallBlock,
)

from llama_index_pickcite.nodes import retrieved_sources
from pickcite import UnsupportedError
from pickcite.adapters import Call, Turn, from_records, read_call, to_records
from pickcite.chat import End, Reply, Thought, ToolCall
from pickcite.citations import Citation, CitedText, Source

_ROLES = {"chatbot": "assistant", "model": "assistant", "function": "tool"}


def to_turn(message: ChatMessage) -> Turn:
    texts, sources, calls = [], [], []
    for block in message.blocks:
        if isinstance(block, CitableBlock):
            text = "\n".join(map(_text, block.content))
            sources.append(Source(text, block.source or None, block.title or None))
        elif isinstance(block, ToolCallBlock):
            calls.append(Call(block.tool_call_id or "", block.tool_name, arguments_of(block)))
        # An earlier reply's citations repeat its sources, and templates leave thoughts out.
        elif not isinstance(block, CitationBlock | ThinkingBlock):
            texts.append(_text(block))
    return Turn(
        _ROLES.get(message.role.value, message.role.value),
        "\n".join(texts),
        sources or None,
        calls or list(map(read_call, message.additional_kwargs.get("tool_calls") or ())),
        call_id=message.additional_kwargs.get("tool_call_id"),
        source_numbers=message.additional_kwargs.get("source_numbers"),
        kept=from_records(message.additional_kwargs.get("sources")),
    )


def with_nodes(turns: Sequence[Turn], retrievers: Collection[str]) -> list[Turn]:
    """Make a source of each node that one of the named `RetrieverTool`s returned."""
    searches = {call.id for turn in turns for call in turn.calls if call.name in retrievers}
    return [
        replace(turn, text="", sources=retrieved_sources(turn.text))
        if turn.call_id in searches and turn.sources is None
        else turn
        for turn in turns
    ]


def arguments_of(block: ToolCallBlock) -> dict[str, Any]:
    arguments = block.tool_kwargs
    return dict(json.loads(arguments or "{}") if isinstance(arguments, str) else arguments)


def _text(block: object) -> str:
    if not isinstance(block, TextBlock):
        raise UnsupportedError(f"Only text can be sent to the model; got {type(block).__name__}.")
    return block.text


class ResponseWriter:
    """Each response of a stream holds the whole message so far, and what is new as `delta`."""

    def __init__(self, model: str) -> None:
        self._model = model
        self._answer, self._thought = CitedText(), ""
        self._calls: list[ToolCall] = []

    def write(self, event: Thought | str | CitedText | ToolCall | End) -> ChatResponse:
        match event:
            case Thought(text):
                self._thought += text
                return self._response("", {"thinking_delta": text})
            case ToolCall():
                self._calls.append(event)
                return self._response("", {})
            case End():
                return self._last(event)
        piece = CitedText(event) if isinstance(event, str) else event
        self._answer += piece
        return self._response(piece.text, {})

    def _last(self, end: End) -> ChatResponse:
        used = end.usage
        usage = {
            "prompt_tokens": used.input_tokens,
            "completion_tokens": used.output_tokens,
            "total_tokens": used.input_tokens + used.output_tokens,
        }
        response = self._response("", end.metadata(self._model) | usage)
        response.additional_kwargs.pop("sources", None)  # The message holds them.
        if invalid := next((call for call in self._calls if call.error), None):
            response.additional_kwargs["invalid_tool_call"] = f"{invalid.name}: {invalid.error}"
        if end.source_numbers:
            response.message.additional_kwargs["source_numbers"] = end.source_numbers
        if end.kept:
            response.message.additional_kwargs["sources"] = to_records(end.kept)
        response.raw = {
            "usage": usage,
            "reply": Reply(self._answer, self._thought, end, tuple(self._calls)),
        }
        return response

    def _response(self, delta: str, extra: dict[str, Any]) -> ChatResponse:
        message = ChatMessage(role="assistant", blocks=list(self._blocks()))
        return ChatResponse(message=message, delta=delta, additional_kwargs=extra)

    def _blocks(self) -> Sequence[Any]:
        blocks: list[Any] = [ThinkingBlock(content=self._thought)] if self._thought else []
        if self._answer.text:
            blocks += [TextBlock(text=self._answer.text), *map(_citation, self._answer.citations)]
        for call in (call for call in self._calls if not call.error):
            arguments = json.loads(call.arguments)
            blocks.append(
                ToolCallBlock(tool_call_id=call.id, tool_name=call.name, tool_kwargs=arguments)
            )
        return blocks


def _citation(citation: Citation) -> CitationBlock:
    names = ("source_number", "claim_start", "claim_end", "source_start", "source_end")
    page = citation.page
    return CitationBlock(
        cited_content=TextBlock(text=citation.evidence),
        source=citation.source.id or "",
        title=citation.source.title or citation.source.file or "",
        additional_location_info={name: getattr(citation, name) for name in names}
        | ({"page": int(page)} if page and page.isdecimal() else {}),
    )
