"""Reads on the sources: whether they answer the question, and whether they support a claim."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from pickcite import concurrency
from pickcite.citations.evidence import Evidence
from pickcite.citations.sources import Source
from pickcite.decisions import Reader
from pickcite.decisions.checks import Check, yes_or_no
from pickcite.engines import Usage
from pickcite.errors import ContextOverflowError
from pickcite.prompts import Message

_SUPPORT = yes_or_no("Does the evidence support the claim?")
# Evidence with less of the claim's words is read alone, or it gets credit for the other sources.
_RELATED = 0.1
_ANSWERABLE = yes_or_no("Do the sources contain the answer to this question?")
# A task such as "Summarise this" has no answer that a source could contain.
_DOABLE = yes_or_no("Do the sources hold information for this request?")
_QUESTION_MARKS = set("?？؟")
# A second opinion before abstaining: asked in this way, a model errs on other questions.
_WOULD_ANSWER = Check(
    'If the sources answer the question, reply "Answer: ...". '
    'If they do not, reply "Unanswerable".',
    yes="Answer",
    no="Unanswerable",
)
_PLAIN = (
    "Sources:\n\n[1] The museum opens at ten and closes at six. Entry is free on Mondays.\n\n"
    "[2] The river rises in the northern hills. It is 340 kilometres long.\n\nQuestion: {}\n\n"
)
_ANSWERED = [
    _PLAIN.format(q) for q in ("On which day is entry free?", "Where does the river rise?")
]
_UNANSWERED = [_PLAIN.format("Who founded the museum?")]


@dataclass
class Judge:
    reader: Reader
    sources: Mapping[int, Source]
    context: Sequence[Message] = ()
    """The conversation that shows the sources. Each read goes on from it, as it is cached."""
    usage: Usage = Usage()

    async def answerable(self, question: str, enough: float) -> bool:
        """Whether either of two reads finds it likely `enough` that the sources answer."""
        # After a tool's result, the question is too far back to be "this question".
        asked = (
            "" if self.context[-1]["content"].endswith(question) else f"Question: {question}\n\n"
        )
        check = _ANSWERABLE if _QUESTION_MARKS & set(question) else _DOABLE
        found = await self._read(check, asked, self.context)
        if await check.reaches(self.reader, found, enough, _ANSWERED):
            return True
        if not await _WOULD_ANSWER.suits(self.reader, _ANSWERED, _UNANSWERED):
            return False
        return await self._read(_WOULD_ANSWER, asked, self.context) >= max(enough, 0.5)

    async def each(self, claim: str, candidates: Sequence[Evidence]) -> dict[int, float]:
        """The support that each source's evidence gives alone, by the source's number."""
        found = await concurrency.gather(self.together(claim, [one]) for one in candidates)
        return {one.number: support for one, support in zip(candidates, found, strict=True)}

    async def together(self, claim: str, evidence: Sequence[Evidence]) -> float:
        text = " ".join(self.sources[one.number].text[one.start : one.end] for one in evidence)
        state = f"Evidence: {text}\nClaim: {claim}\n\n"
        if any(one.overlap >= _RELATED for one in evidence):
            with suppress(ContextOverflowError):
                return await self._read(_SUPPORT, state, self.context)
        return await self._read(_SUPPORT, state, ())

    async def _read(self, check: Check, state: str, context: Sequence[Message]) -> float:
        history = list(context)
        if history and history[-1]["role"] == "user" and isinstance(history[-1]["content"], str):
            state = f"{history.pop()['content']}\n\n{state}"
        found, usage = await check.read(replace(self.reader, history=history), state)
        self.usage += usage
        return found
