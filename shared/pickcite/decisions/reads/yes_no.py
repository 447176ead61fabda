"""The one way that pickcite asks a yes/no question of its own, such as whether sources answer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from pickcite import concurrency
from pickcite.decisions.reads.questions import Answer, Question
from pickcite.decisions.reads.reader import SLIGHT_MASS, Reader
from pickcite.decisions.reads.strategies import Layout
from pickcite.engines import Usage
from pickcite.prompts import Message

# The log-odds by which a model should get a plain case right.
_PLAIN_MARGIN = 2.0
_QUESTION = Question.yes_no("")


@dataclass(frozen=True)
class YesNo:
    """A question, with states for which its answer is plain.

    Models lean to yes or to no, and differently for each question. The plain states are read once
    for each model, and every answer is shifted by the least that would get those clearly right.
    With none, the log-odds are the model's own, for the caller to calibrate.
    """

    request: str
    """What follows each state. With `examples`, what precedes the first of them."""
    plain_yes: Sequence[str] = ()
    plain_no: Sequence[str] = ()
    yes: str = "Yes"
    no: str = "No"
    examples: Sequence[tuple[str, bool | str]] = ()
    """States with their answers or replies, which the model is shown as earlier turns."""
    in_doubt_yes: bool = False
    """Where a wrong no does the harm: shift towards yes as far as the plain cases allow."""

    async def log_odds(
        self, reader: Reader, state: str, *, remembered: bool = False
    ) -> tuple[float | None, Usage]:
        """Those of yes, or None if the model would reply with neither yes nor no."""
        # One after the other, so that the examples are computed once and then found cached.
        found, usage = await self._read(reader, state, constant=remembered)
        return None if found is None else found + await self._shift(reader), usage

    async def probability(self, reader: Reader, state: str) -> tuple[float | None, Usage]:
        found, usage = await self.log_odds(reader, state)
        return None if found is None else sigmoid(found), usage

    async def is_understood(self, reader: Reader) -> bool:
        """Whether the model tells the plain cases apart, under some shift."""
        yes, no = await self._plain(reader)
        return min(yes) > max(no)

    async def _shift(self, reader: Reader) -> float:
        if not self.plain_yes:
            return 0.0
        yes, no = await self._plain(reader)
        least, most = _PLAIN_MARGIN - min(yes), -_PLAIN_MARGIN - max(no)
        if least <= most:
            return most if self.in_doubt_yes else min(max(0.0, least), most)
        if min(yes) > max(no):  # A shift gets them all right, though not clearly.
            return (least + most) / 2
        return -(fmean(yes) + fmean(no)) / 2 if fmean(yes) > fmean(no) else 0.0

    async def _plain(self, reader: Reader) -> tuple[list[float], list[float]]:
        bare, states = (
            replace(reader, history=(), own_words="all"),
            [*self.plain_yes, *self.plain_no],
        )
        found = await concurrency.gather(self._read(bare, one, constant=True) for one in states)
        odds = [log_odds or 0.0 for log_odds, _ in found]
        return odds[: len(self.plain_yes)], odds[len(self.plain_yes) :]

    async def _read(self, reader: Reader, state: str, constant: bool) -> tuple[float | None, Usage]:
        answer = await self._answer(reader, state, constant)
        yes, no = map(_log, answer.probabilities.values())
        # With so little of the model's probability on the two together, their ratio says nothing.
        return yes - no if answer.label_mass >= SLIGHT_MASS else None, answer.usage

    async def _answer(self, reader: Reader, state: str, constant: bool) -> Answer:
        if reader.engine.decider:  # It was trained on such questions, and needs no examples.
            question = Question.yes_no(self.request, self.yes, self.no)
        else:
            asked = _YesNoStrategy("" if self.examples else self.request, self.yes, self.no)
            reader = replace(self._with_examples(reader), strategy=asked)
            question = _QUESTION
        if constant:
            return await reader.remembered(state, question)
        [answer] = await reader.ask(state, [question])
        return answer

    def _with_examples(self, reader: Reader) -> Reader:
        turns: list[Message] = []
        for state, answer in self.examples:
            reply = answer if isinstance(answer, str) else self.yes if answer else self.no
            turns += [
                {"role": "user", "content": state if turns else f"{self.request}\n\n{state}"},
                {"role": "assistant", "content": reply},
            ]
        if turns and not reader.history and reader.own_words == "none":
            reader = replace(reader, own_words="history")
        return replace(reader, history=[*reader.history, *turns])


@dataclass(frozen=True)
class WayOut(YesNo):
    """A request with a way out, which is the word `no`. Any other reply counts as yes."""

    async def is_understood(self, reader: Reader) -> bool:
        """A model that was trained for decisions writes no reply."""
        return not reader.engine.decider and await super().is_understood(reader)

    async def _read(self, reader: Reader, state: str, constant: bool) -> tuple[float, Usage]:
        content = state if self.examples else f"{state}\n\n{self.request}"
        reader = self._with_examples(reader)
        no, usage = await reader.chance_of(self.no, content, remembered=constant)
        return _log(-math.expm1(no)) - no, usage


@dataclass(frozen=True)
class EitherWord(YesNo):
    """A request for which both `yes` and `no` count as yes, and any other reply as no."""

    async def _read(self, reader: Reader, state: str, constant: bool) -> tuple[float, Usage]:
        answer = await self._answer(reader, state, constant)
        return _log(answer.label_mass) - _log(1 - answer.label_mass), answer.usage


@dataclass(frozen=True)
class _YesNoStrategy:
    request: str
    yes: str
    no: str

    def layouts(self, state: str, question: Question, state_first: bool) -> list[Layout]:
        content = f"{state}\n\n{self.request}" if self.request else state
        return [Layout(content, {"yes": self.yes, "no": self.no}, optional=True)]


def _log(probability: float) -> float:
    return math.log(max(probability, math.ulp(0)))


def sigmoid(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2
