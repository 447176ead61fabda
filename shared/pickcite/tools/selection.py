"""Which of many tools a conversation needs, by the read that a chat model would make."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from pickcite import concurrency
from pickcite.decisions.classifier.labels import label_text
from pickcite.decisions.reads.questions import MAX_OPTIONS, Option
from pickcite.engines import Engine
from pickcite.engines.loading import EngineSource
from pickcite.errors import ContextOverflowError, InputError
from pickcite.prompts import Message
from pickcite.prompts.messages import image_url, parts_of, text_of
from pickcite.text.embeddings import Embedder, Vectors
from pickcite.tools.definitions import Tool, check_names
from pickcite.tools.shortening import shortened
from pickcite.tools.steps import Situation, Step, begin

SHORTLIST = 8
NONE_ABOVE = 1.0

# The weight of a cosine beside a log-probability.
_NEARNESS = 30


@dataclass
class ToolSelector:
    source: EngineSource
    max_tools: int
    none_above: float = NONE_ABOVE
    """No tool is selected when the probability that the model calls none is above this."""
    embeddings: Any = None
    """With them, the model reads only the `shortlist` tools that are nearest to the request."""
    shortlist: int = SHORTLIST
    _vectors: dict[str, Vectors] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        self._embedder = Embedder.of(self.embeddings)
        if not 1 <= self.max_tools <= (self.shortlist if self._embedder else MAX_OPTIONS):
            raise InputError(
                f"max_tools must be from 1 to the size of the shortlist; got {self.max_tools}."
            )
        if not 0 <= self.none_above <= 1:
            raise InputError(f"none_above must be between 0 and 1; got {self.none_above}.")

    async def select(
        self, messages: str | Sequence[Message], tools: Sequence[Tool]
    ) -> dict[str, float]:
        """The likeliest tools by name, with their probabilities given that one is called."""
        if len(tools) > MAX_OPTIONS:
            raise InputError(f"At most {MAX_OPTIONS:,} tools can be ranked; got {len(tools):,}.")
        check_names(tools)
        if not tools:
            return {}
        if isinstance(messages, str):
            messages = [{"role": "user", "content": messages}]
        nearness = (
            await asyncio.to_thread(self._nearness, messages, tools) if self._embedder else {}
        )
        if nearness:
            tools = sorted(tools, key=lambda tool: -nearness[tool.name])[: self.shortlist]
        engine = await self.source.aget()
        try:
            step, ranked = await _read(engine, messages, tools)
        except ContextOverflowError:
            if engine.decider:
                raise
            room = engine.context_length // 2
            messages = await asyncio.to_thread(
                shortened, messages, engine.renderer.vocabulary, room
            )
            step, ranked = await self._in_rounds(engine, messages, tools)
        # Within a task the tools stay, as the model may need to retry or go on.
        may_drop = self.none_above < 1 and messages[-1]["role"] != "tool"
        if may_drop and not (await step.inclination()).calls(self.none_above):
            return {}
        return dict(
            islice((_pooled(ranked, nearness) if nearness else ranked).items(), self.max_tools)
        )

    async def _in_rounds(
        self, engine: Engine, messages: Sequence[Message], tools: Sequence[Tool]
    ) -> tuple[Step, dict[str, float]]:
        """Tools that overflow the context are halved, and the best of each half are read again."""
        try:
            return await _read(engine, messages, tools)
        except ContextOverflowError:
            if len(tools) <= 2:
                raise
        halves = await concurrency.gather(
            self._in_rounds(engine, messages, half)
            for half in (tools[: len(tools) // 2], tools[len(tools) // 2 :])
        )
        passed = min(self.max_tools, math.ceil(len(tools) / 4))
        names = {name for _, ranked in halves for name in islice(ranked, passed)}
        return await self._in_rounds(engine, messages, [t for t in tools if t.name in names])

    def _nearness(self, messages: Sequence[Message], tools: Sequence[Tool]) -> dict[str, float]:
        """To the latest request, and to whichever message around it is nearest.

        So "yes please" finds what it agrees to, and a result finds the tool that it calls for.
        """
        assert self._embedder is not None
        turns = [m for m in messages if m["role"] not in ("system", "developer")]
        asked = max((i for i, turn in enumerate(turns) if turn["role"] == "user"), default=0)
        around = [*turns[max(0, asked - 2) : asked], *turns[asked + 1 :][-1:]]
        said = [_words(turns[asked]), *filter(None, map(_words, around))]
        texts = {tool.name: label_text(Option(tool.name, tool.summary)) for tool in tools}
        new = [text for text in texts.values() if text not in self._vectors]
        if new:
            self._vectors.update(zip(new, self._embedder.documents(new), strict=True))
        vectors = self._embedder.queries(said)
        cosines = {name: vectors @ self._vectors[text] for name, text in texts.items()}
        return {name: float(found[0] + found.max()) / 2 for name, found in cosines.items()}


async def _read(
    engine: Engine, messages: Sequence[Message], tools: Sequence[Tool]
) -> tuple[Step, dict[str, float]]:
    if len(tools) == MAX_OPTIONS:
        raise ContextOverflowError("A question has no room for these tools and for none.")
    # Sorted, so that the same tools make the same cached prefix.
    tools = sorted(map(Tool.outline, tools), key=lambda tool: tool.name)
    step = await begin(Situation(engine, messages, tools))
    return step, await step.rank(tools)


def _pooled(ranked: dict[str, float], nearness: dict[str, float]) -> dict[str, float]:
    scores = {n: max(p, math.ulp(0)) * math.exp(_NEARNESS * nearness[n]) for n, p in ranked.items()}
    total = sum(scores.values())
    return {name: scores[name] / total for name in sorted(scores, key=lambda name: -scores[name])}


def _words(message: Message) -> str:
    return "\n".join(text_of(part) for part in parts_of(message) if not image_url(part))
