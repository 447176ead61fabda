"""A fit from start to end: measure the examples, train, certify a promise, and report."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median

import numpy as np
from tqdm.auto import tqdm

from pickcite import concurrency
from pickcite.decisions.classifier import advice, guarantees
from pickcite.decisions.classifier.budget import Budget, shares
from pickcite.decisions.classifier.drift import Familiar
from pickcite.decisions.classifier.examples import Examples, Kept, Rows, identity
from pickcite.decisions.classifier.fitted import Fitted, Promise
from pickcite.decisions.classifier.gate import UNRELATED, floor_of
from pickcite.decisions.classifier.heads import Floats, Indices
from pickcite.decisions.classifier.labels import NO_MATCH
from pickcite.decisions.classifier.measuring import Measuring
from pickcite.decisions.classifier.pool import Judgement, name_of_pool
from pickcite.decisions.classifier.report import FitReport, Outcome, yes_or_no
from pickcite.decisions.classifier.scoring import Scorer
from pickcite.decisions.classifier.task import Form, Task
from pickcite.decisions.classifier.training import Judged, Training
from pickcite.decisions.classifier.untrained import similarity, untrained
from pickcite.decisions.reads.reader import LONG_STATE
from pickcite.errors import InputError

_SKIP_WITH_EMBEDDINGS = 0.95
_MISS_RATE = 0.1


async def fit(
    task: Task, examples: Examples, budget: Budget, kept: Kept, earlier: Form | None, progress: bool
) -> Fitted:
    """`kept` gains what is read, also if the fit fails. With an `earlier` form, it stays of use."""
    shown = progress and budget.max_reads and task.settings.skip_model_above != 0
    with tqdm(total=0, desc="fit", unit="read", disable=not shown) as bar:
        run = _Fit(task, examples, budget, Measuring(task, kept, bar))
        if examples.texts or not examples.unlabelled or budget.max_error:
            fitted = await run.learn(earlier)
        else:
            fitted = await untrained(task, examples.unlabelled)
            if not fitted.form.similarity:
                run.report.notes.append("Without embeddings, unlabelled inputs teach it nothing.")
        run.report.worth_labelling = await run.worth_labelling(fitted)
        bar.total = bar.n
    run.report.reads = run.measuring.reads
    own = Rows.of(Examples(), task.options(with_none=True), False).texts
    held = examples.but(kept=run.measuring.worth_keeping({*examples.texts, *own, *UNRELATED}))
    return fitted.but(budget=budget, report=run.report, examples=held)


@dataclass
class _Fit:
    task: Task
    examples: Examples
    budget: Budget
    measuring: Measuring
    report: FitReport = field(default_factory=lambda: FitReport(examples=0, threshold=0.0))

    async def learn(self, earlier: Form | None) -> Fitted:
        task, texts, report = self.task, self.examples.texts, self.report
        with_none = not task.several and [NO_MATCH.name] in self.examples.labels
        options = task.options(with_none)
        if texts and len(options) < 2 and not task.several:
            raise InputError("fit needs at least two labels, or examples labelled None.")
        rows, skip = Rows.of(self.examples, options, task.several), task.settings.skip_model_above
        skip = (_SKIP_WITH_EMBEDDINGS if task.embedder else 1.0) if skip is None else skip
        held, reads = self.budget.held_out(len(rows.distinct), task.embedder is not None)
        form = earlier or Form(state_first=median(map(len, texts)) > LONG_STATE)
        form = form.but(offers_none=with_none or task.settings.none_of_these)
        if reads := reads if skip else 0:
            await self._check_lengths(form, texts, "Example")  # Before the long work.
        unrelated = await self.measuring.vectors(UNRELATED)
        form = await self._with_similarity(form, rows, floor := floor_of(unrelated))
        signals, names = task.signals(form), [option.name for option in options]
        rows = await self.measuring.rows(rows, signals.values(), names, held, reads)
        training = Training(task, signals, self.measuring.floors, skip)
        trained = await concurrency.stoppable(lambda: training.on(rows))
        fitted = Fitted(
            form=form,
            pool=trained.pool,
            skip_above=skip,
            budget=self.budget,
            precision=self.measuring.engine and self.measuring.engine.precision,
            familiar=await concurrency.stoppable(
                lambda: Familiar.of(rows, task.vector_name, trained.pool.labels, floor)
            ),
            probes=dict(zip(UNRELATED, unrelated, strict=True)) if task.embedder else {},
        )
        self._note_the_model(
            fitted, was_read=any(signals[n].cost for n in signals.keys() & rows.measures)
        )
        judged, report.examples, report.compared = (
            trained.judged,
            len(texts),
            trained.weighing.compared,
        )
        report.chosen = name_of_pool(trained.pool.full or trained.pool.quick)
        if task.several:
            report.notes.append("The measures count a yes or no for each label of each example.")
        else:
            report.mislabelled = advice.mislabelled(rows, judged, names)
        if held:
            fitted, judged = await self._promised(fitted, training, rows, held)
        for row, (judgement, weight) in judged.items():
            report.outcomes += self._outcomes(judgement, rows.truth[row], weight)
        return fitted if task.several else fitted.but(candidate_floor=self._floor(judged, rows))

    async def worth_labelling(self, fitted: Fitted) -> list[str]:
        known, given = set(map(identity, self.examples.texts)), self.examples.unlabelled
        new = [text for key, text in {identity(t): t for t in given}.items() if key not in known]
        scorer = Scorer(self.task, fitted, self.measuring.measure)
        if with_model := not fitted.pool.quick:  # Only the model has a view of them.
            cost = sum(scorer.signals[name].cost for name in fitted.pool.full)
            new = new[: shares(self.budget.max_reads, len(new), 0, 0, cost)[1]]
            if new:
                self.measuring.bar.total = cost * len(new)
                await self._check_lengths(fitted.form, given, "Unlabelled input")
        if not new:
            return []
        inputs, pool = await self.measuring.inputs(new, scorer.names), fitted.pool
        judged = await concurrency.gather(
            scorer.judged(pool, one, with_model=with_model) for one in inputs
        )
        return advice.worth_labelling(new, await self.measuring.vectors(new), judged)

    async def _check_lengths(self, form: Form, texts: Sequence[str], what: str) -> None:
        self.measuring.engine, signals = await self.task.source.aget(), self.task.signals(form)
        await concurrency.stoppable(
            lambda: self.measuring.check_lengths(signals.values(), texts, what)
        )

    async def _with_similarity(self, form: Form, rows: Rows, floor: float) -> Form:
        if self.task.embedder is None or self.task.several:
            return form.but(similarity=None)
        real = rows.owners < len(self.task.labels.options)
        own = (await self.measuring.vectors(rows.texts[rows.count :]))[real]
        others = await self.measuring.vectors(self.examples.unlabelled)
        return form.but(
            similarity=similarity(own, rows.owners[real], floor, others, not real.all())
        )

    async def _promised(
        self, fitted: Fitted, training: Training, rows: Rows, held: int
    ) -> tuple[Fitted, Judged]:
        """With a promise, and the judgements of the held-out rows on which that is certified."""
        max_error, level = self.budget.max_error or 0.0, self.budget.confidence_level
        others = rows.only(np.flatnonzero(rows.groups < len(rows.distinct) - held))
        trained = await concurrency.stoppable(lambda: training.on(others))
        scorer = Scorer(self.task, fitted.but(pool=trained.pool), self.measuring.measure)
        last, bar = rows.distinct[-held:].tolist(), self.measuring.bar
        bar.total = bar.n + 2 * held * bool(trained.pool.full)
        inputs = await self.measuring.inputs([rows.texts[row] for row in last], scorer.names)
        scores = await concurrency.gather(map(scorer.score, inputs))
        judged = {row: (one.judgement, 1.0) for row, one in zip(last, scores, strict=True)}
        confidence, right = _answers(judged, rows.truth)
        stated, was_right = _answers(trained.judged, others.truth)
        expected = ((2 - stated - was_right) / 2)[np.argsort(-stated, kind="stable")]
        threshold = guarantees.answer_threshold(confidence, right > 0, max_error, level, expected)
        if threshold is None:
            lowest, needed = guarantees.shortfall(confidence, right > 0, max_error, level)
            more = needed and math.ceil(len(rows.distinct) * (needed / len(right) - 1))
            self.report.notes.append(_uncertified(max_error, lowest, more))
        else:
            self.report.notes.append(
                f"Answers need a confidence of {threshold:.3f}. With {level:.0%} confidence, at "
                f"most {max_error:.1%} of them are wrong on inputs like these."
            )
        self.report.held_out, self.report.threshold = True, threshold
        return fitted.but(promise=Promise(pool=trained.pool, threshold=threshold)), judged

    def _outcomes(self, judgement: Judgement, truth: Indices, weight: float) -> list[Outcome]:
        names = [option.name for option in self.task.options(not self.task.several)]
        if self.task.several:
            triples = zip(names, truth.astype(bool), judgement.probabilities, strict=True)
            return [yes_or_no(*triple, weight) for triple in triples]
        outcome = Outcome(
            label=names[truth],
            predicted=names[judgement.top] if judgement.matched else NO_MATCH.name,
            confidence=judgement.confidence if judgement.matched else judgement.certainty,
            weight=weight,
        )
        return [outcome]

    def _floor(self, judged: Judged, rows: Rows) -> float:
        of_truth = [one.probabilities[rows.truth[row]] for row, (one, _) in judged.items()]
        sample = np.repeat(of_truth, [round(weight) for _, weight in judged.values()])
        return guarantees.candidate_floor(sample, self.budget.max_error or _MISS_RATE)

    def _note_the_model(self, fitted: Fitted, was_read: bool) -> None:
        if fitted.pool.full:
            return
        note = "The language model adds nothing measurable on these examples"
        if not was_read:
            why = f"max_reads={self.budget.max_reads} leaves too few reads"
            why = why if fitted.skip_above else "skip_model_above is 0"
            note = f"The language model was not tried, as {why}"
        use = (
            "It is read only for conversations and negations"
            if fitted.may_ask
            else "It is not used"
        )
        self.report.notes.append(f"{note}. {use}.")


def _answers(judged: Judged, truth: Indices) -> tuple[Floats, Floats]:
    """The confidence of each row that would get a label, and 1 where that is right."""
    answers = [
        (one.confidence, one.top == truth[r]) for r, (one, _) in judged.items() if one.matched
    ]
    confidence, right = np.array(answers, dtype=np.float64).reshape(-1, 2).T
    return confidence, right


def _uncertified(max_error: float, lowest: float, more: int | None) -> str:
    note = f"No threshold could be certified for max_error={max_error}, so every input abstains."
    if (possible := math.ceil(100 * max(lowest, max_error + 0.005)) / 100) < 0.5:
        note += f" These examples could promise about max_error={possible}."
    if more:
        return f"{note} For {max_error}, about {more:,} more like them are missing."
    return f"{note} More examples like them would not be enough: try embeddings or another model."
