"""Whether passages bear on a query: one yes/no read each."""

from collections.abc import Sequence

from pydantic import Field

from pickcite import concurrency
from pickcite.decisions.questions import Question
from pickcite.decisions.reader import Reader
from pickcite.engines.fields import EngineFields


class Reranker(EngineFields):
    threshold: float = Field(default=0.5, ge=0, le=1)
    """The probability that a passage needs. 0 only reranks."""
    top_n: int | None = Field(default=None, ge=1)
    """The most passages to keep."""

    async def _rank(self, query: str, passages: Sequence[str]) -> list[tuple[int, float]]:
        """The index and the probability of each passage that is kept, the likeliest first."""
        reader = Reader(await self._source.aget())
        question = Question.yes_no(f"Does the input help to answer this question? {query}")
        answers = await concurrency.gather(
            reader.ask(passage, [question], state_first=True) for passage in passages
        )
        found = [(index, answer.probabilities["yes"]) for index, [answer] in enumerate(answers)]
        kept = [(index, p) for index, p in found if p >= self.threshold]
        return sorted(kept, key=lambda pair: -pair[1])[: self.top_n]
