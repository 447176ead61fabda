"""LangChain's messages as the core's turns and states."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ChatMessage,
    FunctionMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
)
from langchain_core.prompt_values import PromptValue
from pydantic import BaseModel

from langchain_pickcite.documents import block_source, to_sources
from pickcite import InputError, UnsupportedError
from pickcite.adapters import (
    Call,
    Conversation,
    Turn,
    check_input,
    from_records,
    image_url,
    read_call,
)
from pickcite.citations import Source
from pickcite.prompts import Message

_MEDIA = {"image", "image_url", "audio", "input_audio", "video", "file", "document"}
# Tool calls are read apart, and chat templates leave earlier thoughts out.
_CALLS = {"tool_call", "tool_use", "function_call"}
_NOT_CONTENT = {*_CALLS, "tool_call_chunk", "invalid_tool_call", "reasoning", "thinking"}


def to_state(state: object) -> Any:
    """The state as JSON data, with any messages in it in the OpenAI format."""
    check_input(state, "The state")
    return _plain(state)


def _plain(value: object) -> Any:
    if isinstance(value, BaseMessage):
        return _state_message(value)
    if isinstance(value, PromptValue):
        return _plain(value.to_messages())
    if isinstance(value, Document):
        return value.page_content
    if isinstance(value, BaseModel):
        return _plain(dict(value))
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return [_plain(item) for item in value]
    return value


def _state_message(message: BaseMessage) -> dict[str, Any]:
    turn, images = _turn_and_images(message)
    text = "\n".join(filter(None, [*(source.text for source in turn.sources or ()), turn.text]))
    plain: dict[str, Any] = {"role": turn.role, "content": [*images, text] if images else text}
    if message.name:
        plain["name"] = message.name
    if turn.calls:
        plain["tool_calls"] = [
            {"function": {"name": call.name, "arguments": call.arguments}} for call in turn.calls
        ]
    return plain


def to_chat(messages: Sequence[BaseMessage]) -> list[Message]:
    """The messages in the OpenAI format, as the chat model would render them, and with images."""
    turns, images = zip(*map(_turn_and_images, messages), strict=True) if messages else ((), ())
    chat = Conversation(turns, None, cite_results=False).messages
    return [
        {**plain, "content": _interleaved(message, plain["content"])} if shown else plain
        for message, plain, shown in zip(messages, chat, images, strict=True)
    ]


def _interleaved(message: BaseMessage, text: str) -> list[Any]:
    """Images keep their places among plain text. With sources in the message, they come first."""
    blocks = list(message.content)
    if all(isinstance(b, str) or b.get("type") == "text" or image_url(b) for b in blocks):
        return blocks
    return [*filter(image_url, blocks), text]


def _turn_and_images(message: BaseMessage) -> tuple[Turn, list[Any]]:
    blocks = [] if isinstance(message.content, str) else message.content
    if images := [block for block in blocks if image_url(block)]:
        message = message.model_copy(update={"content": [b for b in blocks if not image_url(b)]})
    return to_turn(message), images


def with_files_named(message: BaseMessage) -> BaseMessage:
    """With a word in place of each PDF, sound or other file, which only another model can take."""

    def named(block: Any) -> Any:
        if isinstance(block, str) or block.get("type") not in _MEDIA or block_source(block):
            return block
        if str(image_url(block)).startswith("data:"):
            return block
        return {"type": "text", "text": f"[{block.get('mime_type') or block['type']} attached]"}

    if isinstance(message.content, str):
        return message
    return message.model_copy(update={"content": list(map(named, message.content))})


def to_turn_without_media(message: BaseMessage) -> Turn:
    """For a history that another model answers, which may well take images and files."""
    if isinstance(message.content, list):
        kept = [b for b in message.content if isinstance(b, str) or b.get("type") not in _MEDIA]
        message = message.model_copy(update={"content": kept})
    return to_turn(message)


def to_turn(message: BaseMessage) -> Turn:
    text, sources = _content(message)
    if isinstance(message, AIMessage):
        calls = _calls(message)
        numbers, kept = map(message.response_metadata.get, ("source_numbers", "sources"))
        return Turn(
            "assistant", text, sources, calls, source_numbers=numbers, kept=from_records(kept)
        )
    if isinstance(message, ToolMessage):
        if (documents := _documents(message.artifact)) is not None:
            text, sources = "" if documents else text, to_sources(documents)
        return Turn(
            "tool", text, sources, call_id=message.tool_call_id, failed=message.status == "error"
        )
    if isinstance(message, FunctionMessage):
        return Turn("tool", text, sources, call_id=message.name)
    if isinstance(message, HumanMessage | SystemMessage):
        return Turn("user" if isinstance(message, HumanMessage) else "system", text, sources)
    if isinstance(message, ChatMessage):
        return Turn(message.role, text, sources)
    raise InputError(f"A {type(message).__name__} cannot be sent to the model.")


def _calls(message: AIMessage) -> list[Call]:
    """From wherever a provider left them. Invalid calls count too, or a retry would never end."""
    extra = message.additional_kwargs
    blocks = [block for block in message.content if isinstance(block, dict)]
    found = (
        [*message.tool_calls, *(call for call in message.invalid_tool_calls if call["name"])]
        or extra.get("tool_calls")
        or [block for block in blocks if block.get("type") in _CALLS]
        or filter(None, [extra.get("function_call")])
    )
    return list(map(read_call, found))


def _documents(artifact: object) -> list[Document] | None:
    found = []
    for item in artifact if isinstance(artifact, list | tuple) else [artifact]:
        # A checkpointer hands a message's documents back as dicts.
        if isinstance(item, dict) and "page_content" in item:
            item = Document(**item)
        if not isinstance(item, Document):
            return None
        found.append(item)
    return found


def _content(message: BaseMessage) -> tuple[str, list[Source] | None]:
    if isinstance(message.content, str):
        return message.content, None
    texts, sources = [], []
    for item in message.content:
        block: Any = {"type": "text", "text": item} if isinstance(item, str) else item
        block = block["value"] if block.get("type") == "non_standard" else block
        if (kind := block.get("type")) == "text":
            texts.append(block["text"])
        elif source := block_source(block):
            sources.append(source)
        elif kind in _MEDIA:
            raise UnsupportedError(
                f"A chat takes only text, and a decision images too; got {kind!r}."
            )
        elif kind not in _NOT_CONTENT:
            texts.append(json.dumps(block, ensure_ascii=False, default=str))
    # A reply's blocks are the pieces of one text. Other lists are joined as vLLM joins them.
    return ("" if isinstance(message, AIMessage) else "\n").join(texts), sources or None
