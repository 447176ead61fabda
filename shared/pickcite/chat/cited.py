"""A reply from sources."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from pickcite.chat.conversation import Conversation
from pickcite.chat.events import End, Event
from pickcite.chat.generation import Generation
from pickcite.citations import CitedText
from pickcite.citations.support import Judge
from pickcite.prompts import Message
from pickcite.prompts.messages import with_request


async def cited_reply(
    generation: Generation, conversation: Conversation, messages: list[Message]
) -> AsyncGenerator[Event, None]:
    settings, sources = generation.settings, conversation.sources
    numbers = conversation.numbering.numbers
    prompt = await generation.render(
        with_request(messages, conversation.citation_request(settings))
    )
    judge = Judge(generation.reader, sources, messages)
    question, enough = conversation.question.strip(), settings.abstain_below
    if not sources or (enough and not await judge.answerable(question, enough)):
        yield CitedText(settings.abstention)
        usage = generation.usage + judge.usage
        yield End("stop", usage, abstained=True, sources=sources, source_numbers=numbers)
        return
    stream = generation.cited(prompt, judge, question)
    async with aclosing(stream):
        async for event in stream:
            yield replace(event, source_numbers=numbers) if isinstance(event, End) else event
