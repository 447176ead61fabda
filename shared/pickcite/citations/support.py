"""Reads on the sources: whether they answer the question, and whether they support a claim."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from pickcite import concurrency
from pickcite.citations.evidence import Evidence
from pickcite.citations.sources import Source
from pickcite.decisions import Question, Reader
from pickcite.decisions.strategies import YesOrNo
from pickcite.engines import Usage
from pickcite.errors import ContextOverflowError
from pickcite.prompts import Message

# A model that leans to "no" is measured against what it says when the answer is plainly there.
_PLAIN_ODDS = 2.5
_PLAIN_SOURCES = (
    "Sources:\n\n[1] The museum opens at ten and closes at six. Entry is free on Mondays.\n\n"
    "[2] The river rises in the northern hills. It is 340 kilometres long.\n\n"
)
_PLAIN_QUESTIONS = ("On which day is entry free?", "Where does the river rise?")


_SUPPORT = YesOrNo("Does the evidence support the claim?")
_ANSWERABLE = YesOrNo("Do the sources contain the answer to this question?")
# A task such as "Summarise this" has no answer that a source could contain.
_DOABLE = YesOrNo("Do the sources hold information for this request?")
_QUESTION_MARKS = set("?？؟")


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
        check = _ANSWERABLE if _QUESTION_MARKS & set(question) else _DOABLE
        found = await self._read(check, asked, self.context)
        if found >= enough:
            return True
        remembered = replace(check, constant=True)
        plain = await concurrency.gather(
            self._read(remembered, f"{_PLAIN_SOURCES}Question: {easy}\n\n", ())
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
            return await self._read(_SUPPORT, state, self.context)
        except ContextOverflowError:
            return await self._read(_SUPPORT, state, ())

    async def _read(self, strategy: YesOrNo, state: str, context: Sequence[Message]) -> float:
        history = list(context)
        if history and history[-1]["role"] == "user" and isinstance(history[-1]["content"], str):
            state = f"{history.pop()['content']}\n\n{state}"
        reader = replace(self.reader, strategy=strategy, history=history)
        [answer] = await reader.ask(state, [Question.yes_no("")])
        self.usage += answer.usage
        return answer.probabilities["yes"]
