"""Which of many tools a conversation needs."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, starmap
from typing import TYPE_CHECKING, Any

from pickcite import concurrency
from pickcite.decisions.checks import yes_or_no
from pickcite.decisions.questions import MAX_OPTIONS, Option, Question
from pickcite.decisions.reader import Reader
from pickcite.decisions.state import state_text
from pickcite.engines import Usage
from pickcite.engines.loading import EngineSource
from pickcite.errors import ContextOverflowError, InputError
from pickcite.prompts import Message

if TYPE_CHECKING:
    from pickcite.decisions.fitting.head import Embed, Vectors

SHORTLIST = 8
NONE_ABOVE = 0.4

_INSTRUCTIONS = "Which tool should the assistant call to fulfil the user's latest request?"
_NONE = Option(
    "none_of_these", "No tool here does what the user asks for, or none is needed.", True
)
_NEEDED = yes_or_no("Should the assistant call this tool now?")
_CONFIRMED, _PLAUSIBLE = 3, 0.015
_ASKED = 'Tool: {}\n\nRequest: "{}"\n\n'
_PLAIN_TOOL = "find_recipe - Find a recipe. (dish)"
_PLAINLY_NEEDED = [_ASKED.format(_PLAIN_TOOL, "How do I make pea soup?")]
_PLAINLY_NOT = [_ASKED.format(_PLAIN_TOOL, "Good morning.")]
# What a routing read is shown of a conversation. The chat model itself still sees all of it.
_LAST_MESSAGES = 12
_RESULT_CHARACTERS = 400


def describe_tool(description: str | None, parameters: Mapping[str, Any] | None) -> str | None:
    arguments = ", ".join((parameters or {}).get("properties", ()))
    return " ".join(f"{description or ''} {f'({arguments})' if arguments else ''}".split()) or None


def recent(messages: Sequence[Message]) -> list[Message]:
    """The end of a conversation, with the user's latest request and with tools' results clipped."""
    turns = [message for message in messages if message["role"] not in ("system", "developer")]
    requests = [index for index, turn in enumerate(turns) if turn["role"] == "user"]
    kept = sorted({*requests[-1:], *range(len(turns))[-_LAST_MESSAGES:]})
    return [_clipped(turns[index]) for index in kept]


def _clipped(message: Message) -> Message:
    content = message.get("content")
    if message["role"] == "tool" and isinstance(content, str) and len(content) > _RESULT_CHARACTERS:
        return {**message, "content": content[:_RESULT_CHARACTERS] + " …"}
    return message


@dataclass(frozen=True)
class Ranking:
    probabilities: dict[str, float]
    """By name, the best first. What is left of 1 is the probability of none."""
    usage: Usage


async def rank(reader: Reader, text: str, tools: Mapping[str, str | None]) -> Ranking:
    if _NONE.name in tools:
        raise InputError(f"{_NONE.name!r} is reserved. Rename the tool.")
    question = Question("choice", _INSTRUCTIONS, (*starmap(Option, tools.items()), _NONE))
    # The tools change from call to call, and reading the bias of each set would double the cost.
    [answer] = await replace(reader, strategy="names_raw").ask(text, [question], state_first=False)
    found = {name: answer.probabilities[name] for name in tools}
    return Ranking({name: found[name] for name in _best(found, len(found))}, answer.usage)


async def confirm(
    reader: Reader, text: str, tools: Mapping[str, str | None], ranking: Ranking, none_above: float
) -> Ranking:
    """The ranking, led by the first tool that is needed. It is empty if none is.

    In a list, a general tool such as a search loses to "none" and to tools that share a word with
    the request. So a model that can is asked about the likeliest ones in turn.
    """
    found, usage = ranking.probabilities, ranking.usage
    if not await _NEEDED.suits(reader, _PLAINLY_NEEDED, _PLAINLY_NOT):
        return Ranking(found if 1 - sum(found.values()) <= none_above else {}, usage)
    top, *others = islice(found, _CONFIRMED)
    for name in [top, *(name for name in others if found[name] >= _PLAUSIBLE)]:
        needed, used = await _NEEDED.read(reader, _ASKED.format(Option(name, tools[name]), text))
        usage += used
        if 1 - needed <= none_above:
            return Ranking({name: found[name]} | found, usage)
    return Ranking({}, usage)


@dataclass
class ToolSelector:
    source: EngineSource
    max_tools: int
    none_above: float = NONE_ABOVE
    """No tool is selected when the probability that none is needed is above this."""
    embed: "Embed | None" = None
    """With it, the model reads only the `shortlist` tools that are nearest to the state."""
    shortlist: int = SHORTLIST
    _vectors: "dict[str, Vectors]" = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if not 1 <= self.max_tools <= (self.shortlist if self.embed else MAX_OPTIONS):
            raise InputError(
                f"max_tools must be from 1 to the size of the shortlist; got {self.max_tools}."
            )
        if not 0 <= self.none_above <= 1:
            raise InputError(f"none_above must be between 0 and 1; got {self.none_above}.")

    async def select(self, state: object, tools: Mapping[str, str | None]) -> dict[str, float]:
        """From descriptions by name, the likeliest tools with their probabilities, or none."""
        if len(tools) > MAX_OPTIONS:
            raise InputError(f"At most {MAX_OPTIONS:,} tools can be ranked; got {len(tools):,}.")
        if not tools:
            return {}
        text = state_text(state)
        if self.embed and len(tools) > self.shortlist:
            tools = await asyncio.to_thread(self._nearest, text, tools)
        reader = Reader(await self.source.aget())
        ranking = await self._rank(reader, text, tools)
        # After a result, the likeliest tool may be the one that ran, while another is needed.
        if self.none_above < 1 and not _follows_a_result(state):
            ranking = await confirm(reader, text, tools, ranking, self.none_above)
        return dict(islice(ranking.probabilities.items(), self.max_tools))

    async def _rank(self, reader: Reader, text: str, tools: Mapping[str, str | None]) -> Ranking:
        """Tools that overflow the context are halved, and the best of each half are read again."""
        if len(tools) < MAX_OPTIONS:
            try:
                return await rank(reader, text, tools)
            except ContextOverflowError:
                if len(tools) <= 2:
                    raise
        names = sorted(tools)
        halves = await concurrency.gather(
            self._rank(reader, text, {name: tools[name] for name in half})
            for half in (names[: len(names) // 2], names[len(names) // 2 :])
        )
        passed = max(1, min(self.max_tools, len(tools) // 4))
        finalists = [name for half in halves for name in islice(half.probabilities, passed)]
        return await self._rank(reader, text, {name: tools[name] for name in finalists})

    def _nearest(self, text: str, tools: Mapping[str, str | None]) -> dict[str, str | None]:
        from pickcite.decisions.fitting.head import label_text, vectorize

        texts = {name: label_text(Option(name, about)) for name, about in tools.items()}
        new = [one for one in texts.values() if one not in self._vectors]
        query, *vectors = vectorize([text, *new], self.embed)
        self._vectors.update(zip(new, vectors, strict=True))
        nearness = {name: float(self._vectors[texts[name]] @ query) for name in tools}
        return {name: tools[name] for name in _best(nearness, self.shortlist)}


def _best(scores: Mapping[str, float], count: int) -> list[str]:
    return sorted(scores, key=lambda name: (-scores[name], name))[:count]


def _follows_a_result(state: object) -> bool:
    match state:
        case [*_, {"role": "tool"}]:
            return True
    return False
