"""How a classifier decides about inputs: cheap signals first, and the model if need be."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pickcite import concurrency
from pickcite.decisions.classifier import gate
from pickcite.decisions.classifier.examples import Examples
from pickcite.decisions.classifier.fitted import Fitted
from pickcite.decisions.classifier.heads import Floats
from pickcite.decisions.classifier.pool import Judgement, Pool, signals_in
from pickcite.decisions.classifier.refusals import Refusals
from pickcite.decisions.classifier.shortlist import NEAREST, Shortlist
from pickcite.decisions.classifier.signals import EMBEDDINGS, NAMES, Input, Signal, measured, ngrams
from pickcite.decisions.classifier.task import Task
from pickcite.decisions.classifier.topics import are_topics
from pickcite.decisions.reads.reader import Reader
from pickcite.errors import PickciteError, UnsupportedError
from pickcite.text.embeddings import Vectors
from pickcite.text.negation import affirmed, may_refuse

_CANDIDATE_MASS = 0.9


@dataclass(frozen=True)
class Scored:
    input: Input
    judgement: Judgement
    confidence: float
    matched: bool
    certified: bool
    plausible: list[int]
    used_model: bool


@dataclass(frozen=True)
class Scorer:
    task: Task
    fitted: Fitted
    measure: Callable[[Signal, Input], Awaitable[Vectors]] = measured

    @cached_property
    def signals(self) -> dict[str, Signal]:
        pool, form = self.fitted.pool, self.fitted.form
        # Other signals, a weight or a gate can make an unlikely label matter.
        found = self.task.signals(form, exact=len(pool.full) > 1 or pool.gate is not None)
        if form.strategy == NEAREST and (examples := self.fitted.examples):
            [head] = pool.heads.values()
            shortlist = Shortlist(self.task, head, examples, self.example_vectors, form.offers_none)
            found[shortlist.name] = shortlist
        return found

    @cached_property
    def names(self) -> list[str]:
        """Those of the labels that are scored."""
        pool = self.fitted.pool
        return [option.name for option in self.task.options(pool.size > pool.labels)]

    @cached_property
    def example_vectors(self) -> Vectors:
        examples = self.fitted.examples or Examples()
        if self.task.embedder is None:
            return ngrams(examples.texts)
        return np.array([examples.kept[EMBEDDINGS][text] for text in examples.texts])

    async def inputs(self, states: Sequence[object]) -> list[Input | PickciteError]:
        fitted, literal = self.fitted, self.fitted.form.literal

        async def input_of(state: object) -> Input:
            found = await self.task.input_of(state, whole=literal, with_model=fitted.may_ask)
            if found.state is not None and fitted.has_learnt:
                raise UnsupportedError("A fitted classifier takes only text; got an image.")
            found.labels = self.names
            return found

        inputs = await concurrency.each(map(input_of, states))
        if fitted.has_learnt or fitted.form.similarity:
            good = [one for one in inputs if isinstance(one, Input)]
            texts = list(dict.fromkeys(one.text for one in good))
            vectors = dict(zip(texts, await self.task.vectors(texts, literal), strict=True))
            for one in good:
                one.vector = vectors[one.text]
        return inputs

    async def score(self, input: Input) -> Scored:
        """A promise's pool answers. Where it abstains, the better pool ranks the labels."""
        promise = self.fitted.promise
        first = await self._decided(self.fitted.answering, input)
        needed = promise.threshold if promise else 0.0
        certified, judgement = needed is not None and first.confidence >= needed, first
        if promise and promise.pool and not certified:
            judgement = await self._decided(self.fitted.pool, input)
        used = input.asked or any(self.signals[name].cost for name in input.measures)
        confidence, plausible = min(first.confidence, judgement.confidence), self._plausible(first)
        return Scored(input, judgement, confidence, first.matched, certified, plausible, used)

    async def judged(self, pool: Pool, input: Input, *, with_model: bool) -> Judgement:
        weights = pool.full if with_model else pool.quick
        line = pool.gate and (pool.gate.full if with_model else pool.gate.quick)
        names, told = signals_in(weights), signals_in(line or {})
        # One after the other, so that the second finds a long input cached.
        found = {name: await self.measure(self.signals[name], input) for name in names + told}
        scores = {name: pool.scores(name, found[name], alone=len(names) == 1) for name in names}
        if pool.gate is None or line is None:
            return pool.judge(weights, scores, -np.inf)
        findings = {name: pool.gate.finding(name, found[name]) for name in told}
        if with_model and input.state is None and pool.gate.would_ask(findings):
            top = self.task.labels.options[pool.judge(weights, scores, -np.inf).top]
            findings[gate.FITS], usage = await gate.fits(await self._reader(), input.text, top)
            input.usage += usage
        return pool.judge(weights, scores, pool.gate.log_odds(findings, with_model))

    async def _decided(self, pool: Pool, input: Input) -> Judgement:
        judgement = await self.judged(pool, input, with_model=False) if pool.can_skip else None
        if judgement is None or (pool.full and judgement.certainty <= self.fitted.skip_above):
            judgement = await self.judged(pool, input, with_model=True)
        if len(judgement.signals) == 1 and input.answer:  # The model's word, as it stands.
            judgement = replace(judgement, trust=judgement.trust * input.answer.label_mass)
        if self.fitted.may_ask and may_refuse(input.text):
            input.asked = True
            refusals = Refusals(await self._reader(), self.task.labels.options, input)
            # "Don't bother me" turns down neither `english` nor `angry`, though a model may say so.
            if not await are_topics(refusals.reader, refusals.options):
                return judgement
            if await refusals.can_tell():
                threshold, gated = self.task.settings.threshold, pool.gate is not None
                return await refusals.heeded(judgement, threshold, gated)
            return await self._without_negations(pool, input, judgement)
        return judgement

    async def _without_negations(self, pool: Pool, input: Input, judgement: Judgement) -> Judgement:
        """Vectors miss a negation, so they yield where the other clauses bear the model out."""
        names, rest = judgement.signals.get(NAMES), affirmed(input.text)
        if names is None or pool.several or input.vector is None or not pool.can_skip or not rest:
            return judgement
        if (said := int(names[: pool.labels].argmax())) == judgement.top:
            return judgement
        [vector] = await self.task.vectors([rest])
        other = await self.judged(pool, Input(rest, input.labels, vector), with_model=False)
        return other if other.matched and other.top == said else judgement

    def _plausible(self, judgement: Judgement) -> list[int]:
        found: Floats = judgement.probabilities
        if (floor := self.fitted.candidate_floor) is None:
            ranked = np.sort(found)[::-1]
            floor = ranked[min(int((ranked.cumsum() < _CANDIDATE_MASS).sum()), len(ranked) - 1)]
        likely = np.flatnonzero(found[: judgement.labels] >= floor).tolist()
        return [label for label in likely if label not in judgement.ruled_out]

    async def _reader(self) -> Reader:
        return Reader(await self.task.source.aget())
