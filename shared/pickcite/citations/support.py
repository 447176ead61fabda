"""The probability that evidence supports a claim, read from the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from pickcite import concurrency
from pickcite.citations.evidence import Evidence
from pickcite.citations.sources import Source
from pickcite.decisions import Layout, Question, Reader
from pickcite.engines import Usage

_QUESTION = Question.yes_no("Does the evidence support the claim?")


class SupportRead:
    """The read strategy for a support check, whose state is the evidence and the claim."""

    def layouts(self, state: str, question: Question, state_first: bool) -> list[Layout]:
        content = f"{state}\n\n{question.instructions} Answer Yes or No."
        return [Layout(content, {"yes": "Yes", "no": "No"})]


@dataclass
class Judge:
    reader: Reader
    sources: Mapping[int, Source]
    usage: Usage = Usage()

    async def each(self, claim: str, candidates: Sequence[Evidence]) -> dict[int, float]:
        """The support that each source's evidence gives alone, by the source's number."""
        found = await concurrency.gather(self.together(claim, [one]) for one in candidates)
        return {one.number: support for one, support in zip(candidates, found, strict=True)}

    async def together(self, claim: str, evidence: Sequence[Evidence]) -> float:
        text = " ".join(self.sources[one.number].text[one.start : one.end] for one in evidence)
        reader = replace(self.reader, strategy=SupportRead())
        [answer] = await reader.ask(f"Evidence: {text}\nClaim: {claim}", [_QUESTION])
        self.usage += answer.usage
        return answer.probabilities["yes"]
