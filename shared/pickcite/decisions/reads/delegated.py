"""Questions for a model that answers them itself. What is past its limits is asked in rounds."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary

from pydantic import BaseModel, Field, ValidationError

from pickcite import concurrency
from pickcite.decisions.reads.questions import MAX_OPTIONS, MAX_QUESTIONS, Answer, Question
from pickcite.decisions.reads.state import state_text, text_and_images
from pickcite.engines import Engine, Scheduling, Usage
from pickcite.errors import ContextOverflowError, EngineError, InputError
from pickcite.prompts import Message

# What every known server takes, for one that refuses a request without saying its limit.
_USUAL = {"choice": 26, "score": 10, "questions": 64}
# A refusal may name the request's size first: "it has 40 options, but ... at most 26".
_STATED = re.compile(
    r"at most (\d+)|(\d+) (?:options|alternatives|choices|levels|(?:named )?questions)"
)
_ABOUT_OPTIONS = re.compile(r"\b(?:options|alternatives|choices|levels)\b")

_limits: WeakKeyDictionary[Engine, dict[str, int]] = WeakKeyDictionary()


class _Given(BaseModel, allow_inf_nan=False):
    noul: float | None = Field(default=None, ge=0, le=1)
    probabilities: dict[str, float] = Field(default_factory=dict)
    x_label_mass: float = Field(default=1.0, ge=0)
    """SGLang's place for it."""


class _Diagnostics(BaseModel):
    label_mass: float = 1.0
    argmax_is_label: bool = True


class _Counts(BaseModel):
    input_tokens: int = 0
    output_tokens: int = 0


class _Reply(BaseModel):
    answers: dict[str, _Given]
    diagnostics: dict[str, _Diagnostics] | None = None
    usage: _Counts | None = None


async def ask(
    engine: Engine,
    state: object,
    questions: Sequence[Question],
    history: Sequence[Message],
    scheduling: Scheduling,
) -> list[Answer]:
    """A history's system messages go before each question, and the rest before the state."""
    text, images = text_and_images(state)
    request: dict[str, Any] = {"state": text} | ({"images": images} if images else {})
    if turns := [message for message in history if message["role"] != "system"]:
        request["state"] = f"{state_text(turns)}\n\n{text}"
    elif not isinstance(state, str):
        with suppress(ValueError):  # Messages are a transcript. Other data stays data.
            if isinstance(data := json.loads(text), dict | list):
                request["state"] = data
    rules = [f"{message['content']}\n\n" for message in history if message["role"] == "system"]
    ruled = [replace(one, instructions="".join(rules) + one.instructions) for one in questions]
    default = {"choice": MAX_OPTIONS, "score": MAX_OPTIONS, "questions": MAX_QUESTIONS}
    asking = _Asking(engine, request, scheduling, default | _limits.get(engine, {}))
    answers = await asking.all(ruled)
    # Only now is it known that size was the cause of a refusal.
    _limits.setdefault(engine, {}).update(asking.stated)
    return answers


@dataclass
class _Asking:
    engine: Engine
    request: dict[str, Any]
    scheduling: Scheduling
    limits: dict[str, int] = field(repr=False)
    """Lowered as the engine refuses requests."""
    stated: dict[str, int] = field(default_factory=dict, repr=False)
    """Those that its refusals named, which hold for later requests too."""

    async def all(self, questions: Sequence[Question]) -> list[Answer]:
        direct = [one for one in questions if 1 < len(one.options) <= self._most(one)]
        size = self.limits["questions"]
        batches = [direct[start : start + size] for start in range(0, len(direct), size)]
        others = [one for one in questions if not 1 < len(one.options) <= self._most(one)]
        found = await concurrency.gather([*map(self._batch, batches), *map(self._rounds, others)])
        answers = [answer for some in found for answer in some]
        places: dict[int, list[Answer]] = {}
        for question, answer in zip([*direct, *others], answers, strict=True):
            places.setdefault(id(question), []).append(answer)
        return [places[id(question)].pop() for question in questions]

    def _most(self, question: Question) -> int:
        return self.limits.get(question.kind, 2)

    async def _batch(self, questions: Sequence[Question]) -> list[Answer]:
        asked = {f"q{number}": _wire(one) for number, one in enumerate(questions)}
        try:
            body = await self.engine.adecide({**self.request, "questions": asked}, self.scheduling)
        except InputError as error:
            if isinstance(error, ContextOverflowError) or not self._lowered(questions, str(error)):
                raise
            return await self.all(questions)
        try:
            reply = _Reply.model_validate(body)
        except ValidationError as error:
            fault = error.errors()[0]
            where = ".".join(map(str, fault["loc"]))
            raise EngineError(f"The reply holds no decisions: {where}: {fault['msg']}.") from None
        counts = reply.usage or _Counts()
        first, *rest = (_answer(one, id_, reply) for id_, one in zip(asked, questions, strict=True))
        usage = Usage(counts.input_tokens, counts.output_tokens, None, None)
        return [replace(first, usage=usage), *rest]

    def _lowered(self, questions: Sequence[Question], refusal: str) -> bool:
        """Take a limit from a refusal. False if the request was within all that are known."""
        sizes = {"questions": len(questions)}
        for question in questions:
            if question.kind in self.limits:
                sizes[question.kind] = max(sizes.get(question.kind, 0), len(question.options))
        stated: Mapping[str, int] = _USUAL
        numbers = _STATED.findall(refusal)
        most = min((int(at_most or counted) for at_most, counted in numbers), default=0)
        if most and _ABOUT_OPTIONS.search(refusal):
            # Scores have the lower limit, so one that is past it is the likelier cause.
            stated = {"score" if sizes.get("score", 0) > most else "choice": max(2, most)}
        elif most and "questions" in refusal:
            stated = {"questions": most}
        elif "one question" in refusal:
            stated = {"questions": 1}
        past = {name: most for name, most in stated.items() if sizes.get(name, 0) > most}
        self.limits.update({name: min(most, self.limits[name]) for name, most in past.items()})
        if stated is not _USUAL:
            self.stated.update({name: self.limits[name] for name in past})
        return bool(past)

    async def _rounds(self, question: Question) -> list[Answer]:
        """The likeliest of each group meet again, and the others keep their odds against those."""
        if len(question.options) == 1:
            return [Answer({question.options[0].name: 1.0}, 1.0, True, Usage())]
        if question.kind == "score":
            return await self.all([replace(question, kind="choice")])
        # A catch-all in a group would stand for the other groups too.
        last = tuple(option for option in question.options if option.catch_all)
        listed = [option for option in question.options if not option.catch_all]
        count = math.ceil(len(listed) / self._most(question))
        groups = [replace(question, options=tuple(listed[n::count])) for n in range(count)]
        heats = await self.all(groups)
        best = {heat.choice for heat in heats}
        finalists = (*(option for option in listed if option.name in best), *last)
        [final] = await self.all([replace(question, options=finalists)])
        odds = dict(final.probabilities)
        for heat in heats:
            scale = final.probabilities[heat.choice] / heat.probabilities[heat.choice]
            odds |= {name: scale * p for name, p in heat.probabilities.items()}
        total = sum(odds.values())
        found = {option.name: odds[option.name] / total for option in question.options}
        usage = sum((heat.usage for heat in heats), final.usage)
        return [replace(final, probabilities=found, usage=usage)]


def _wire(question: Question) -> dict[str, Any]:
    asked = {"type": question.kind, "instructions": question.instructions}
    described = [option.description for option in question.options]
    if question.kind == "yes_no":
        criteria = {k: text for k, text in zip(("true", "false"), described, strict=True) if text}
        return {**asked, "type": "noul"} | ({"criteria": criteria} if criteria else {})
    if question.kind == "score":
        return {**asked, "criteria": [one.description or one.name for one in question.options]}
    return {**asked, "criteria": {one.name: one.description or None for one in question.options}}


def _answer(question: Question, id_: str, reply: _Reply) -> Answer:
    given, names = reply.answers.get(id_, _Given()), [option.name for option in question.options]
    found = given.probabilities
    if question.kind == "yes_no" and given.noul is not None:
        found = {"yes": given.noul, "no": 1 - given.noul}
    total = sum(found.values())
    if found.keys() != set(names) or min(found.values()) < 0 or not total > 0:
        raise EngineError(
            f"The reply does not give a probability to each of {', '.join(names):.200}."
        )
    known = (reply.diagnostics or {}).get(
        id_, _Diagnostics(label_mass=min(1.0, given.x_label_mass))
    )
    probabilities = {name: found[name] / total for name in names}
    return Answer(probabilities, known.label_mass, known.argmax_is_label, Usage())
