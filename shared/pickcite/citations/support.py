"""Reads on the sources: whether they answer the question, and whether they support a claim."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from pickcite import concurrency
from pickcite.citations.evidence import Evidence
from pickcite.citations.sources import Source
from pickcite.decisions import Layout, Question, Reader, ReadStrategy
from pickcite.engines import Usage
from pickcite.errors import ContextOverflowError
from pickcite.prompts import Message

_YES_NO = {"yes": "Yes", "no": "No"}

# A model that leans to "no" is measured against what it says when the answer is plainly there.
_PLAIN_ODDS = 4
_PLAIN_SOURCES = (
    "Sources:\n\n[1] The museum opens at ten and closes at six. Entry is free on Mondays.\n\n"
    "[2] The river rises in the northern hills. It is 340 kilometres long.\n\n"
)
_PLAIN_QUESTIONS = ("On which day is entry free?", "Where does the river rise?")


class _Support:
    def layouts(self, state: str, question: Question, state_first: bool) -> list[Layout]:
        return [Layout(f"{state}Does the evidence support the claim? Answer Yes or No.", _YES_NO)]


@dataclass(frozen=True)
class _Answerable:
    """Two wordings, averaged. Small models follow only the first, and larger ones the second."""

    constant: bool = False

    def layouts(self, state: str, question: Question, state_first: bool) -> list[Layout]:
        wordings = {
            "Do the sources contain the answer to this question? Answer Yes or No.": _YES_NO,
            'If the sources answer the question, reply "Answer: ...". '
            'If they do not, reply "Unanswerable".': {"yes": "Answer", "no": "Unanswerable"},
        }
        return [
            Layout(state + request, labels, weight=1 / len(wordings), constant=self.constant)
            for request, labels in wordings.items()
        ]


@dataclass
class Judge:
    reader: Reader
    sources: Mapping[int, Source]
    context: Sequence[Message] = ()
    """The conversation that shows the sources. Each read goes on from it, as it is cached."""
    usage: Usage = Usage()

    async def answerable(self, question: str, enough: float) -> bool:
        """Whether the probability that the sources answer the question is `enough`."""
        # After a tool's result, the question is too far back to be "this question".
        asked = (
            "" if self.context[-1]["content"].endswith(question) else f"Question: {question}\n\n"
        )
        found = await self._read(_Answerable(), asked, self.context)
        if found >= enough:
            return True
        plain = await concurrency.gather(
            self._read(_Answerable(constant=True), f"{_PLAIN_SOURCES}Question: {easy}\n\n", ())
            for easy in _PLAIN_QUESTIONS
        )
        typical = sum(plain) / len(plain)
        # The odds are raised by the factor that gives the plain questions `_PLAIN_ODDS`.
        return found * (1 - enough) * _PLAIN_ODDS * (1 - typical) > (1 - found) * enough * typical

    async def each(self, claim: str, candidates: Sequence[Evidence]) -> dict[int, float]:
        """The support that each source's evidence gives alone, by the source's number."""
        found = await concurrency.gather(self.together(claim, [one]) for one in candidates)
        return {one.number: support for one, support in zip(candidates, found, strict=True)}

    async def together(self, claim: str, evidence: Sequence[Evidence]) -> float:
        text = " ".join(self.sources[one.number].text[one.start : one.end] for one in evidence)
        state = f"Evidence: {text}\nClaim: {claim}\n\n"
        try:
            return await self._read(_Support(), state, self.context)
        except ContextOverflowError:
            return await self._read(_Support(), state, ())

    async def _read(self, strategy: ReadStrategy, state: str, context: Sequence[Message]) -> float:
        history = list(context)
        if history and history[-1]["role"] == "user" and isinstance(history[-1]["content"], str):
            state = f"{history.pop()['content']}\n\n{state}"
        reader = replace(self.reader, strategy=strategy, history=history)
        [answer] = await reader.ask(state, [Question.yes_no("")])
        self.usage += answer.usage
        return answer.probabilities["yes"]
