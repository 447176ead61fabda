"""A fit from start to end: read the examples, train, certify a promise, and report."""

import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np
from tqdm.auto import tqdm

from pickcite import concurrency
from pickcite.decisions.fitting import advice, guarantees, similarity
from pickcite.decisions.fitting.budget import Budget, shares
from pickcite.decisions.fitting.examples import Examples, identity
from pickcite.decisions.fitting.fitted import Fitted, Promise, confidence_of
from pickcite.decisions.fitting.head import label_text
from pickcite.decisions.fitting.outcomes import Outcome
from pickcite.decisions.fitting.pool import Judgement, Seen
from pickcite.decisions.fitting.pooling import Indices
from pickcite.decisions.fitting.reads import Kept, Reads
from pickcite.decisions.fitting.report import FitReport
from pickcite.decisions.fitting.training import Material, Trained
from pickcite.decisions.no_match import NO_MATCH
from pickcite.decisions.reads.questions import Question
from pickcite.decisions.reads.strategies import ReadStrategy
from pickcite.engines.loading import EngineSource
from pickcite.text.embeddings import Embed
from pickcite.workers import interruptibly

T = TypeVar("T")
Judged = Mapping[int, tuple[Judgement, float]]

_MISS_RATE = 0.1
_AT_ONCE = 128


@dataclass
class Fit:
    source: EngineSource
    question: Question
    """With "none of these" last, if the model is offered that."""
    strategy: str | ReadStrategy
    embed: Embed | None
    gated: bool
    skip_above: float
    kept: Kept = field(default_factory=Kept)
    budget: Budget = field(default_factory=Budget)
    progress: bool = False
    _reads: Reads | None = None
    _notes: list[str] = field(default_factory=list)

    def untrained(self, unlabelled: Sequence[str] = ()) -> Fitted:
        pool = self._material(False, unlabelled).untrained()
        return Fitted(self.question, pool, self.strategy, self.skip_above, None, (*unlabelled,))

    async def run(
        self, texts: list[str], truth: Indices, unlabelled: list[str]
    ) -> tuple[Fitted, FitReport]:
        quiet = not (self.progress and self.budget.max_reads)
        with tqdm(total=0, desc="fit", unit="read", disable=quiet) as self._bar:
            report = FitReport(examples=len(texts), threshold=0.0)
            if texts or not unlabelled or self.budget.max_error:
                fitted = await self._learn(texts, truth, unlabelled, report)
            else:
                fitted = await interruptibly(lambda: self.untrained(unlabelled))
                if not self.embed:
                    self._notes.append("Without embeddings, unlabelled inputs teach it nothing.")
            report.worth_labelling = await self._worth_labelling(fitted, texts, unlabelled)
            self._bar.total = self._bar.n
        report.reads, report.notes = self._reads.count if self._reads else 0, self._notes
        own = [*map(label_text, self.question.options), *similarity.UNRELATED]
        self.kept.keep_only({*texts, *own}, self._reads.shelves if self._reads else set())
        return fitted, report

    async def _learn(
        self, texts: list[str], truth: Indices, unlabelled: list[str], report: FitReport
    ) -> Fitted:
        count = len(set(map(identity, texts)))
        held, reads = self.budget.held_out(count, self.embed is not None)
        if reads := reads if self.skip_above else 0:
            model = await self._model()  # It fails, if it must, before the long work.
            await interruptibly(lambda: model.check_lengths(texts, "Example"))
        vectors = await interruptibly(lambda: self.kept.vectorized(texts, self.embed))
        examples, with_none = Examples(texts, truth, vectors), bool(truth.max() == self._labels)
        material = await interruptibly(lambda: self._material(with_none, unlabelled))
        material = await self._with_reads(material, examples, count - held, held, reads)
        trained = await interruptibly(lambda: material.trained(examples, self.skip_above))
        fitted = Fitted(
            self.question, trained.pool, self.strategy, self.skip_above, examples, (*unlabelled,)
        )
        self._explain(trained, was_read=bool(material.names))
        judged, names = trained.judged, [option.name for option in self.question.options]
        report.compared, report.chosen = trained.weighing.compared, trained.weighing.chosen
        report.mislabelled = advice.mislabelled(examples, judged, names)
        if held:
            promise, judged = await self._promise(fitted, material, examples, held)
            fitted = replace(fitted, promise=promise)
            report.held_out, report.threshold = True, promise.threshold
        report.outcomes = [self._outcome(one, truth[row], w) for row, (one, w) in judged.items()]
        of_truth = [one.probabilities[truth[row]] for row, (one, _) in judged.items()]
        sample = np.repeat(of_truth, [round(weight) for _, weight in judged.values()])
        floor = guarantees.candidate_floor(sample, self.budget.max_error or _MISS_RATE)
        precision = self._reads.engine.precision if self._reads else None
        return replace(fitted, candidate_floor=floor, precision=precision)

    @property
    def _labels(self) -> int:
        return sum(not option.catch_all for option in self.question.options)

    def _material(self, with_none: bool, unlabelled: Sequence[str]) -> Material:
        texts = [label_text(one) for one in self.question.options[: self._labels + with_none]]
        vectors, unrelated, others = (
            self.kept.vectorized(some, self.embed)
            for some in (texts, similarity.UNRELATED, unlabelled if self.embed else ())
        )
        floor, head = similarity.floor_of(unrelated), None
        if self.embed:
            head = similarity.similarity_head(vectors[: self._labels], floor, others, with_none)
        return Material(self._labels, texts, vectors, floor, head, self.gated)

    async def _model(self) -> Reads:
        if self._reads is None:
            engine = await self.source.aget()
            self._reads = Reads(engine, self.question, self.strategy, self.kept, self._bar.update)
        return self._reads

    async def _with_reads(
        self, material: Material, examples: Examples, free: int, held: int, reads: int
    ) -> Material:
        """Rows are taken in one fixed order, in which the held-out ones are last."""
        if not reads:
            return material
        model, ordered = await self._model(), [examples.texts[row] for row in examples.distinct]
        own = [*material.label_texts, *similarity.UNRELATED * (self.gated and not self.embed)]
        probed, named = shares(reads, free, len(own) if model.has_tokens else None)
        texts = [*own, *ordered[:probed], *ordered[free : free + held]] if probed else []
        self._bar.total = len(set(texts)) + named
        tokens = await read_all(model.tokens, texts)
        names = await read_all(model.names, ordered[:named])
        return replace(material, tokens=tokens, names={t: logs for t, (logs, _) in names.items()})

    async def _promise(
        self, fitted: Fitted, material: Material, examples: Examples, held: int
    ) -> tuple[Promise, Judged]:
        max_error, level = self.budget.max_error or 0.0, self.budget.confidence_level
        others = examples.select(examples.groups < len(examples.distinct) - held)
        trained = await interruptibly(lambda: material.trained(others, self.skip_above))
        rows, partial = examples.distinct[-held:].tolist(), replace(fitted, pool=trained.pool)
        self._bar.total = self._bar.n + 2 * held * bool(trained.pool.full)
        found = await concurrency.gather(
            partial.score(examples.texts[row], Seen(examples.vectors[row]), self._model)
            for row in rows
        )
        judged = {row: (one.judgement, 1.0) for row, one in zip(rows, found, strict=True)}
        confidence, right = self._answers(judged, examples.truth)
        stated, was_right = self._answers(trained.judged, others.truth)
        expected = ((2 - stated - was_right) / 2)[np.argsort(-stated, kind="stable")]
        threshold = guarantees.answer_threshold(confidence, right, max_error, level, expected)
        if threshold is None:
            lowest, needed = guarantees.shortfall(confidence, right, max_error, level)
            more = needed and math.ceil(len(examples.distinct) * (needed / len(right) - 1))
            self._notes.append(_uncertified(max_error, lowest, more))
        else:
            self._notes.append(
                f"Answers need a confidence of {threshold:.3f}. With {level:.0%} confidence, at "
                f"most {max_error:.1%} of them are wrong on inputs like these."
            )
        return Promise(trained.pool, threshold), judged

    def _answers(self, judged: Judged, truth: Indices) -> tuple[np.ndarray, np.ndarray]:
        """The confidence of each row that would get a label, and whether that is right."""
        outcomes = [self._outcome(one, truth[row], 1.0) for row, (one, _) in judged.items()]
        answers = [one for one in outcomes if one.predicted != NO_MATCH.name]
        return np.array([a.confidence for a in answers]), np.array([a.right for a in answers], bool)

    def _outcome(self, judgement: Judgement, label: int, weight: float) -> Outcome:
        confidence, matched = confidence_of(judgement, self._labels)
        top = self.question.options[int(judgement.probabilities.argmax())] if matched else NO_MATCH
        return Outcome(
            label=self.question.options[label].name,
            predicted=top.name,
            confidence=confidence if matched else judgement.certainty,
            weight=weight,
        )

    def _explain(self, trained: Trained, was_read: bool) -> None:
        if not was_read:
            why = f"max_reads={self.budget.max_reads} leaves too few reads"
            why = why if self.skip_above else "skip_model_above is 0"
            self._notes.append(f"The language model was not tried and is not used: {why}.")
        elif not trained.pool.full:
            self._notes.append(
                "The language model adds nothing measurable on these examples, so the classifier "
                "does not use it."
            )

    async def _worth_labelling(
        self, fitted: Fitted, texts: list[str], unlabelled: list[str]
    ) -> list[str]:
        known = set(map(identity, texts))
        new = [
            text for key, text in {identity(t): t for t in unlabelled}.items() if key not in known
        ]
        if not (pool := fitted.pool).quick:  # Only the model has a view of them.
            new = new[: shares(self.budget.max_reads, len(new), None)[1]]
        if not new:
            return []
        vectors = await interruptibly(lambda: self.kept.vectorized(new, self.embed))
        if pool.quick:
            judged = await interruptibly(
                lambda: [pool.judge(Seen(vector), with_model=False) for vector in vectors]
            )
        else:
            model, self._bar.total = await self._model(), len(new)
            await interruptibly(lambda: model.check_lengths(unlabelled, "Unlabelled input"))
            found = (await read_all(model.names, new)).values()
            judged = [pool.judge(Seen(names=logs), with_model=True) for logs, _ in found]
        return advice.worth_labelling(new, vectors, judged)


async def read_all(read: Callable[[str], Awaitable[T]], texts: Sequence[str]) -> dict[str, T]:
    distinct, found = list(dict.fromkeys(texts)), list[T]()
    for start in range(0, len(distinct), _AT_ONCE):
        found += await concurrency.gather(map(read, distinct[start : start + _AT_ONCE]))
    return dict(zip(distinct, found, strict=True))


def _uncertified(max_error: float, lowest: float, more: int | None) -> str:
    note = f"No threshold could be certified for max_error={max_error}, so every input abstains."
    if (possible := math.ceil(100 * max(lowest, max_error + 0.005)) / 100) < 0.5:
        note += f" These examples could promise about max_error={possible}."
    if more:
        return f"{note} For {max_error}, about {more:,} more like them are missing."
    return f"{note} More examples like them would not be enough: try embeddings or another model."
