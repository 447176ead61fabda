"""Every label that applies: one yes/no read for each."""

from collections.abc import Sequence
from dataclasses import dataclass

from pickcite import concurrency
from pickcite.decisions.labels import Labels
from pickcite.decisions.questions import MAX_QUESTIONS, Question
from pickcite.decisions.reader import Reader
from pickcite.decisions.results import MultiLabelClassification
from pickcite.engines.loading import EngineSource
from pickcite.errors import InputError, PickciteError

INSTRUCTIONS = "Does this label apply to the input?"


@dataclass
class MultiLabelClassifier:
    source: EngineSource
    labels: Labels
    instructions: str = INSTRUCTIONS
    threshold: float = 0.5

    def __post_init__(self) -> None:
        if not 0 <= self.threshold <= 1:
            raise InputError(f"threshold must be between 0 and 1; got {self.threshold}.")

    async def classify(
        self, states: Sequence[object]
    ) -> list[MultiLabelClassification | PickciteError]:
        reader = Reader(await self.source.aget())
        return await concurrency.each(self._classify(reader, state) for state in states)

    async def _classify(self, reader: Reader, state: object) -> MultiLabelClassification:
        if isinstance(state, PickciteError):
            raise state
        options, values = self.labels.options, self.labels.values
        questions = [Question.yes_no(f"{self.instructions}\nLabel: {option}") for option in options]
        batches = await concurrency.gather(
            reader.ask(state, questions[start : start + MAX_QUESTIONS], state_first=True)
            for start in range(0, len(questions), MAX_QUESTIONS)
        )
        answers = [answer for batch in batches for answer in batch]
        found = {o.name: a.probabilities["yes"] for o, a in zip(options, answers, strict=True)}
        ranked = sorted(found, key=found.__getitem__, reverse=True)
        return MultiLabelClassification(
            labels=[values[name] for name in ranked if found[name] >= self.threshold],
            probabilities={value: found[name] for name, value in values.items()},
        )
