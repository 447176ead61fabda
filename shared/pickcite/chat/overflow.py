"""How many sources fit the context."""

import asyncio
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace

from pickcite.chat.conversation import Conversation, Turn
from pickcite.chat.generation import Generation
from pickcite.chat.settings import ChatSettings
from pickcite.citations import Source
from pickcite.citations.sources import MAX_SOURCES
from pickcite.errors import ContextOverflowError, UnsupportedError
from pickcite.tokens import TokenProducer
from pickcite.tools.history import for_template


def count_fitting(
    producer: TokenProducer,
    context_length: int,
    turns: Sequence[Turn],
    sources: Sequence[Source],
    settings: ChatSettings,
) -> int:
    """How many of the first sources leave room for an answer. At least one, if there is one."""
    room = _room(context_length, settings)

    def overflows(count: int) -> bool:
        conversation = Conversation(turns, sources[:count], False, settings, first_shown=len(turns))
        messages = conversation.requesting(conversation.messages, settings)
        try:
            prompt = producer.produce(messages, chat_template_kwargs=settings.template_arguments)
        except ContextOverflowError:
            return True
        if not prompt.exact:
            raise UnsupportedError("Fitting sources needs real ids, not an estimate.")
        return len(prompt.token_ids) > room

    most = min(len(sources), MAX_SOURCES)
    if not most or not overflows(most):
        return most
    return max(1, bisect_left(range(1, most), True, key=overflows))


async def with_room(generation: Generation, conversation: Conversation) -> Conversation:
    """The conversation without as many of its oldest turns' sources as leaves room to answer."""
    earlier = conversation.turns[: conversation.asked]
    if not conversation.cites or not any(t.sources or t.kept or t.role == "tool" for t in earlier):
        return conversation
    engine, settings = generation.engine, generation.settings

    def fits(first_shown: int) -> bool:
        shorter = replace(conversation, first_shown=first_shown)
        messages = for_template(engine, shorter.messages)
        try:
            prompt = engine.render(
                shorter.requesting(messages, settings),
                tools=generation.tools,
                chat_template_kwargs=settings.template_arguments,
            )
        except ContextOverflowError:
            return False
        return len(prompt.token_ids) <= _room(engine.context_length, settings)

    if await asyncio.to_thread(fits, 0):
        return conversation
    first = await asyncio.to_thread(bisect_left, range(len(earlier)), True, key=fits)
    return replace(conversation, first_shown=first)


def _room(context_length: int, settings: ChatSettings) -> int:
    return context_length - min(settings.max_tokens, context_length // 4)
