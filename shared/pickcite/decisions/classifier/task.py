"""What a classifier was given, and the signals and inputs that follow from it."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pickcite.decisions.classifier import signals
from pickcite.decisions.classifier.conversations import Subjects, user_turns
from pickcite.decisions.classifier.examples import Examples, Rows
from pickcite.decisions.classifier.gate import CONSTANT, FITS, LABELS, UNRELATED, floor_of
from pickcite.decisions.classifier.heads import Head, Stored
from pickcite.decisions.classifier.labels import NO_MATCH, Labels
from pickcite.decisions.classifier.shipped import shipped
from pickcite.decisions.classifier.signals import Input, Signal
from pickcite.decisions.reads.questions import Option, Question
from pickcite.decisions.reads.reader import Reader
from pickcite.decisions.reads.state import messages_in, text_and_images
from pickcite.decisions.reads.strategies import resolve
from pickcite.engines import Usage
from pickcite.engines.loading import EngineSource
from pickcite.errors import InputError, PickciteError
from pickcite.text.embeddings import Embedder, Vectors

INSTRUCTIONS = "What is the input about?"

# A cancelled call runs on to the end of this many.
_EMBEDDED_AT_ONCE = 128
_RESERVED = {CONSTANT, FITS, LABELS, signals.SIMILARITY, signals.EMBEDDINGS, signals.NGRAMS}
_RESERVED |= {signals.TOKENS, signals.NAMES}


class Settings(Stored):
    instructions: Any
    threshold: Any
    strategy: Any = None
    none_of_these: bool = False
    skip_model_above: Any = None
    whole_conversation: bool = False


class Form(Stored):
    """How inputs were put to the models in a fit. Its weights hold only for the same."""

    offers_none: bool = False
    state_first: bool = False
    """For long inputs, which are then computed once for every question about them."""
    tokens: int = 1024
    similarity: Head | None = None
    strategy: str | None = None
    """In place of that of the settings."""
    literal: bool = False
    """In older files: conversations whole, no heed to refusals, and embeddings with no prompt."""


@dataclass(frozen=True)
class Task:
    source: EngineSource
    labels: Labels
    settings: Settings
    embedder: Embedder | None = None
    own: Sequence[Signal] = ()
    several: bool = False
    """Whether an input gets every label that applies."""

    def __post_init__(self) -> None:
        resolve(self.settings.strategy or "names")
        if not isinstance(self.settings.instructions, str):
            raise InputError(f"instructions must be text; got {self.settings.instructions!r:.99}.")
        for name in ("threshold", "skip_model_above"):
            if not 0 <= (value := getattr(self.settings, name) or 0) <= 1:
                raise InputError(f"{name} must be between 0 and 1; got {value}.")
        if NO_MATCH.name in self.labels.values and not self.several:
            raise InputError(f"{NO_MATCH.name!r} is reserved: pass none_of_these=True instead.")
        taken = set(_RESERVED)
        for signal in self.own:
            if not isinstance(signal, Signal) or isinstance(signal, type):
                raise InputError(
                    "A signal must be an instance of a subclass of Signal, with a name and a "
                    f"measure method; got {signal!r:.99}."
                )
            if signal.name in taken:
                raise InputError(f"The name {signal.name!r} is taken: give the signal another.")
            taken.add(signal.name)

    @property
    def vector_name(self) -> str:
        return signals.EMBEDDINGS if self.embedder else signals.NGRAMS

    def options(self, with_none: bool) -> tuple[Option, ...]:
        return (*self.labels.options, NO_MATCH) if with_none else self.labels.options

    def signals(self, form: Form, exact: bool = True) -> dict[str, Signal]:
        """All that it could use. A fit tries those that cost a read in this order."""
        asked = Question("choice", self.settings.instructions, self.options(form.offers_none))
        strategy = form.strategy or self.settings.strategy or "names"
        topic = INSTRUCTIONS if self.several else asked.instructions
        weight = shipped().pooled[signals.NAMES] if self.embedder else shipped().names_weight
        found: list[Signal] = [
            signals.Vector(self.vector_name),
            *([signals.Similarity(form.similarity)] if form.similarity else []),
            signals.Tokens(self.source, topic, form.tokens, form.state_first),
            signals.Applies(self.source, asked)
            if self.several
            else signals.NamesSignal(self.source, asked, strategy, form.state_first, exact, weight),
            *self.own,
        ]
        return {signal.name: signal for signal in found}

    async def input_of(self, state: object, *, whole: bool, with_model: bool) -> Input:
        """Still without its labels and its vector."""
        if isinstance(state, PickciteError):
            raise state
        (text, images), usage, must_read = text_and_images(state), Usage(), False
        if (messages := messages_in(state)) and not (whole or self.settings.whole_conversation):
            must_read = with_model and len(user_turns(messages)) > 1
            reader = Reader(await self.source.aget()) if must_read else None
            subjects = Subjects(reader, self.labels.options, self.vector_name, self.nearness)
            state, usage = await subjects.current(messages)
            text, images = text_and_images(state)
        return Input(text, state=state if images else None, usage=usage, asked=must_read)

    async def vectors(self, texts: Sequence[str], literal: bool = False) -> Vectors:
        """Embeddings, or without them n-grams."""
        embed = self.embedder.plain if literal and self.embedder else self._embed
        parts = [
            await asyncio.to_thread(embed, texts[start : start + _EMBEDDED_AT_ONCE])
            for start in range(0, len(texts), _EMBEDDED_AT_ONCE)
        ]
        return np.concatenate(parts) if parts else np.empty((0, 0), dtype=np.float32)

    def nearness(self, text: str) -> float:
        """To the nearest label's own words."""
        return float(self._near.scores(self._embed([text])).max())

    @cached_property
    def _near(self) -> Head:
        rows = Rows.of(Examples(), self.labels.options, several=False)
        texts, owners = self._embed(rows.texts), rows.owners
        whole = texts[np.unique(owners, return_index=True)[1]]
        return Head.nearness(whole, texts, owners, floor_of(self._embed(UNRELATED)))

    def _embed(self, texts: Sequence[str]) -> Vectors:
        return self.embedder.queries(texts) if self.embedder else signals.ngrams(texts)
