"""The classifier's async core, which `pickcite.Classifier` and the command line share."""

import asyncio
import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from pickcite import concurrency
from pickcite.decisions.fitting.budget import CONFIDENCE_LEVEL, MAX_READS, Budget
from pickcite.decisions.labels import Labels, name_of, plain
from pickcite.decisions.no_match import NO_MATCH
from pickcite.decisions.reads.questions import Question
from pickcite.decisions.reads.state import state_text, text_or_error, texts_of
from pickcite.decisions.reads.strategies import ReadStrategy, resolve
from pickcite.decisions.results import Classification, Evaluation, Explanation
from pickcite.engines.loading import EngineSource
from pickcite.errors import InputError, PickciteError, UnsupportedError

# Fitting is imported on use, as scikit-learn takes a second to load.
if TYPE_CHECKING:
    from pickcite.decisions.fitting.fit import Fit
    from pickcite.decisions.fitting.fitted import Fitted, Score
    from pickcite.decisions.fitting.reads import Kept
    from pickcite.decisions.fitting.report import FitReport
    from pickcite.text.embeddings import Embed, Vectors

INSTRUCTIONS = "What is the input about?"
_SKIP_WITH_EXAMPLES = 0.95


@dataclass
class Classifier:
    source: EngineSource
    labels: Labels
    instructions: str = INSTRUCTIONS
    strategy: str | ReadStrategy | None = None
    threshold: float = 0.0
    none_of_these: bool = False
    embed: "Embed | None" = None
    fitted: "Fitted | None" = field(default=None, repr=False)
    report: "FitReport | None" = field(default=None, repr=False)
    skip_model_above: float | None = None
    budget: Budget = field(default_factory=Budget, repr=False)
    kept: "Kept | None" = field(default=None, repr=False)
    _untrained: "Fitted | None" = field(default=None, repr=False, init=False)

    def __post_init__(self) -> None:
        resolve(self.strategy or "names")
        for name in ("threshold", "skip_model_above"):
            if not 0 <= (value := getattr(self, name) or 0) <= 1:
                raise InputError(f"{name} must be between 0 and 1; got {value}.")
        if NO_MATCH.name in self.labels.values:
            raise InputError(f"{NO_MATCH.name!r} is reserved: pass none_of_these=True instead.")

    @property
    def uses_model(self) -> bool:
        if self.fitted:
            return self.fitted.uses_model
        return self.embed is None or self.skip_model_above != 0

    @property
    def examples(self) -> list[tuple[str, str]]:
        """Each text that it has learnt from, with its label's name."""
        if not self.fitted or not (known := self.fitted.examples):
            return []
        options = self.fitted.question.options
        return [(t, options[label].name) for t, label in zip(known.texts, known.truth, strict=True)]

    async def classify(self, states: Sequence[object]) -> list[Classification | PickciteError]:
        """Classify as one engine batch. An input that fails has its error in its place."""
        scored = await self._score_all(states)
        return [one if isinstance(one, PickciteError) else self._result(one[0]) for one in scored]

    async def fit(
        self,
        states: Iterable[object],
        labels: Iterable[Any],
        max_error: float | None = None,
        confidence_level: float = CONFIDENCE_LEVEL,
        max_reads: int = MAX_READS,
        progress: bool = True,
        unlabelled: Iterable[object] = (),
    ) -> None:
        """Learn from these examples alone. A label of None marks an input that fits no label."""
        examples, budget = (
            self._paired(states, labels),
            Budget(max_error, confidence_level, max_reads),
        )
        if lost := len({text for text, _ in self.examples} - {text for text, _ in examples}):
            warnings.warn(
                f"fit starts afresh, and so forgets {lost:,} earlier examples. To add to what the "
                "classifier has learnt, use update().",
                stacklevel=2,
            )
        await self._learn(examples, texts_of(unlabelled, "Unlabelled input"), budget, progress)

    async def update(
        self,
        states: Iterable[object],
        labels: Iterable[Any],
        new_labels: Any = (),
        unlabelled: Iterable[object] = (),
        progress: bool = True,
        **budget: Any,
    ) -> None:
        """Learn these examples too. A text that it knows gets the new label in place of the old."""
        from pickcite.decisions.fitting.examples import identity

        given = list(map(plain, labels))
        named = {name_of(label): label for label in given if label is not None}
        grown = self.labels.extended(new_labels).extended(list(named.values()))
        updated = replace(self, labels=grown, kept=self._kept())
        new = updated._paired(states, given)
        corrected = {identity(text) for text, _ in new}
        examples = [one for one in self.examples if identity(one[0]) not in corrected] + new
        others = [*(self.fitted.unlabelled if self.fitted else ())]
        others += texts_of(unlabelled, "Unlabelled input")
        changes = {name: value for name, value in budget.items() if value is not None}
        await updated._learn(examples, others, replace(self.budget, **changes), progress)
        if updated.report and (added := grown.values.keys() - self.labels.values.keys()):
            updated.report.notes.insert(0, f"New labels: {', '.join(sorted(added))}.")
        vars(self).update(vars(updated))

    async def evaluate(self, states: Iterable[object], labels: Iterable[Any]) -> Evaluation:
        from pickcite.decisions.fitting.inspection import evaluation

        if not (rows := self._paired(states, labels)):
            raise InputError("evaluate needs at least one labelled text.")
        return evaluation(rows, await self.classify([text for text, _ in rows]), self.examples)

    async def explain(self, states: Sequence[object]) -> list[Explanation | PickciteError]:
        from pickcite.decisions.fitting.inspection import explanation

        values = [self.labels.values[option.name] for option in self.labels.options]
        examples = self.fitted.examples if self.fitted else None
        return [
            one
            if isinstance(one, PickciteError)
            else explanation(self._result(one[0]), one[0].judgement, one[1], examples, values)
            for one in await self._score_all(states)
        ]

    def adjusted(self, threshold: float | None, skip_model_above: float | None) -> "Classifier":
        """With the settings that may change after loading, where they are not None."""
        changed = self if threshold is None else replace(self, threshold=threshold)
        if skip_model_above is None:
            return changed
        changed = replace(changed, skip_model_above=skip_model_above)
        if self.fitted and skip_model_above != self.fitted.skip_above:
            if self.fitted.promise:
                raise InputError(
                    f"The error promise holds for skip_model_above={self.fitted.skip_above:.3g}. "
                    "For another value, fit again with it."
                )
            changed.fitted = replace(self.fitted, skip_above=skip_model_above)
        return changed

    def save(self, path: str | os.PathLike[str]) -> None:
        from pickcite.decisions.formats import writing

        writing.save(self, path)

    def question(self, *, with_no_match: bool) -> Question:
        options = (*self.labels.options, NO_MATCH) if with_no_match else self.labels.options
        return Question("choice", self.instructions, options)

    def _paired(self, states: Iterable[object], labels: Iterable[Any]) -> list[tuple[str, str]]:
        texts = texts_of(states, "Example")
        names = [NO_MATCH.name if label is None else self.labels.name(label) for label in labels]
        if len(texts) != len(names):
            raise InputError(f"Got {len(texts)} inputs but {len(names)} labels.")
        return list(zip(texts, names, strict=True))

    def _kept(self) -> "Kept":
        from pickcite.decisions.fitting.reads import Kept

        self.kept = self.kept or Kept()
        return self.kept

    def _fit(self, names: Sequence[str] = ()) -> "Fit":
        from pickcite.decisions.fitting.fit import Fit

        skip = self.skip_model_above
        if skip is None:
            skip = _SKIP_WITH_EXAMPLES if names and self.embed else 1.0
        question = self.question(with_no_match=self.none_of_these or NO_MATCH.name in names)
        strategy, gated = self.strategy or "names", self.none_of_these
        return Fit(self.source, question, strategy, self.embed, gated, skip, self._kept())

    async def _learn(
        self, examples: list[tuple[str, str]], unlabelled: list[str], budget: Budget, progress: bool
    ) -> None:
        import numpy as np

        texts, names = [text for text, _ in examples], [name for _, name in examples]
        if names and len(self.labels.options) + (NO_MATCH.name in names) < 2:
            raise InputError("fit needs at least two labels, or examples labelled None.")
        fit = replace(self._fit(names), budget=budget, progress=progress)
        index = {option.name: number for number, option in enumerate(fit.question.options)}
        truth = np.array([index[name] for name in names], dtype=np.intp)
        self.fitted, self.report = await fit.run(texts, truth, list(dict.fromkeys(unlabelled)))
        self.budget = budget
        if self.report.threshold is None:
            warnings.warn(self.report.notes[-1], stacklevel=2)

    async def _score_all(
        self, states: Sequence[object]
    ) -> list["tuple[Score, Vectors | None] | PickciteError"]:
        if isinstance(states, str):
            raise InputError(f"Pass a list of texts, not one: {states!r:.60}.")
        if self.uses_model:
            engine = await self.source.aget()  # If it cannot be loaded, the whole batch fails.
            if self.fitted:
                self.fitted.check_precision(engine)
        if self.fitted is None and self._untrained is None:
            self._untrained = await asyncio.to_thread(lambda: self._fit().untrained())
        fitted = self.fitted or self._untrained
        assert fitted is not None
        from pickcite.decisions.fitting.pool import Seen
        from pickcite.decisions.fitting.reads import Reads, vectors_of

        async def reads() -> Reads:
            return Reads(await self.source.aget(), fitted.question, fitted.strategy)

        async def score(state: object) -> "tuple[Score, Vectors | None]":
            if isinstance(state, PickciteError):
                raise state
            try:
                text = state_text(state)
            except UnsupportedError:  # An image, which only the model can see.
                if fitted.examples:
                    raise
                return await fitted.score(state, Seen(), reads), None
            vector = vectors.get(text)
            return await fitted.score(
                text if fitted.examples else state, Seen(vector), reads
            ), vector

        texts = map(text_or_error, states) if fitted.pool.quick else ()
        vectors = await vectors_of([text for text in texts if isinstance(text, str)], self.embed)
        return await concurrency.each(map(score, states))

    def _result(self, score: "Score") -> Classification:
        names, values = [option.name for option in self.labels.options], self.labels.values
        shares = score.judgement.probabilities[: len(names)]
        found = dict(zip(names, (shares / shares.sum()).tolist(), strict=True))
        ranked = sorted(names, key=lambda name: (-found[name], name))
        plausible = {names[label] for label in score.plausible} | set(ranked[: score.matched])
        result = Classification(
            label=values[ranked[0]],
            probabilities={value: found[name] for name, value in values.items()},
            confidence=score.confidence,
            candidates=[values[name] for name in ranked if name in plausible],
            used_model=score.used_model,
        )
        if not score.matched:
            return replace(result, label=None, reason="no_match")
        if not score.certified or score.confidence < self.threshold:
            return replace(result, label=None, reason="unsure")
        return result
