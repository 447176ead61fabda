"""The framework-free classifier."""

import asyncio
import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from pickcite import concurrency
from pickcite.decisions.labels import Labels, name_of
from pickcite.decisions.no_match import MAX_LABELS_REREAD, NO_MATCH, fits_after_all
from pickcite.decisions.questions import Question
from pickcite.decisions.reader import Reader
from pickcite.decisions.results import Classification
from pickcite.decisions.state import state_text, text_or_error
from pickcite.decisions.strategies import resolve
from pickcite.engines.loading import EngineSource
from pickcite.errors import InputError, PickciteError

# Fitting is imported on use, as scikit-learn takes a second to load.
if TYPE_CHECKING:
    from pickcite.decisions.fitting.fitted import Fitted
    from pickcite.decisions.fitting.head import Embed
    from pickcite.decisions.fitting.report import FitReport

INSTRUCTIONS = "What is the input about?"
CONFIDENCE_LEVEL = 0.9
MAX_READS = 600
_CANDIDATE_MASS = 0.9
# A cancelled batch runs on to the end of this many.
_EMBEDDED_AT_ONCE = 128


@dataclass
class Classifier:
    source: EngineSource
    labels: Labels
    instructions: str = INSTRUCTIONS
    strategy: str | None = None
    """None reads names, and lets a fit choose."""
    threshold: float = 0.0
    none_of_these: bool = False
    embed: "Embed | None" = None
    fitted: "Fitted | None" = field(default=None, repr=False)
    report: "FitReport | None" = field(default=None, repr=False)

    def __post_init__(self) -> None:
        resolve(self.strategy or "names")
        if not 0 <= self.threshold <= 1:
            raise InputError(f"threshold must be between 0 and 1; got {self.threshold}.")
        if NO_MATCH.name in self.labels.values:
            raise InputError(f"{NO_MATCH.name!r} is reserved: pass none_of_these=True instead.")

    @property
    def uses_model(self) -> bool:
        return self.fitted is None or self.fitted.strategy is not None

    async def classify(self, states: Sequence[object]) -> list[Classification | PickciteError]:
        """Classify as one engine batch. An input that fails has its error in its place."""
        if self.uses_model:
            engine = await self.source.aget()
        if self.fitted is None:
            reader = Reader(engine, self.strategy or "names")
            question = self.question(with_no_match=self.none_of_these)
            return await concurrency.each(self._read(reader, question, one) for one in states)
        texts = [text_or_error(state) for state in states]
        good = [text for text in texts if isinstance(text, str)]
        results = iter(await self._score_all(self.fitted, good))
        return [next(results) if isinstance(text, str) else text for text in texts]

    async def fit(
        self,
        states: Iterable[object],
        labels: Iterable[Any],
        max_error: float | None = None,
        confidence_level: float = CONFIDENCE_LEVEL,
        max_reads: int = MAX_READS,
        progress: bool = True,
    ) -> None:
        """Learn from examples. A label of None marks an input that fits no label."""
        import numpy as np

        from pickcite.decisions.fitting.examples import NEAREST
        from pickcite.decisions.fitting.fit import MIN_EXAMPLES, Fit

        texts, names = [state_text(state) for state in states], list(map(self._name, labels))
        if len(texts) != len(names):
            raise InputError(f"fit got {len(texts)} inputs but {len(names)} labels.")
        if len(texts) < MIN_EXAMPLES and max_error is None:
            raise InputError(f"fit needs at least {MIN_EXAMPLES} examples; got {len(texts)}.")
        for name, value in (("max_error", max_error), ("confidence_level", confidence_level)):
            if value is not None and not 0 < value < 1:
                raise InputError(f"{name} must be between 0 and 1, exclusive; got {value}.")
        if max_reads < 0:
            raise InputError(f"max_reads must not be negative; got {max_reads}.")
        question = self.question(with_no_match=NO_MATCH.name in names)
        if len(question.options) < 2:
            raise InputError("fit needs at least two labels, or examples labelled None.")
        index = {option.name: number for number, option in enumerate(question.options)}
        strategies = [self.strategy] if self.strategy else ["names", NEAREST]
        fit = Fit(
            self.source,
            question,
            self.embed,
            strategies,
            max_error,
            confidence_level,
            max_reads,
            progress,
        )
        self.fitted, self.report = await fit.run(texts, np.array([index[name] for name in names]))
        if self.fitted.threshold is None:
            warnings.warn(self.report.notes[-1], stacklevel=2)

    def save(self, path: str | os.PathLike[str]) -> None:
        from pickcite.decisions import storage

        storage.save(self, path)

    def question(self, *, with_no_match: bool) -> Question:
        options = (*self.labels.options, NO_MATCH) if with_no_match else self.labels.options
        return Question("choice", self.instructions, options)

    def _name(self, label: object) -> str:
        if label is None:
            return NO_MATCH.name
        if name_of(label) not in self.labels.values:
            known = ", ".join(self.labels.values)
            raise InputError(f"An example's label, {label!r}, is not one of: {known:.300}.")
        return name_of(label)

    async def _read(self, reader: Reader, question: Question, state: object) -> Classification:
        if isinstance(state, PickciteError):
            raise state
        [answer] = await reader.ask(state, [question], state_first=False)
        found, mass = answer.probabilities, answer.label_mass
        if answer.choice == NO_MATCH.name and len(self.labels.options) <= MAX_LABELS_REREAD:
            top = max(self.labels.options, key=lambda option: found[option.name])
            if fits := await fits_after_all(reader, state, top):
                total = sum(found[name] for name in self.labels.values)
                found, mass = {n: found[n] / total for n in self.labels.values}, mass * fits
        return self._result(found, mass, self.threshold, _candidate_floor(found))

    async def _score_all(
        self, fitted: "Fitted", texts: list[str]
    ) -> list[Classification | PickciteError]:
        from pickcite.decisions.fitting.head import vectorize

        vectors: list[Any] = []
        for start in range(0, len(texts), _EMBEDDED_AT_ONCE):
            some = texts[start : start + _EMBEDDED_AT_ONCE]
            vectors.extend(await asyncio.to_thread(vectorize, some, self.embed))
        pairs = zip(texts, vectors, strict=True)
        return await concurrency.each(self._score(fitted, *pair) for pair in pairs)

    async def _score(self, fitted: "Fitted", text: str, vector: Any) -> Classification:
        values, used_model = await fitted.score(self.source, text, vector)
        names = [option.name for option in fitted.question.options]
        found = dict(zip(names, values.tolist(), strict=True))
        threshold = None if fitted.threshold is None else max(fitted.threshold, self.threshold)
        result = self._result(found, 1.0, threshold, fitted.candidate_floor)
        return replace(result, used_model=used_model)

    def _result(
        self, found: dict[str, float], mass: float, threshold: float | None, floor: float
    ) -> Classification:
        values = self.labels.values
        ranked = sorted(values, key=lambda name: (-found[name], name))
        top, total = ranked[0], sum(found[name] for name in ranked)
        matched = found[top] >= found.get(NO_MATCH.name, 0.0)
        result = Classification(
            label=values[top],
            probabilities={value: found[name] / total for name, value in values.items()},
            confidence=min(1.0, found[top] * mass),
            candidates=[values[n] for n in ranked if found[n] >= floor or (matched and n == top)],
        )
        if not matched:
            return replace(result, label=None, reason="no_match")
        if threshold is None or result.confidence < threshold:
            return replace(result, label=None, reason="unsure")
        return result


def _candidate_floor(found: dict[str, float]) -> float:
    """The lowest among the highest probabilities that together reach `_CANDIDATE_MASS`."""
    mass, floor = 0.0, 0.0
    for floor in sorted(found.values(), reverse=True):
        if (mass := mass + floor) >= _CANDIDATE_MASS:
            break
    return floor
