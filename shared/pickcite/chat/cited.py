"""A reply from sources."""

import asyncio
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import replace

from pickcite import concurrency
from pickcite.chat import gates
from pickcite.chat.author import EngineAuthor
from pickcite.chat.conversation import Conversation
from pickcite.chat.events import End, Event, Thought
from pickcite.chat.generation import Generation
from pickcite.chat.settings import verifier_of
from pickcite.citations import CitedText, Source, grammar
from pickcite.citations.answering import CitedStream
from pickcite.citations.checker import Checker
from pickcite.prompts import Message, TokenizedPrompt
from pickcite.tools.history import for_template


async def cited_reply(
    generation: Generation, conversation: Conversation, messages: list[Message]
) -> AsyncGenerator[Event, None]:
    """`messages` are the conversation's, in the form that the template takes."""
    settings, sources = generation.settings, conversation.sources
    question, cited = conversation.question.strip(), set[int]()
    follows_user = conversation.messages[-1]["role"] == "user"
    # An agent that did not search reports what it has done, or asks for what it needs.
    may_abstain = conversation.has_searched or (follows_user and not generation.tools)
    is_optional = follows_user and not await gates.needs_sources(generation, question)
    if may_abstain and not is_optional:
        is_optional = not sources or not await gates.is_answerable(generation, messages, question)
        if is_optional and settings.uncited_replies != "any":
            yield CitedText(settings.abstention)
            end = End("stop", generation.usage, abstained=True, sources=sources)
            yield _with_sources(end, conversation, cited)
            return
    if not is_optional:
        messages = conversation.requesting(messages, settings)
    elif follows_user and conversation.has_searched:
        # Beside a "Thanks!", a model sums the sources up. But the guess may be wrong, so they stay.
        conversation = replace(conversation, sets_apart=True)
        messages = await asyncio.to_thread(for_template, generation.engine, conversation.messages)
    prompt = await generation.render(messages)
    checker = checker_of(generation, sources, question, messages)
    stream = write_cited(generation, prompt, checker, may_abstain and not is_optional)
    async with aclosing(stream):
        async for event in stream:
            cited.update(event.cited_sources if isinstance(event, CitedText) else ())
            yield _with_sources(event, conversation, cited) if isinstance(event, End) else event


def checker_of(
    generation: Generation,
    sources: Mapping[int, Source],
    question: str,
    messages: Sequence[Message],
) -> Checker:
    verifier = verifier_of(generation.settings, generation.reader)
    author = EngineAuthor(generation, sources, messages) if sources else None
    return Checker(verifier, sources, generation.settings, question, author)


async def write_cited(
    generation: Generation, prompt: TokenizedPrompt, checker: Checker, may_abstain: bool = True
) -> AsyncGenerator[Event, None]:
    sources, engine, rules = checker.sources, generation.engine, None
    if generation.settings.max_sentence_tokens:
        engine.check_takes_ids("max_sentence_tokens")
    if sources and engine.grammar_backend:
        # A marker that the model leaves out is read from it afterwards. Forced to write one before
        # each line ends, a model that would not have goes on writing instead.
        rules = grammar.build(sources, generation.settings, engine.grammar_backend, forcing=False)
    answer = CitedStream(checker, may_abstain, engine.address if rules else None)
    async with aclosing(concurrency.ahead(generation.deltas(prompt, rules))) as stream:
        async for item in stream:
            if isinstance(item, Thought):
                yield item
                continue
            async for piece in answer.feed(item):
                yield piece
            if answer.finish_reason:
                break
    assert answer.finish_reason is not None
    yield End(
        answer.finish_reason,
        generation.usage + checker.usage,
        answer.abstained,
        checker.unsupported,
        answer.cut_text,
        dict(sources),
    )


def _with_sources(end: End, conversation: Conversation, cited: set[int]) -> End:
    return replace(
        end,
        source_numbers=conversation.numbering.numbers,
        kept=conversation.to_keep(cited),
        dropped_sources=conversation.dropped,
    )
