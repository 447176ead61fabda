"""A fit from start to end: split, train the head, compare reads, then certify a threshold."""

from dataclasses import dataclass, field, replace
from typing import NoReturn

import numpy as np
from tqdm.auto import tqdm

from pickcite import concurrency
from pickcite.decisions.fitting import guarantees, pooling, selection
from pickcite.decisions.fitting.examples import Examples, ModelSignal
from pickcite.decisions.fitting.fitted import Fitted
from pickcite.decisions.fitting.head import (
    Embed,
    Head,
    assign_folds,
    label_text,
    out_of_fold,
    vectorize,
)
from pickcite.decisions.fitting.pooling import Floats, Indices
from pickcite.decisions.fitting.report import FitReport, Outcome
from pickcite.decisions.questions import Question
from pickcite.decisions.reader import Reader
from pickcite.engines.loading import EngineSource
from pickcite.errors import InputError
from pickcite.workers import interruptibly

MIN_EXAMPLES = 4
_MAX_HELD_OUT = 1000
_MAX_COMPARED = 200
_MISS_RATE = 0.1


@dataclass
class Fit:
    source: EngineSource
    question: Question
    embed: Embed | None
    strategies: list[str]
    max_error: float | None
    confidence_level: float
    max_reads: int
    progress: bool
    _reads: int = 0
    _notes: list[str] = field(default_factory=list)

    async def run(self, texts: list[str], truth: Indices) -> tuple[Fitted, FitReport]:
        held = self._held_out_count(len(texts))
        vectors = await interruptibly(lambda: vectorize(texts, self.embed))
        if self.max_reads:
            await self.source.aget()  # A model that cannot be loaded fails before the training.
        # A plain random split, not a stratified one: the promise needs an unbiased sample.
        order = np.random.default_rng(0).permutation(len(texts))
        examples = Examples(texts, truth, vectors)
        held_out, train = examples.select(order[:held]), examples.select(order[held:])
        folds = assign_folds(train.truth)
        fitted, head = await interruptibly(lambda: self._train_head(train, folds, held))

        reserved = int(fitted.is_unsure(fitted.head.log_probabilities(held_out.vectors)).sum())
        unsure = np.flatnonzero(fitted.is_unsure(head))
        rows = self._affordable(unsure, self.max_reads - reserved)
        total = len(rows) * len(self.strategies) + reserved
        with tqdm(total=total, desc="fit", unit="read", disable=not self.progress) as bar:
            candidates = await self._compare(train, head, folds, rows, bar)
            chosen = selection.best(candidates[0], candidates[1:]) if len(rows) else candidates[0]
            self._explain(chosen, compared=bool(len(rows)), share=len(unsure) / len(train))
            probabilities, weights = np.exp(fitted.head_alone(head)), np.ones(len(train))
            if chosen.strategy:
                first, second = pooling.fit_weights(chosen.signals, chosen.truth).tolist()
                fitted = replace(fitted, strategy=chosen.strategy, pooled_weights=(first, second))
                # The rows that were read stand for all those on which the head is unsure.
                probabilities[rows] = np.exp(chosen.logs)
                weights[unsure], weights[rows] = 0, len(unsure) / len(rows)
            if held:
                probabilities, weights = await self._score(fitted, held_out, bar), np.ones(held)
            bar.total = bar.n

        measured = held_out.truth if held else train.truth
        fitted = self._certify(fitted, probabilities, measured, weights)
        return fitted, FitReport(
            examples=len(texts),
            reads=self._reads,
            compared=[candidate.comparison for candidate in candidates],
            chosen=chosen.name,
            notes=self._notes,
            held_out=bool(held),
            outcomes=self._outcomes(probabilities, measured, weights),
            threshold=fitted.threshold,
        )

    @property
    def _head_name(self) -> str:
        return "embeddings" if self.embed else "n-grams"

    def _held_out_count(self, count: int) -> int:
        if self.max_error is None:
            return 0
        needed = guarantees.rows_needed(self.max_error, self.confidence_level)
        promise = f"max_error={self.max_error} at confidence_level={self.confidence_level}"
        if count < (total := needed + max(needed, MIN_EXAMPLES)):
            raise InputError(
                f"{promise} needs at least {total} examples ({needed} of them held out); "
                f"got {count}. Add examples, or raise max_error."
            )
        held = min(max(count // 3, 2 * needed), count // 2, max(_MAX_HELD_OUT, 4 * needed))
        if self.embed or not self.max_reads:
            return held
        # Without embeddings every held-out example is read, from half of the budget.
        if self.max_reads < 2 * needed:
            raise InputError(f"{promise} needs max_reads of at least {2 * needed}, or 0.")
        return min(held, self.max_reads // 2)

    def _train_head(self, train: Examples, folds: Indices, held: int) -> tuple[Fitted, Floats]:
        """The head-only classifier, and the head's out-of-fold log-probabilities."""
        labels = vectorize([label_text(option) for option in self.question.options], self.embed)
        head = out_of_fold(train.vectors, train.truth, labels, folds)
        [weight] = pooling.fit_weights(head[..., None], train.truth).tolist()
        fitted = Fitted(self.question, train, Head.fit(train.vectors, train.truth, labels), weight)
        if self.embed:
            share = min(1.0, self.max_reads / 2 / held) if held else 1.0
            sure_above = selection.sure_above(fitted.head_alone(head), train.truth, share)
            fitted = replace(fitted, sure_above=sure_above)
        return fitted, head

    def _affordable(self, rows: Indices, budget: int) -> Indices:
        count = min(len(rows), budget // len(self.strategies), _MAX_COMPARED)
        enough = max(MIN_EXAMPLES, min(len(rows), selection.MIN_ROWS))
        return rows[: count if count >= enough else 0]

    async def _compare(
        self, train: Examples, head: Floats, folds: Indices, rows: Indices, bar: "tqdm[NoReturn]"
    ) -> list[selection.Candidate]:
        """The head alone, then the head with each strategy."""
        if not len(rows):
            return [selection.candidate(self._head_name, None, head[..., None], train.truth)]
        truth = train.truth[rows]
        candidates = [selection.candidate(self._head_name, None, head[rows][..., None], truth)]
        for strategy in self.strategies:
            signal = ModelSignal(Reader(await self.source.aget()), self.question, strategy)
            signals = await selection.read_rows(signal, train, head, folds, rows, bar.update)
            self._reads += len(rows)
            name = f"{self._head_name} + {strategy}"
            candidates.append(selection.candidate(name, strategy, signals, truth))
        return candidates

    def _explain(self, chosen: selection.Candidate, compared: bool, share: float) -> None:
        if not compared:
            self._notes.append(
                f"The language model was not tried and is not used: max_reads={self.max_reads} "
                f"leaves too few reads. Each strategy needs {selection.MIN_ROWS}."
            )
        elif chosen.strategy is None:
            self._notes.append(
                f"The language model adds nothing measurable to the {self._head_name} on these "
                "examples, so the classifier does not use it."
            )
        if compared and share < 1:
            self._notes.append(
                f"The comparison is on the hard examples: the {share:.0%} where the embeddings are "
                "unsure. On the others they always answer alone."
            )

    async def _score(self, fitted: Fitted, examples: Examples, bar: "tqdm[NoReturn]") -> Floats:
        async def score(row: int) -> Floats:
            text, vector = examples.texts[row], examples.vectors[row]
            probabilities, was_read = await fitted.score(self.source, text, vector)
            self._reads += was_read
            bar.update(was_read)
            return probabilities

        return np.array(await concurrency.gather(map(score, range(len(examples)))))

    def _certify(
        self, fitted: Fitted, probabilities: Floats, truth: Indices, weights: Floats
    ) -> Fitted:
        of_truth = probabilities[np.arange(len(truth)), truth]
        sample = np.repeat(of_truth, np.round(weights).astype(int))
        floor = guarantees.candidate_floor(sample, self.max_error or _MISS_RATE)
        if self.max_error is None:
            return replace(fitted, candidate_floor=floor)
        right = probabilities.argmax(axis=1) == truth
        threshold = guarantees.answer_threshold(
            probabilities.max(axis=1), right, self.max_error, self.confidence_level
        )
        self._notes.append(
            f"No threshold could be certified for max_error={self.max_error}, so every input "
            "abstains. Add examples or embeddings, or raise max_error."
            if threshold is None
            else f"Answers need a confidence of {threshold:.3f}. With {self.confidence_level:.0%} "
            f"confidence, at most {self.max_error:.1%} of them are wrong on inputs like these."
        )
        return replace(fitted, threshold=threshold, candidate_floor=floor)

    def _outcomes(self, probabilities: Floats, truth: Indices, weights: Floats) -> list[Outcome]:
        names = [option.name for option in self.question.options]
        return [
            Outcome(
                label=names[label], predicted=names[row.argmax()], confidence=row.max(), weight=w
            )
            for row, label, w in zip(probabilities, truth, weights, strict=True)
            if w
        ]
