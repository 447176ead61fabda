"""One reply: a tool call, JSON, a cited answer or plain text."""

import asyncio
import json
import secrets
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Any

from pickcite.chat import tool_calls
from pickcite.chat.cited import cited_reply
from pickcite.chat.conversation import Conversation, Turn
from pickcite.chat.events import End, Event, ToolCall
from pickcite.chat.generation import Generation
from pickcite.chat.overflow import with_room
from pickcite.chat.settings import ChatSettings
from pickcite.chat.tool_calls import Tool
from pickcite.chat.tool_history import for_template
from pickcite.citations import Source
from pickcite.engines.loading import EngineSource
from pickcite.prompts import Message
from pickcite.prompts.messages import with_request


@dataclass(frozen=True)
class ChatRequest:
    turns: Sequence[Turn]
    settings: ChatSettings
    documents: Sequence[Source] | None = None
    tools: Sequence[Mapping[str, Any]] = ()
    """In the OpenAI format."""
    tool_choice: str = "auto"
    """`auto`, `required`, `none` or a tool's name."""
    json_schema: dict[str, Any] | None = None


async def respond(source: EngineSource, request: ChatRequest) -> AsyncGenerator[Event, None]:
    """Stream a reply. The last event is its `End`."""
    settings = request.settings
    conversation = Conversation(
        request.turns, request.documents, settings.policy is not None, settings
    )
    tools = tool_calls.allowed([Tool.from_openai(t) for t in request.tools], request.tool_choice)
    engine = await source.aget()
    generation = Generation(engine, settings)
    conversation = await with_room(generation, conversation)
    messages = await asyncio.to_thread(for_template, engine, conversation.messages)

    may_reply = request.tool_choice == "auto"
    if tools and not (may_reply and len(conversation.calls) >= settings.max_tool_calls):
        events = await _call_tool(generation, conversation, messages, tools, may_reply)
        if events:
            for event in events:
                yield event
            return
    async with aclosing(_answer(generation, conversation, messages, request)) as stream:
        async for event in stream:
            yield event


def _answer(
    generation: Generation,
    conversation: Conversation,
    messages: list[Message],
    request: ChatRequest,
) -> AsyncGenerator[Event, None]:
    if request.json_schema is not None:
        schema = json.dumps(request.json_schema, ensure_ascii=False)
        asked = with_request(messages, f"Reply with only JSON that fits this schema: {schema}")
        return generation.text(asked, request.json_schema)
    if conversation.cites:
        return cited_reply(generation, conversation, messages)
    return generation.text(messages)


async def _call_tool(
    generation: Generation,
    conversation: Conversation,
    messages: list[Message],
    tools: list[Tool],
    may_reply: bool,
) -> list[Event]:
    """The events of a tool call, or none if the model should answer instead."""
    tool, usage = await tool_calls.choose(
        generation.reader, conversation.messages, tools, may_reply=may_reply
    )
    generation.usage += usage
    if tool is None:
        return []
    stream = generation.text(with_request(messages, tool.request), tool.parameters)
    *events, end = [event async for event in stream]
    assert isinstance(end, End)
    arguments = "".join(event for event in events if isinstance(event, str))
    error = tool_calls.schema_error(arguments, tool.parameters)
    made = [(call.name, call.arguments) for call in conversation.calls]
    # Asking again for a result that it already has is how a small model loops.
    if may_reply and not error and (tool.name, json.loads(arguments)) in made:
        return []
    return [
        *(event for event in events if not isinstance(event, str)),
        ToolCall(f"call_{secrets.token_hex(12)}", tool.name, arguments, error),
        replace(end, finish_reason="tool_calls") if end.finish_reason == "stop" else end,
    ]
