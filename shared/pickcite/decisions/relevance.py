"""Whether passages bear on a query: one yes/no read each."""

from collections.abc import Sequence

from pickcite import concurrency
from pickcite.decisions.questions import Question
from pickcite.decisions.reader import Reader


async def rank_passages(
    reader: Reader, query: str, passages: Sequence[str], threshold: float, top_n: int | None
) -> list[tuple[int, float]]:
    """The index and the probability of each relevant passage, the likeliest first."""
    question = Question.yes_no(f"Does the input help to answer this question?\nQuestion: {query}")
    answers = await concurrency.gather(
        reader.ask(passage, [question], state_first=True) for passage in passages
    )
    found = [(index, answer.probabilities["yes"]) for index, [answer] in enumerate(answers)]
    return sorted((pair for pair in found if pair[1] >= threshold), key=lambda p: -p[1])[:top_n]
