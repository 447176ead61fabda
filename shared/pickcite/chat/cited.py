"""A reply from sources."""

from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from dataclasses import replace

from pickcite.chat import gates
from pickcite.chat.conversation import Conversation
from pickcite.chat.events import End, Event, Thought
from pickcite.chat.generation import Generation
from pickcite.chat.settings import verifier_of
from pickcite.citations import CitedText, Source, grammar
from pickcite.citations.answering import CitedStream
from pickcite.citations.checker import Checker
from pickcite.prompts import Message, TokenizedPrompt
from pickcite.prompts.messages import with_request


async def cited_reply(
    generation: Generation, conversation: Conversation, messages: list[Message]
) -> AsyncGenerator[Event, None]:
    """`messages` are the conversation's, in the form that the template takes."""
    settings, sources = generation.settings, conversation.sources
    question, cited = conversation.question.strip(), set[int]()
    searched = conversation.messages[-1]["role"] != "user"
    is_optional = not searched and not await gates.needs_sources(generation, question)
    if not is_optional:
        is_optional = not sources or not await gates.is_answerable(generation, messages, question)
        if is_optional and settings.uncited_replies != "any":
            yield CitedText(settings.abstention)
            end = End("stop", generation.usage, abstained=True, sources=sources)
            yield _with_sources(end, conversation, cited)
            return
    if not is_optional:
        messages = with_request(messages, conversation.citation_request(settings))
    elif not searched:
        # Shown sources beside a "Thanks!", a model sums them up.
        conversation = replace(conversation, shows_new=False)
        messages = [*messages[:-1], conversation.messages[-1]]
    if sources:
        prompt = await generation.render(messages)
        stream = write_cited(generation, prompt, sources, question, is_optional)
    else:
        stream = generation.text(messages)
    async with aclosing(stream):
        async for event in stream:
            cited.update(event.cited_sources if isinstance(event, CitedText) else ())
            yield _with_sources(event, conversation, cited) if isinstance(event, End) else event


async def write_cited(
    generation: Generation,
    prompt: TokenizedPrompt,
    sources: Mapping[int, Source],
    question: str,
    is_optional: bool = False,
) -> AsyncGenerator[Event, None]:
    settings = generation.settings
    # The verifier supplies the markers that the model leaves out. Forced to write one before each
    # line ends, a model that would not have goes on writing instead.
    rules = grammar.build(sources, settings, generation.engine.grammar_backend, forcing=False)
    verifier = verifier_of(settings, generation.reader)
    checker = Checker(verifier, sources, settings, question, is_optional)
    answer = CitedStream(checker)
    async with aclosing(generation.deltas(prompt, rules)) as stream:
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
