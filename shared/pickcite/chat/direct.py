"""Citations without a framework: from the caller's own prompt, or for another model's answer."""

import asyncio
from collections.abc import Sequence
from typing import Any

from pickcite import concurrency
from pickcite.chat.events import End, Reply, collect
from pickcite.chat.generation import Generation
from pickcite.chat.settings import ChatSettings
from pickcite.citations import CitedText, Source, sentences
from pickcite.citations.checker import Checker
from pickcite.citations.sources import Numbering
from pickcite.citations.support import Judge
from pickcite.engines import Engine
from pickcite.errors import InputError
from pickcite.prompts import Message, TokenizedPrompt
from pickcite.prompts.limits import check_input

_MAX_SENTENCES = 400


async def agenerate_cited(
    engine: Engine,
    prompt: str | Sequence[Message] | TokenizedPrompt,
    sources: Sequence[Source | str],
    *,
    question: str = "",
    **settings: Any,
) -> Reply:
    """Continue `prompt` under the citation grammar, where marker `[n]` is `sources[n - 1]`.

    Nothing is added to the prompt, so it should show the sources. A string is a user's message.
    `question` helps to find the evidence for a terse answer.
    """
    generation = Generation(engine, ChatSettings().overridden(**settings))
    numbered = _numbered(sources)
    if isinstance(prompt, str):
        prompt = [{"role": "user", "content": prompt}]
    judge = Judge(generation.reader, numbered)
    if not isinstance(prompt, TokenizedPrompt):
        judge.context, prompt = prompt, await generation.render(prompt)
    return collect([event async for event in generation.cited(prompt, judge, question)])


async def acheck_answer(
    engine: Engine,
    answer: str,
    sources: Sequence[Source | str],
    *,
    question: str = "",
    **settings: Any,
) -> Reply:
    """Give an answer that any model wrote its evidence and support, correcting its `[n]` markers.

    Under the `required` policy a sentence without a marker gets one.
    """
    check_input(answer, "The answer")
    generation = Generation(engine, ChatSettings().overridden(**settings))
    options, numbered, found = generation.settings, _numbered(sources), sentences.split(answer)
    if len(found) > _MAX_SENTENCES:
        raise InputError(f"At most {_MAX_SENTENCES} sentences are checked; got {len(found):,}.")
    checker = await asyncio.to_thread(
        Checker, Judge(generation.reader, numbered), options, question
    )
    pieces: list[CitedText] = []
    for sentence in found:
        sentence = sentence if any(piece.text for piece in pieces) else sentence.lstrip()
        pieces.append(await checker.check(sentence, find_source=options.cites_every_sentence))
    end = End("stop", checker.judge.usage, unsupported=checker.unsupported, sources=numbered)
    return collect([*pieces, end])


def generate_cited(
    engine: Engine,
    prompt: str | Sequence[Message] | TokenizedPrompt,
    sources: Sequence[Source | str],
    **options: Any,
) -> Reply:
    """The sync form of `agenerate_cited`."""
    return concurrency.run(agenerate_cited(engine, prompt, sources, **options))


def check_answer(
    engine: Engine, answer: str, sources: Sequence[Source | str], **options: Any
) -> Reply:
    """The sync form of `acheck_answer`."""
    return concurrency.run(acheck_answer(engine, answer, sources, **options))


def _numbered(sources: Sequence[Source | str]) -> dict[int, Source]:
    if isinstance(sources, str):
        raise InputError("sources must be a list, not one string.")
    numbered = Numbering().add(one if isinstance(one, Source) else Source(one) for one in sources)
    if not (citable := {n: source for n, source in numbered.items() if source.text.strip()}):
        raise InputError("There is no source with any text to cite.")
    return citable
