"""Asks an engine questions about a state."""

import asyncio
import hashlib
import math
from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, TypeVar
from weakref import WeakKeyDictionary

from pickcite import concurrency
from pickcite.decisions.reads import delegated, glimpses
from pickcite.decisions.reads.memo import Memo
from pickcite.decisions.reads.plans import Plan, Weighed, pooled
from pickcite.decisions.reads.probe import is_probed, no_thinking, reply_start
from pickcite.decisions.reads.questions import MAX_QUESTIONS, Answer, Question
from pickcite.decisions.reads.state import text_and_images
from pickcite.decisions.reads.strategies import Layout, ReadStrategy, resolve
from pickcite.engines import Engine, Read, Reading, Scheduling, Usage
from pickcite.errors import EngineError, InputError, UnsupportedError
from pickcite.prompts import Message, TokenizedPrompt
from pickcite.prompts.messages import FIXED_DAY, image_part
from pickcite.prompts.tokenized import shared_length

# A lone question comes first, unless the state is longer than both this and the question.
LONG_STATE = 400
_LOW_MASS = 0.5
SLIGHT_MASS = 0.05
# So many cost less than a second turn in the engine's queue.
_FEW_READS = 4

T = TypeVar("T")

_constants: WeakKeyDictionary[Engine, Memo[Any]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Reader:
    engine: Engine
    strategy: str | ReadStrategy = "names"
    history: Sequence[Message] = ()
    """The messages before the question's turn, such as system instructions."""
    chat_template_kwargs: dict[str, Any] | None = None
    scheduling: Scheduling = Scheduling()
    exact: bool = True
    """If not, options that together hold under 0.001 may go unread, and share that evenly."""
    own_words: Literal["none", "history", "all"] = "none"
    """What of each prompt is pickcite's own text, about which an engine may keep things on disk."""

    async def ask(
        self, state: object, questions: Sequence[Question], *, state_first: bool | None = None
    ) -> list[Answer]:
        """Answer the questions in one engine batch, with what repeats first, to be cached."""
        if not 1 <= len(questions) <= MAX_QUESTIONS:
            raise InputError(
                f"A request takes 1 to {MAX_QUESTIONS} questions; got {len(questions):,}."
            )
        if self.engine.decider:
            return await self._delegate(state, questions)
        if not self.engine.takes_ids:
            groups, images = self._layouts(state, questions, state_first)
            if images:
                self.engine.renderer.check_takes_images()
            found = await concurrency.gather(
                concurrency.gather(map(self._glimpsed, group)) for group in groups
            )
            return list(map(pooled, questions, found))
        plan = partial(self._plan_all, state, questions, state_first)
        groups, plans = (
            plan() if self._is_slight(state, questions) else await asyncio.to_thread(plan)
        )
        constants = [layout for group in groups for layout in group if layout.constant]
        recalled = await self._recall(constants)
        if self.exact or len(groups) > 1 or len(plans) != 1 or plans[0].layout.weight != 1:
            fresh = await self._read(plans)
        else:
            fresh = [await self._read_what_matters(plans[0].rough(recalled), recalled)]
        if any(answer.label_mass < _LOW_MASS for answer in fresh):
            fresh = await concurrency.gather(map(self._credited, plans, fresh))
        weighed = (Weighed.of(plan.layout, one) for plan, one in zip(plans, fresh, strict=True))
        answers = {True: iter(recalled), False: weighed}
        return [
            pooled(question, [next(answers[layout.constant]) for layout in group])
            for question, group in zip(questions, groups, strict=True)
        ]

    async def remembered(self, state: str, question: Question) -> Answer:
        """For a state that is asked about again and again: the engine answers once."""

        async def ask() -> Answer:
            [answer] = await self.ask(state, [question])
            return replace(answer, usage=Usage())

        return await self._once((repr(self.strategy), state, question), ask)

    async def chance_of(
        self, reply: str, content: str, *, remembered: bool = False
    ) -> tuple[float, Usage]:
        """The log-probability that the reply to this turn begins so. Of a slight one, a bound."""

        async def read() -> tuple[float, Usage]:
            if not self.engine.takes_ids:
                seen = await self._glimpse(Layout(content, {reply: reply}, optional=True), True)
                return math.log(
                    seen.label_mass or math.ulp(0)
                ), Usage() if remembered else seen.usage
            prompt = await asyncio.to_thread(self._prompt, Layout(content, {}))
            tokens, total, usage = reply_start(self.engine).tokens(reply), 0.0, Usage()
            for at, token in enumerate(tokens):
                asked = Read(prompt, (token,), tokens[:at], **self._keeping(prompt, False))
                [reading] = await self.engine.aread([asked], self.scheduling)
                total, usage = total + reading.logprobs[0], usage + reading.usage
                if math.exp(total) < SLIGHT_MASS:
                    break
            return total, Usage() if remembered else usage

        return await (self._once((reply, content), read) if remembered else read())

    async def _delegate(self, state: object, questions: Sequence[Question]) -> list[Answer]:
        own = {
            "a strategy of your own": not isinstance(self.strategy, str),
            "chat_template_kwargs": no_thinking(self.chat_template_kwargs) != no_thinking(),
        }
        if refused := [name for name, given in own.items() if given]:
            raise UnsupportedError(
                f"{self.engine.model} writes its own prompts, so {refused[0]} cannot be used."
            )
        return await delegated.ask(self.engine, state, questions, self.history, self.scheduling)

    async def _glimpsed(self, layout: Layout) -> Weighed:
        async def read() -> Weighed:
            answer = await self._glimpse(layout)
            return Weighed.of(layout, replace(answer, usage=Usage()) if layout.constant else answer)

        return await (self._once(_key(layout), read) if layout.constant else read())

    async def _glimpse(self, layout: Layout, whole: bool = False) -> Answer:
        prompt = self.engine.render(
            [*self.history, {"role": "user", "content": layout.content}],
            chat_template_kwargs=no_thinking(self.chat_template_kwargs),
        )
        asked = glimpses.most_tokens(layout), glimpses.schema_of(layout), self.scheduling
        glimpse = await self.engine.aglimpse(prompt, *asked)
        answer = glimpses.answer_of(layout, glimpse, whole=whole)
        if not (answer.label_mass or layout.optional or layout.constant):
            raise EngineError(
                f"{self.engine.model} replied {glimpse.text!r:.100}, and no option was among its "
                "likeliest tokens, so there is no decision to give."
            )
        return answer

    async def _read(self, plans: Sequence[Plan]) -> list[Answer]:
        reads = [read for plan in plans for read in plan.reads]
        readings = iter(await self.engine.aread(reads, self.scheduling))
        return [plan.answer([next(readings) for _ in plan.reads]) for plan in plans]

    async def _read_what_matters(self, plan: Plan, others: Sequence[Weighed]) -> Answer:
        if len(plan.reads) <= _FEW_READS:
            return (await self._read([plan]))[0]
        [first] = await self.engine.aread(plan.reads[:1], self.scheduling)
        later = list(zip(plan.reads, plan.needed(first, others), strict=True))[1:]
        found = iter(await self.engine.aread([r for r, needed in later if needed], self.scheduling))
        return plan.answer([first, *(next(found) if needed else _even(r) for r, needed in later)])

    async def _credited(self, plan: Plan, answer: Answer) -> Answer:
        """With the mass of the paraphrases, as far as they mean the same options."""
        if answer.label_mass >= _LOW_MASS or not plan.layout.paraphrases:
            return answer
        layout = replace(plan.layout, labels=plan.layout.paraphrases)
        try:
            second = await asyncio.to_thread(self._branch, layout, plan.reads[0].prompt)
        except InputError:  # Two are the same, or they do not fit the context.
            return answer
        [other] = await self._read([second])
        agreed = sum(min(p, answer.probabilities[name]) for name, p in other.probabilities.items())
        mass = min(1.0, answer.label_mass + other.label_mass * agreed)
        return replace(answer, label_mass=mass, usage=answer.usage + other.usage)

    async def _recall(self, layouts: Sequence[Layout]) -> list[Weighed]:
        async def read(layout: Layout) -> Weighed:
            [answer] = await self._read([await asyncio.to_thread(self._plan, layout)])
            return Weighed.of(layout, replace(answer, usage=Usage()))

        def each() -> Awaitable[list[Weighed]]:
            return concurrency.gather(self._once(_key(one), partial(read, one)) for one in layouts)

        return await self._once(tuple(map(_key, layouts)), each) if layouts else []

    async def _once(self, what: Hashable, read: Callable[[], Awaitable[T]]) -> T:
        setting = repr((self.history, self.chat_template_kwargs, self.scheduling.lora))
        key = hashlib.sha256(setting.encode()).digest(), what
        found: T = await _constants.setdefault(self.engine, Memo()).get(key, read)
        return found

    def _is_slight(self, state: object, questions: Sequence[Question]) -> bool:
        """Whether planning takes less time than handing it to a thread."""
        is_short = isinstance(state, str) and len(state) <= LONG_STATE
        return is_short and len(questions) == 1 and not self.history and is_probed(self.engine)

    def _plan_all(
        self, state: object, questions: Sequence[Question], state_first: bool | None
    ) -> tuple[list[list[Layout]], list[Plan]]:
        """Each question's layouts, and a plan for each of those that is not a constant."""
        groups, images = self._layouts(state, questions, state_first)
        varying = [layout for group in groups for layout in group if not layout.constant]
        return groups, [self._plan(layout, images) for layout in varying]

    def _layouts(
        self, state: object, questions: Sequence[Question], state_first: bool | None
    ) -> tuple[list[list[Layout]], Sequence[str]]:
        """Each question's, and the state's images."""
        (text, images), strategy = text_and_images(state), resolve(self.strategy)
        if images:
            state_first = True
        elif state_first is None:
            state_first = len(questions) > 1 or len(text) > max(LONG_STATE, _size(questions[0]))
        return [strategy.layouts(text, question, state_first) for question in questions], images

    def _plan(self, layout: Layout, images: Sequence[str] = ()) -> Plan:
        return self._branch(layout, self._prompt(layout, images))

    @property
    def _arguments(self) -> dict[str, Any]:
        """Today's date would outdate what is kept of our own words."""
        day = {} if self.own_words == "none" else {FIXED_DAY: "2027-01-01"}
        return no_thinking(self.chat_template_kwargs) | day

    def _prompt(self, layout: Layout, images: Sequence[str] = ()) -> TokenizedPrompt:
        start, arguments = reply_start(self.engine), self._arguments
        if images:  # They come first, so that every question about them finds them cached.
            turn = {"role": "user", "content": [*map(image_part, images), layout.content]}
            prompt = self.engine.render([*self.history, turn], chat_template_kwargs=arguments)
        else:
            prompt = start.turns.render(self.history, layout.content, arguments, layout.shared)
        return start.reached_from(prompt)

    def _branch(self, layout: Layout, prompt: TokenizedPrompt) -> Plan:
        start = reply_start(self.engine)
        if layout.single_tokens:
            start.check_single_tokens(list(layout.labels.values()))
        branches = start.branches(layout.opening, tuple(layout.labels.values()))
        keeping = self._keeping(prompt, layout.constant)
        reads = [Read(prompt, tuple(b.labels_by_token), b.reply, **keeping) for b in branches]
        self.engine.renderer.check_fits(len(prompt.token_ids) + max(len(r.reply) for r in reads))
        return Plan(layout, branches, reads)

    def _keeping(self, prompt: TokenizedPrompt, is_constant: bool) -> dict[str, Any]:
        """The fields of a `Read` that say what may be kept."""
        lasting = 0
        if self.own_words != "none" and self.history:
            before = reply_start(self.engine).turns.before(self.history, self._arguments)
            lasting = shared_length(before, prompt.token_ids)
        is_constant = self.own_words == "all" or (is_constant and not self.history)
        return {"is_constant": is_constant, "lasting": lasting}


async def likeliest(
    engine: Engine,
    prompt: TokenizedPrompt,
    replies: Sequence[Sequence[int]],
    scheduling: Scheduling,
) -> tuple[int, Usage]:
    """The reply that greedy decoding among them would give. None is a prefix of another."""
    left, depth, usage = dict(enumerate(replies)), 0, Usage()
    while len(left) > 1:
        if len(labels := (*dict.fromkeys(one[depth] for one in left.values()),)) > 1:
            read = Read(prompt, labels, tuple(next(iter(left.values()))[:depth]))
            [reading] = await engine.aread([read], scheduling)
            usage += reading.usage
            best = labels[reading.logprobs.index(max(reading.logprobs))]
            left = {at: one for at, one in left.items() if one[depth] == best}
        depth += 1
    [found] = left
    return found, usage


def _even(read: Read) -> Reading:
    return Reading((-math.log(len(read.labels)),) * len(read.labels), read.labels[0], Usage())


def _size(question: Question) -> int:
    return len(question.instructions) + sum(len(str(option)) for option in question.options)


def _key(layout: Layout) -> Hashable:
    labels = tuple(layout.labels), tuple(layout.labels.values())
    return layout.content, layout.opening, layout.weight, layout.single_tokens, *labels
