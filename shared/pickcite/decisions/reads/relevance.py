"""Whether passages bear on a query: one yes/no read each."""

from collections.abc import Sequence

from pydantic import Field

from pickcite import concurrency
from pickcite.decisions.reads.reader import Reader
from pickcite.decisions.reads.yes_no import YesNo
from pickcite.engines.fields import EngineFields
from pickcite.errors import UnsupportedError

_ASKED = "Passage: {}\n\nQuestion: {}"
_PLAIN = "The museum opens at ten and closes at six. Entry is free on Mondays."
_HELPS = YesNo(
    "Does the passage help to answer the question? Answer Yes or No.",
    [_ASKED.format(_PLAIN, q) for q in ("When is entry free?", "Can I visit the museum at noon?")],
    [_ASKED.format(_PLAIN, q) for q in ("Who founded the museum?", "How long is the river?")],
)


class Reranker(EngineFields):
    threshold: float = Field(default=0.5, ge=0, le=1)
    """The probability that a passage needs. 0 only reranks."""
    top_n: int | None = Field(default=None, ge=1)
    """The most passages to keep."""

    async def _rank(self, query: str, passages: Sequence[str]) -> list[tuple[int, float]]:
        """The index and the probability of each passage that is kept, the likeliest first."""
        reader = Reader(await self._source.aget())
        reads = await concurrency.gather(
            _HELPS.probability(reader, _ASKED.format(passage, query)) for passage in passages
        )
        found = [(index, p) for index, (p, _) in enumerate(reads) if p is not None]
        if len(found) < len(passages):
            raise UnsupportedError(f"{self.model} does not reply to a yes/no question with either.")
        kept = [(index, p) for index, p in found if p >= self.threshold]
        return sorted(kept, key=lambda pair: -pair[1])[: self.top_n]
