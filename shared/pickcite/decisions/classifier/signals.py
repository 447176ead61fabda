"""Signals: each looks at an input in its own way, and gives every label a score."""

import asyncio
import json
import math
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, field
from functools import cache
from inspect import isawaitable
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from pickcite import concurrency
from pickcite.decisions.classifier.heads import Head, Indices
from pickcite.decisions.classifier.shipped import shipped
from pickcite.decisions.reads.probe import no_thinking, reply_start
from pickcite.decisions.reads.questions import MAX_QUESTIONS, Answer, Question
from pickcite.decisions.reads.reader import Reader
from pickcite.decisions.reads.strategies import ReadStrategy, resolve
from pickcite.engines import Engine, Read, Usage
from pickcite.engines.loading import EngineSource
from pickcite.errors import InputError
from pickcite.prompts import TokenizedPrompt
from pickcite.text.embeddings import Vectors
from pickcite.text.negation import may_refuse

SIMILARITY, EMBEDDINGS, NGRAMS = "similarity", "embeddings", "n-grams"
TOKENS, NAMES = "tokens", "names"
NGRAM_SIZE = 2048

# Saved classifiers depend on these. The first ids of a vocabulary are bytes and control tokens.
_FIRST_TOKEN, _LAST_TOKEN, _LOWEST_TOKEN = 1000, 40_000, -60.0
_SUREST = 1e-5


@dataclass
class Input:
    """One thing to classify, as a `Signal` is given it."""

    text: str
    """Of a conversation, the turns about its current subject."""
    labels: Sequence[str] = ()
    """The names to score, in order. `none_of_these` is the last, if examples made it a label."""
    vector: Vectors | None = None
    """Its embedding, or without embeddings its n-grams."""
    state: object = None
    """What the model is shown in place of `text`, where the input has images."""
    measures: dict[str, Vectors] = field(default_factory=dict)
    """What the signals have found so far, by their names."""
    answer: Answer | None = None
    """The model's read of the labels' names, if there was one."""
    usage: Usage = Usage()
    asked: bool = False
    """Whether the model was asked anything besides the signals."""


@runtime_checkable
class Signal(Protocol):
    """Subclass it, and write `name` and `measure`."""

    name: str
    weight: float = 1.0
    """Beside the other signals before any examples. A fit starts from it."""
    cost: int = 0
    """How many prompts the model reads for an input. With any, it is skipped where it can be."""
    learns: bool = False
    """Whether `measure` gives features, from which a fit learns the scores."""

    def measure(self, input: Input) -> ArrayLike | Awaitable[ArrayLike]:
        """A score for each of `input.labels`, scaled as log-probabilities. It may be async."""

    def learn(self, measures: Vectors, truth: Indices) -> Head:
        return Head.regression(measures, truth)

    @property
    def asks(self) -> str | None:
        """What its measures depend on, besides the text and the model. With it they are kept."""
        return None


async def measured(signal: Signal, input: Input) -> Vectors:
    if signal.name not in input.measures:
        found = signal.measure(input)
        row = np.asarray(await found if isawaitable(found) else found, dtype=np.float32)
        # The names have one more, where the model is offered "none of these".
        sizes = (len(input.labels), len(input.labels) + (signal.name == NAMES))
        if row.ndim != 1 or not np.isfinite(row).all() or not (signal.learns or len(row) in sizes):
            wanted = "numbers" if signal.learns else f"a number for each of {sizes[0]} labels"
            raise InputError(
                f"The signal {signal.name!r} must give {wanted}, all finite; got {row}."
            )
        input.measures[signal.name] = row
    return input.measures[signal.name]


@dataclass(frozen=True)
class Vector(Signal):
    """A regression on the embedding or the n-grams."""

    name: str
    learns = True

    def measure(self, input: Input) -> Vectors:
        assert input.vector is not None
        return input.vector


@dataclass(frozen=True)
class Similarity(Signal):
    """How near the input is to each label's name and description."""

    head: Head
    name = SIMILARITY

    @property
    def weight(self) -> float:  # type: ignore[override]
        return shipped().similarity_weight

    def measure(self, input: Input) -> ArrayLike:
        assert input.vector is not None
        return self.head.scores(input.vector)


@dataclass(frozen=True)
class Tokens(Signal):
    """The model's own view of an input: how likely each of some fixed tokens is as its reply.

    It names no labels, so it costs the same for any number, and still holds when one is added.
    """

    source: EngineSource
    instructions: str
    count: int
    state_first: bool
    name, weight, cost, learns = TOKENS, 0.5, 1, True

    async def measure(self, input: Input) -> Vectors:
        engine = await self.source.aget()
        engine.check_takes_ids("A classifier that was fitted on token probabilities")
        size = engine.renderer.vocabulary.size
        ids = np.linspace(min(_FIRST_TOKEN, size // 8), min(_LAST_TOKEN, size) - 1, self.count)
        prompt = await asyncio.to_thread(self.prompt, engine, input.text)
        [reading] = await engine.aread([Read(prompt, tuple(np.unique(ids.astype(int)).tolist()))])
        input.usage += reading.usage
        logs = np.maximum(reading.logprobs, _LOWEST_TOKEN)
        return np.asarray(logs - logs.mean())

    def learn(self, measures: Vectors, truth: Indices) -> Head:
        return Head.whitened(measures, truth)

    @property
    def asks(self) -> str:
        return json.dumps([self._content(""), self.count])

    def prompt(self, engine: Engine, text: str) -> TokenizedPrompt:
        return _prompt(engine, self._content(text))

    def _content(self, text: str) -> str:
        parts = [f"{self.instructions} Answer in one word.".lstrip(), f'Input: "{text}"']
        return "\n\n".join(parts[::-1] if self.state_first else parts)


@dataclass(frozen=True)
class NamesSignal(Signal):
    """The model's log-probability of replying with each option."""

    source: EngineSource
    question: Question
    strategy: str | ReadStrategy
    state_first: bool
    exact: bool = True
    weight: float = 1.0
    name, cost = NAMES, 1

    async def measure(self, input: Input) -> ArrayLike:
        # Where the likeliest label is ruled out, an unlikely one takes its place.
        exact = self.exact or may_refuse(input.text)
        reader = Reader(await self.source.aget(), self.strategy, exact=exact)
        state = input.text if input.state is None else input.state
        [input.answer] = await reader.ask(state, [self.question], state_first=self.state_first)
        input.usage += input.answer.usage
        return [math.log(p or math.ulp(0)) for p in input.answer.probabilities.values()]

    @property
    def asks(self) -> str:
        layouts = resolve(self.strategy).layouts("", self.question, self.state_first)
        return json.dumps([[one.content, one.opening, one.labels, one.weight] for one in layouts])

    def prompt(self, engine: Engine, text: str) -> TokenizedPrompt:
        layout, *_ = resolve(self.strategy).layouts(text, self.question, self.state_first)
        return _prompt(engine, layout.content)


@dataclass(frozen=True)
class Applies(Signal):
    """In place of `NamesSignal` for several labels: the model's log-odds that each one applies."""

    source: EngineSource
    question: Question
    name, weight = NAMES, 0.5

    @property
    def cost(self) -> int:  # type: ignore[override]
        return len(self.question.options)

    async def measure(self, input: Input) -> ArrayLike:
        reader, questions = Reader(await self.source.aget()), self._questions()
        state = input.text if input.state is None else input.state
        batches = await concurrency.gather(
            reader.ask(state, questions[start : start + MAX_QUESTIONS], state_first=True)
            for start in range(0, len(questions), MAX_QUESTIONS)
        )
        answers = [answer for batch in batches for answer in batch]
        input.usage = sum((answer.usage for answer in answers), input.usage)
        yes = np.clip([one.probabilities["yes"] for one in answers], _SUREST, 1 - _SUREST)
        return np.asarray(np.log(yes / (1 - yes)))

    @property
    def asks(self) -> str:
        return json.dumps([question.instructions for question in self._questions()])

    def prompt(self, engine: Engine, text: str) -> TokenizedPrompt:
        longest = max(self._questions(), key=lambda question: len(question.instructions))
        return NamesSignal(self.source, longest, "names", True).prompt(engine, text)

    def _questions(self) -> list[Question]:
        asked = self.question.instructions
        return [Question.yes_no(f"{asked}\nLabel: {option}") for option in self.question.options]


def ngrams(texts: Sequence[str]) -> Vectors:
    return np.asarray(_hashing().transform(texts).toarray())


@cache
def _hashing() -> Any:
    from sklearn.feature_extraction.text import HashingVectorizer

    # Saved classifiers depend on these settings.
    return HashingVectorizer(
        analyzer="char_wb", ngram_range=(3, 4), n_features=NGRAM_SIZE, binary=True, dtype=np.float32
    )


def _prompt(engine: Engine, content: str) -> TokenizedPrompt:
    asked = [{"role": "user", "content": content}]
    return reply_start(engine).reached_from(
        engine.render(asked, chat_template_kwargs=no_thinking())
    )
