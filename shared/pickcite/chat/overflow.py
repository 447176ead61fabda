"""What is shown of sources that do not all fit the context."""

import asyncio
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from pickcite.chat import parts
from pickcite.chat.conversation import Conversation, Turn
from pickcite.chat.generation import Generation
from pickcite.chat.settings import ChatSettings
from pickcite.citations import Source
from pickcite.citations.sources import MAX_SOURCES
from pickcite.errors import ContextOverflowError, UnsupportedError
from pickcite.prompts import Message
from pickcite.prompts.estimates import MessagePrompt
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
        if not prompt.exact and not isinstance(prompt, MessagePrompt):
            raise UnsupportedError("Fitting sources needs real ids, not an estimate.")
        return len(prompt.token_ids) > room

    most = min(len(sources), MAX_SOURCES)
    if not most or not overflows(most):
        return most
    return max(1, bisect_left(range(1, most), True, key=overflows))


async def with_room(generation: Generation, conversation: Conversation) -> Conversation:
    """The conversation with room to answer. The oldest turns' sources go first."""
    engine, settings = generation.engine, generation.settings
    earlier = conversation.turns[: conversation.asked]
    has_older = any(turn.sources or turn.kept or turn.role == "tool" for turn in earlier)
    if not conversation.cites or not (has_older or settings.on_overflow == "read"):
        return conversation

    def fits(first_shown: int) -> bool:
        shorter = replace(conversation, first_shown=first_shown)
        messages = for_template(engine, shorter.messages)
        return leaves_room(generation, shorter.requesting(messages, settings))

    if await asyncio.to_thread(fits, 0):
        return conversation
    starts = range(1, len(earlier) + 1)
    first = 1 + await asyncio.to_thread(bisect_left, starts, True, key=fits)
    shorter = replace(conversation, first_shown=min(first, len(earlier)))
    if first in starts or settings.on_overflow != "read":
        return shorter
    found = await parts.excerpts(
        generation,
        shorter.sources,
        shorter.question,
        lambda some: for_template(engine, shorter.showing(some)),
    )
    return replace(shorter, excerpts=found)


def leaves_room(generation: Generation, messages: Sequence[Message]) -> bool:
    engine, settings = generation.engine, generation.settings
    try:
        prompt = engine.render(
            messages, tools=generation.tools, chat_template_kwargs=settings.template_arguments
        )
    except ContextOverflowError:
        return False
    return len(prompt.token_ids) <= _room(engine.context_length, settings)


@contextmanager
def naming_the_cure(settings: ChatSettings, has_sources: bool) -> Iterator[None]:
    try:
        yield
    except ContextOverflowError as error:
        if not has_sources or settings.on_overflow == "read":
            raise
        raise ContextOverflowError(
            f'{error} With on_overflow="read", long sources are read part by part.'
        ) from None


def _room(context_length: int, settings: ChatSettings) -> int:
    return context_length - min(settings.max_tokens, context_length // 4)
