"""What the models say about texts. A fit keeps it, so that the next reads only what is new."""

import asyncio
import hashlib
import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pickcite.decisions import no_match
from pickcite.decisions.fitting.head import vectorize
from pickcite.decisions.fitting.pooling import Floats
from pickcite.decisions.fitting.tokens import read_tokens, token_read
from pickcite.decisions.reads.probe import no_thinking
from pickcite.decisions.reads.questions import Answer, Question
from pickcite.decisions.reads.reader import Reader
from pickcite.decisions.reads.strategies import ReadStrategy, resolve
from pickcite.engines import Engine
from pickcite.errors import ContextOverflowError
from pickcite.text.embeddings import Embed, Vectors

# A cancelled call runs on to the end of this many.
_EMBEDDED_AT_ONCE = 128
# For the reply, and for what escaping adds.
_SPARE_TOKENS = 64


@dataclass
class Kept:
    vectors: dict[str, Vectors] = field(default_factory=dict)
    """Embeddings only, as n-grams are quicker to compute than to store."""
    reads: dict[str, dict[str, Vectors]] = field(default_factory=dict)
    """By a digest of how the model was asked, then by text."""

    def vectorized(self, texts: Sequence[str], embed: Embed | None) -> Vectors:
        if embed is None:
            return vectorize(texts, None)
        new = [text for text in dict.fromkeys(texts) if text not in self.vectors]
        for start in range(0, len(new), _EMBEDDED_AT_ONCE):
            some = new[start : start + _EMBEDDED_AT_ONCE]
            self.vectors.update(zip(some, vectorize(some, embed), strict=True))
        return np.array([self.vectors[text] for text in texts], dtype=np.float32)

    def keep_only(self, texts: set[str], shelves: set[str]) -> None:
        self.vectors = {text: one for text, one in self.vectors.items() if text in texts}
        self.reads = {
            key: {text: one for text, one in shelf.items() if text in texts}
            for key, shelf in self.reads.items()
            if key in shelves or not shelves
        }


@dataclass
class Reads:
    engine: Engine
    question: Question
    strategy: str | ReadStrategy = "names"
    kept: Kept | None = None
    advance: Callable[[], object] = int
    """Called for each read, be it kept or new."""
    count: int = 0
    """How many were new."""
    shelves: set[str] = field(default_factory=set)

    @property
    def has_tokens(self) -> bool:
        """Whether the model can be read at any token."""
        return self.engine.takes_ids and not self.engine.decider

    async def tokens(self, text: str) -> Vectors:
        asked = self.question.instructions
        return await self.once(asked, text, lambda: read_tokens(self.engine, asked, text))

    async def names(self, state: object, *, exact: bool = True) -> tuple[Floats, float]:
        """Each option's log-probability, and the label mass, which a fit has no use for."""
        if self.kept is None:
            answer = await self._answer(state, exact)
            return logs_of(answer), answer.label_mass

        async def read() -> Floats:
            return logs_of(await self._answer(state))

        logs = await self.once((self.question, self.strategy), str(state), read)
        return logs.astype(np.float64), 1.0

    async def fits(self, state: object, label: int) -> float:
        self.count += 1
        return await no_match.fits(Reader(self.engine), state, self.question.options[label])

    async def once(self, how: object, text: str, read: Callable[[], Awaitable[Any]]) -> Vectors:
        if self.kept is None:
            return np.asarray(await read(), dtype=np.float32)
        key = hashlib.sha256(repr((how, self.engine.precision)).encode()).hexdigest()[:16]
        self.shelves.add(key)
        shelf = self.kept.reads.setdefault(key, {})
        if text not in shelf:
            shelf[text] = np.asarray(await read(), dtype=np.float32)
            self.count += 1
        self.advance()
        return shelf[text]

    def asking(self, question: Question, strategy: str) -> "Reads":
        return replace(self, question=question, strategy=strategy)

    def check_lengths(self, texts: Sequence[str], what: str) -> None:
        """Name the first text that the context cannot hold beside the question."""
        if not self.has_tokens:
            return
        # A text has no more tokens than bytes.
        room = self.engine.context_length - self._length("") - _SPARE_TOKENS
        for number, text in enumerate(texts, 1):
            try:
                if len(text.encode()) > room:
                    self.engine.renderer.check_fits(self._length(text) + _SPARE_TOKENS // 4)
            except ContextOverflowError as error:
                raise ContextOverflowError(f"{what} {number} ({text[:40]!r}…): {error}") from None

    def _length(self, text: str) -> int:
        layout, *_ = resolve(self.strategy).layouts(text, self.question, False)
        asked = [{"role": "user", "content": layout.content}]
        prompts = (
            self.engine.render(asked, chat_template_kwargs=no_thinking()),
            token_read(self.engine, self.question.instructions, text).prompt,
        )
        return max(len(prompt.token_ids) for prompt in prompts)

    async def _answer(self, state: object, exact: bool = True) -> Answer:
        reader = Reader(self.engine, self.strategy, exact=exact)
        [answer] = await reader.ask(state, [self.question], state_first=False)
        return answer


def logs_of(answer: Answer) -> Floats:
    return np.array([math.log(max(p, math.ulp(0))) for p in answer.probabilities.values()])


async def vectors_of(texts: Sequence[str], embed: Embed | None) -> dict[str, Vectors]:
    distinct, found = list(dict.fromkeys(texts)), list[Vectors]()
    for start in range(0, len(distinct), _EMBEDDED_AT_ONCE):
        some = distinct[start : start + _EMBEDDED_AT_ONCE]
        found.extend(await asyncio.to_thread(vectorize, some, embed))
    return dict(zip(distinct, found, strict=True))
