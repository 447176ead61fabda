"""One reply: tool calls, JSON, a cited answer or plain text."""

import asyncio
import json
from collections.abc import AsyncGenerator, Collection, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

from pickcite.chat.cited import cited_reply
from pickcite.chat.conversation import Conversation, Turn
from pickcite.chat.events import End, Event
from pickcite.chat.fields import with_fields
from pickcite.chat.generation import Generation
from pickcite.chat.overflow import naming_the_cure, with_room
from pickcite.chat.settings import ChatSettings, sampling_of, scheduling_of
from pickcite.chat.tool_calls import Calls
from pickcite.citations import Source
from pickcite.engines.loading import EngineSource
from pickcite.engines.schemas import check_schema
from pickcite.prompts import TokenizedPrompt
from pickcite.prompts.limits import check_input
from pickcite.prompts.messages import with_request
from pickcite.tools.definitions import Tool, allowed
from pickcite.tools.formats import template_of
from pickcite.tools.history import for_template

_NO_MORE_CALLS = "No more tools can be called. Say what you have found, and what is left undone."
_JSON = (
    "Reply with only JSON that fits the schema, and not with the schema itself. Where it allows "
    "null, write null for what is not known."
)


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
    parallel_tool_calls: bool = True
    final_tools: Collection[str] = ()
    """The tools that stand for the answer. Under `required`, one is called in place of a reply."""
    checks_fields: bool = False
    """Whether to find the evidence of each field of the JSON, in the `documents`."""


async def respond(source: EngineSource, request: ChatRequest) -> AsyncGenerator[Event, None]:
    """Stream a reply. The last event is its `End`."""
    settings = request.settings
    conversation = Conversation(
        request.turns, request.documents, settings.policy is not None, settings
    )
    with naming_the_cure(settings, bool(conversation.sources)):
        async with aclosing(_reply(source, request, conversation)) as stream:
            async for event in stream:
                yield event


async def _reply(
    source: EngineSource, request: ChatRequest, conversation: Conversation
) -> AsyncGenerator[Event, None]:
    tools = [Tool.from_openai(tool) for tool in request.tools]
    callable_ = allowed(tools, request.tool_choice)
    if request.json_schema is not None:
        check_schema(request.json_schema)
    required = request.tool_choice == "required"
    finals = [tool.name for tool in tools if required and tool.name in request.final_tools]
    # Those stay out of sight until the work is done, or a small model fills one in by guessing.
    shown = [tool for tool in tools if tool.name not in finals]

    generation = Generation(await source.aget(), request.settings)
    if callable_ and (await asyncio.to_thread(template_of, generation.engine)).calls:
        generation.tools = [tool.to_openai() for tool in shown]
    conversation = await with_room(generation, conversation)
    # A named tool is called once: a second call may have been meant for another.
    parallel = request.parallel_tool_calls and (required or request.tool_choice == "auto")
    calls = Calls(generation, conversation, parallel)
    if working := [tool for tool in callable_ if tool.name not in finals]:
        stream = calls.write(
            shown,
            working,
            forced=request.tool_choice != "auto" and not finals,
            may_speak=not finals and request.json_schema is None and not conversation.cites,
        )
        async with aclosing(stream):
            async for event in stream:
                yield event
    if not calls.finish_reason:
        stream = calls.conclude(tools, finals) if finals else _answer(calls, request)
        async with aclosing(stream):
            async for event in stream:
                yield calls.reported(event) if isinstance(event, End) else event
    if calls.finish_reason:
        yield calls.reported(End(calls.finish_reason, generation.usage))


async def continue_text(
    source: EngineSource, text: str, settings: ChatSettings
) -> AsyncGenerator[Event, None]:
    """Go on from a prompt that the caller has templated."""
    check_input(text, "The prompt")
    engine = await source.aget()
    engine.check_takes_ids("A prompt that is already formatted")
    ids = await asyncio.to_thread(engine.renderer.vocabulary.encode_prompt, text)
    stream = engine.agenerate(
        TokenizedPrompt(ids), sampling_of(settings), scheduling=scheduling_of(settings)
    )
    async with aclosing(stream):
        async for delta in stream:
            if delta.text:
                yield delta.text
            if delta.finish_reason:
                yield End(delta.finish_reason, delta.usage)


async def _answer(calls: Calls, request: ChatRequest) -> AsyncGenerator[Event, None]:
    generation, conversation = calls.generation, calls.conversation
    messages = calls.history or await asyncio.to_thread(
        for_template, generation.engine, conversation.messages
    )
    if request.json_schema is not None:
        schema = json.dumps(request.json_schema, ensure_ascii=False)
        asked = with_request(messages, f"Schema: {schema}\n\n{_JSON}")
        stream = generation.text(asked, request.json_schema)
        if request.checks_fields and request.documents:
            stream = with_fields(generation, stream, request.json_schema, request.documents)
    else:
        messages = with_request(messages, _NO_MORE_CALLS) if calls.limited else messages
        cites = conversation.cites
        stream = (
            cited_reply(generation, conversation, messages) if cites else generation.text(messages)
        )
    async with aclosing(stream):
        async for event in stream:
            yield event
