"""Citations without a framework: from the caller's own prompt, or for another model's answer."""

import asyncio
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

from pickcite import concurrency
from pickcite.chat import parts
from pickcite.chat.checking import Checking
from pickcite.chat.cited import checker_of, write_cited
from pickcite.chat.events import Reply, collect
from pickcite.chat.generation import Generation
from pickcite.chat.overflow import leaves_room, naming_the_cure
from pickcite.chat.settings import ChatSettings
from pickcite.citations import CitationOptions, Source, grammar
from pickcite.citations.sources import numbered, shown_before
from pickcite.engines import Engine
from pickcite.engines.grammars import DIALECTS
from pickcite.engines.requests import naming_bad_options
from pickcite.errors import InputError
from pickcite.prompts import Message, TokenizedPrompt


def citation_grammar(
    sources: Sequence[Source | str], *, backend: str = "xgrammar", **settings: Any
) -> str:
    """The grammar in which marker `[n]` is `sources[n - 1]`, for a server of your own.

    It is xgrammar's EBNF, Lark with `backend="guidance"`, or llama.cpp's with `"gbnf"`. Under the
    `required` policy each line of prose must end in a marker. `check_answer` finds the evidence.
    """
    if backend not in DIALECTS:
        raise InputError(f"backend is one of {', '.join(DIALECTS)}; got {backend!r}.")
    with naming_bad_options(CitationOptions):
        options = CitationOptions(**settings)
    if options.marker_style != "bracket":
        raise InputError("The grammar's markers are brackets. Give marker_style to check_answer.")
    return grammar.build(numbered(sources), options, backend, forcing=options.cites_every_sentence)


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
    `question` helps to find the evidence for a terse answer. Under `on_overflow="read"`, sources
    that the prompt does not show are put before it.
    """
    generation = Generation(engine, ChatSettings().overridden(**settings))
    citable = numbered(sources)
    if isinstance(prompt, str):
        prompt = [{"role": "user", "content": prompt}]
    messages: Sequence[Message] = ()
    if not isinstance(prompt, TokenizedPrompt):
        messages = prompt
        if generation.settings.on_overflow == "read":
            messages = await _within_the_context(generation, prompt, citable, question)
        with naming_the_cure(generation.settings, has_sources=True):
            prompt = await generation.render(messages)
    elif generation.settings.on_overflow == "read":
        raise InputError('on_overflow="read" needs the prompt as text or messages, not as tokens.')
    stream = write_cited(generation, prompt, checker_of(generation, citable, question, messages))
    return collect([event async for event in stream])


async def _within_the_context(
    generation: Generation, prompt: Sequence[Message], sources: dict[int, Source], question: str
) -> list[Message]:
    """The prompt with excerpts where it has its sources' texts, if those are too long."""
    if not prompt or not all(isinstance(message.get("content"), str) for message in prompt):
        raise InputError('on_overflow="read" needs messages whose content is a string.')
    frames = [_frame(message["content"], sources) for message in prompt]
    unshown = sources.keys() - set(chain(*frames))

    def showing(some: Mapping[int, Source]) -> list[Message]:
        texts = [
            "".join(at if isinstance(at, str) else some.get(at, Source("…")).text for at in frame)
            for frame in frames
        ]
        if added := {number: some[number] for number in some if number in unshown}:
            texts[-1] = shown_before(added, texts[-1])
        return [{**one, "content": text} for one, text in zip(prompt, texts, strict=True)]

    if await asyncio.to_thread(leaves_room, generation, whole := showing(sources)):
        return whole
    question = question or " ".join(at for at in frames[-1] if isinstance(at, str))
    return showing(await parts.excerpts(generation, sources, question, showing))


def _frame(text: str, sources: Mapping[int, Source]) -> list[str | int]:
    """A message's own words, with a source's number where its text stands."""
    frame: list[str | int] = [text]
    for number in sorted(sources, key=lambda number: -len(sources[number].text)):
        for at, piece in enumerate(frame):
            if isinstance(piece, str) and sources[number].text in piece:
                before, _, after = piece.partition(sources[number].text)
                frame[at : at + 1] = before, number, after
                break
    return frame


async def acheck_answer(
    engine: Engine | None,
    answer: str,
    sources: Sequence[Source | str],
    *,
    question: str = "",
    **settings: Any,
) -> Reply:
    """Give each claim of any model's answer a verdict and its evidence, and correct its markers.

    Under the `required` policy each supported claim gets a marker, and any other the mark. With
    `verifier=`, `engine` may be None.
    """
    return await Checking(engine, None, None, settings).check(answer, numbered(sources), question)


def generate_cited(
    engine: Engine,
    prompt: str | Sequence[Message] | TokenizedPrompt,
    sources: Sequence[Source | str],
    **options: Any,
) -> Reply:
    """The sync form of `agenerate_cited`."""
    return concurrency.run(agenerate_cited(engine, prompt, sources, **options))


def check_answer(
    engine: Engine | None, answer: str, sources: Sequence[Source | str], **options: Any
) -> Reply:
    """The sync form of `acheck_answer`."""
    return concurrency.run(acheck_answer(engine, answer, sources, **options))
