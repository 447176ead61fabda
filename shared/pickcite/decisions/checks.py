"""Yes/no reads of our own, such as whether sources answer or a tool is needed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from pickcite import concurrency
from pickcite.decisions.questions import Question
from pickcite.decisions.reader import Reader
from pickcite.decisions.strategies import Layout
from pickcite.engines import Usage

# A model that leans to "no" is measured against what it says where the answer is plainly yes.
_PLAIN_ODDS = 2.5


@dataclass(frozen=True)
class Check:
    """A read strategy whose request directly follows its state."""

    request: str
    yes: str = "Yes"
    no: str = "No"
    constant: bool = False

    def layouts(self, state: str, question: Question, state_first: bool) -> list[Layout]:
        labels = {"yes": self.yes, "no": self.no}
        return [Layout(state + self.request, labels, constant=self.constant)]

    async def read(self, reader: Reader, state: str) -> tuple[float, Usage]:
        """The probability of yes."""
        [answer] = await replace(reader, strategy=self).ask(state, [Question.yes_no("")])
        return answer.probabilities["yes"], answer.usage

    async def reaches(
        self, reader: Reader, found: float, enough: float, plain_yes: Sequence[str]
    ) -> bool:
        """Whether `found` is `enough`, once any leaning to no is taken out."""
        if found >= enough:
            return True
        typical = fmean(await self._recall(reader, plain_yes))
        # The odds are raised by the factor that gives the plain states `_PLAIN_ODDS`.
        return found * (1 - enough) * _PLAIN_ODDS * (1 - typical) > (1 - found) * enough * typical

    async def suits(
        self, reader: Reader, plain_yes: Sequence[str], plain_no: Sequence[str]
    ) -> bool:
        """Whether the model gets plain cases right. A small one may answer the same to anything."""
        yes, no = await self._recall(reader, plain_yes), await self._recall(reader, plain_no)
        return max(no) < 0.5 < min(yes)

    async def _recall(self, reader: Reader, states: Sequence[str]) -> list[float]:
        remembered, bare = replace(self, constant=True), replace(reader, history=())
        found = await concurrency.gather(remembered.read(bare, state) for state in states)
        return [probability for probability, _ in found]


def yes_or_no(question: str) -> Check:
    return Check(f"{question} Answer Yes or No.")
