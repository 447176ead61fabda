"""Every label that applies: one yes/no read for each, or what examples have taught."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from pickcite import concurrency
from pickcite.decisions.fitting.budget import MAX_READS, Budget
from pickcite.decisions.labels import Labels
from pickcite.decisions.reads.questions import MAX_QUESTIONS, Question
from pickcite.decisions.reads.reader import Reader
from pickcite.decisions.reads.state import state_text, text_or_error, texts_of
from pickcite.decisions.results import MultiLabelClassification
from pickcite.engines.loading import EngineSource
from pickcite.errors import InputError, PickciteError

if TYPE_CHECKING:
    from pickcite.decisions.fitting.multi import MultiFitted
    from pickcite.decisions.fitting.reads import Kept
    from pickcite.decisions.fitting.report import FitReport
    from pickcite.text.embeddings import Embed, Vectors

INSTRUCTIONS = "Does this label apply to the input?"


@dataclass
class MultiLabelClassifier:
    source: EngineSource
    labels: Labels
    instructions: str = INSTRUCTIONS
    threshold: float = 0.5
    embed: "Embed | None" = None
    fitted: "MultiFitted | None" = field(default=None, repr=False)
    report: "FitReport | None" = field(default=None, repr=False)
    kept: "Kept | None" = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not 0 <= self.threshold <= 1:
            raise InputError(f"threshold must be between 0 and 1; got {self.threshold}.")

    async def classify(
        self, states: Sequence[object]
    ) -> list[MultiLabelClassification | PickciteError]:
        vectors: dict[str, Vectors] = {}
        if self.fitted is None:
            await self.source.aget()
        else:
            from pickcite.decisions.fitting.reads import vectors_of

            texts = [text for text in map(text_or_error, states) if isinstance(text, str)]
            vectors = await vectors_of(texts, self.embed)
        return await concurrency.each(self._classify(state, vectors) for state in states)

    async def fit(
        self,
        states: Iterable[object],
        labels: Iterable[Iterable[Any]],
        max_reads: int = MAX_READS,
        progress: bool = True,
    ) -> None:
        import numpy as np

        from pickcite.decisions.fitting.multi import MultiFit
        from pickcite.decisions.fitting.reads import Kept

        texts, options, truth = texts_of(states, "Example"), self.labels.options, []
        for number, given in enumerate(labels, 1):
            if isinstance(given, str) or not isinstance(given, Iterable):
                raise InputError(f"Example {number} needs a list of labels; got {given!r:.100}.")
            names = set(map(self.labels.name, given))
            truth.append([option.name in names for option in options])
        if len(texts) != len(truth):
            raise InputError(f"Got {len(texts)} inputs but {len(truth)} lists of labels.")
        self.kept, question = self.kept or Kept(), Question("choice", self.instructions, options)
        fit = MultiFit(self.source, question, self._applies, self.embed, self.kept)
        self.fitted, self.report = await fit.run(
            texts, np.array(truth, dtype=np.intp), Budget(max_reads=max_reads), progress
        )

    async def _applies(self, state: object) -> list[float]:
        reader, options = Reader(await self.source.aget()), self.labels.options
        questions = [Question.yes_no(f"{self.instructions}\nLabel: {option}") for option in options]
        batches = await concurrency.gather(
            reader.ask(state, questions[start : start + MAX_QUESTIONS], state_first=True)
            for start in range(0, len(questions), MAX_QUESTIONS)
        )
        return [answer.probabilities["yes"] for batch in batches for answer in batch]

    async def _classify(
        self, state: object, vectors: "dict[str, Vectors]"
    ) -> MultiLabelClassification:
        if isinstance(state, PickciteError):
            raise state
        if self.fitted is None:
            shares = await self._applies(state)
        else:
            text = state_text(state)
            shares = await self.fitted.probabilities(
                self.source, self._applies, text, vectors[text]
            )
        found = {option.name: p for option, p in zip(self.labels.options, shares, strict=True)}
        ranked, values = sorted(found, key=found.__getitem__, reverse=True), self.labels.values
        return MultiLabelClassification(
            labels=[values[name] for name in ranked if found[name] >= self.threshold],
            probabilities={value: found[name] for name, value in values.items()},
        )
