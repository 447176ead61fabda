"""The default verifier: yes/no reads of the language model."""

from collections.abc import Sequence
from typing import Any

from pickcite.decisions import Reader
from pickcite.decisions.yes_no import YesNo
from pickcite.engines import Engine, Usage
from pickcite.engines.deciders import as_engine
from pickcite.verification.judging import CALIBRATION, Case, JudgingVerifier
from pickcite.verification.protocol import Verdict


def _state(case: Case) -> str:
    context = f"Context: {case.context}\n" if case.context else ""
    return f"Evidence: {case.evidence}\n{context}Claim: {case.claim}"


def _plain(*claims: str) -> list[str]:
    evidence = "The museum, which was founded in 1911, opens at ten. Entry is free on Mondays."
    return [_state(Case(evidence, claim, "")) for claim in claims]


_TRUE = _plain("The museum opens at ten.", "Visitors pay nothing on Mondays.")
_FALSE = _plain("The museum was founded in 1950.", "Entry is not free on Mondays.")
_HALF = _plain("The museum opens at ten and has a large gift shop.")
_ABSENT = _plain("The director of the museum is a painter.")

_SUPPORTS = YesNo(
    "Does the evidence support the claim? Answer Yes or No.", _TRUE, [_FALSE[0], *_HALF]
)
_CONTRADICTS = YesNo(
    "Does the evidence state a different fact about the same thing? Answer Yes or No.",
    _FALSE,
    [*_HALF, *_ABSENT],
)
_SUPPORTS_A_PART = YesNo(
    "Does the evidence support at least one part of the claim? Answer Yes or No.", _HALF, _ABSENT
)
_SAID = 'Sentence: "{}"'
_STATES = YesNo(
    "Label each sentence as Fact (it says something about the world, or what to do) or Remark "
    "(politeness, or about what the sources lack).",
    [_SAID.format(text) for text in ("The river is 340 kilometres long.", "No, you cannot.")],
    [_SAID.format(text) for text in ("Happy to help.", "The text does not say who built it.")],
    in_doubt_yes=True,
    yes="Fact",
    no="Remark",
    examples=[
        (_SAID.format(text), states)
        for text, states in {
            "The shop opens at nine.": True,
            "I hope this helps!": False,
            "Click Save, then restart.": True,
            "The documents do not mention the price.": False,
            "Refunds are not available.": True,
            "Sorry, I have no information on that.": False,
            "1998.": True,
            "Let me know if you need more.": False,
        }.items()
    ],
)


class EngineVerifier(JudgingVerifier):
    """Judges with the engine's own model.

    With `embeddings`, evidence is found by its meaning as well as by its words.
    """

    def __init__(
        self,
        engine: Engine | Reader,
        *,
        embeddings: Any = None,
        calibration: Sequence[float] = CALIBRATION,
    ) -> None:
        super().__init__(embeddings, calibration)
        self._reader = engine if isinstance(engine, Reader) else Reader(as_engine(engine))

    def __repr__(self) -> str:
        return f"EngineVerifier({self._reader.engine.model!r}, calibration={self.calibration})"

    async def _judge(self, case: Case) -> tuple[float | None, Usage]:
        return await _SUPPORTS.log_odds(self._reader, _state(case))

    async def _diagnose(self, case: Case) -> tuple[Verdict, Usage]:
        states, usage = await _STATES.log_odds(self._reader, _SAID.format(case.claim))
        if states is not None and states < 0:
            return "no_claim", usage
        asked: dict[Verdict, YesNo] = {
            "contradicted": _CONTRADICTS,
            "partly_supported": _SUPPORTS_A_PART,
        }
        for verdict, question in asked.items():
            found, used = await question.log_odds(self._reader, _state(case))
            usage += used
            if found is not None and found > 0:
                return verdict, usage
        return "not_found", usage
