"""The default verifier: an entailment model for the clear cases, and the engine for the rest."""

import asyncio
import os
from collections.abc import Sequence
from typing import Any, Self

from pickcite.decisions import Reader
from pickcite.decisions.reads.probe import no_thinking
from pickcite.decisions.reads.yes_no import YesNo
from pickcite.engines import Engine, Usage
from pickcite.engines.deciders import as_engine
from pickcite.errors import ContextOverflowError, InputError
from pickcite.verification import entailment as models
from pickcite.verification.calibration import key
from pickcite.verification.entailment import EntailmentJudge, EntailmentVerifier
from pickcite.verification.examples import name_of
from pickcite.verification.protocol import Ask, Case, Judge, Role
from pickcite.verification.verifier import JudgingVerifier, Saved, Stored

_SAID = 'Sentence: "{}"'
QUESTIONS: dict[Ask, YesNo] = {
    "supports": YesNo("Does the evidence support the claim? Answer Yes or No."),
    "contradicts": YesNo(
        "Does the evidence state a different fact about the same thing? Answer Yes or No."
    ),
    "states": YesNo(
        "Label each sentence as Fact (any part of it says something about the world, or what to "
        "do) or Remark (only politeness, a title, a lead-in, or what the sources lack).",
        yes="Fact",
        no="Remark",
        examples=[
            (_SAID.format(text), states)
            for text, states in {
                "The shop opens at nine.": True,
                "I hope this helps!": False,
                "## Getting started": False,
                "Click Save, then restart.": True,
                "The documents do not mention the price.": False,
                "## Members swim for free": True,
                "To change your address, do the following:": False,
                "Sorry, refunds are not available.": True,
                "Call the help line, which is open all night:": True,
                "| City | Population |": False,
                "1998.": True,
                "Here is what I found about the new timetable:": False,
                "No.": True,
                "Sorry, I have no information on that.": False,
            }.items()
        ],
    ),
}


class EngineJudge:
    role: Role = "engine"

    def __init__(self, reader: Reader) -> None:
        self._reader, self.model, self.owner = reader, reader.engine.origin, reader.engine
        template, lora = no_thinking(reader.chat_template_kwargs), reader.scheduling.lora
        own = [lora, template != no_thinking() and template, reader.history]
        self.variant = "".join(f" with {one}" for one in own if one)

    async def read(self, ask: Ask, case: Case) -> tuple[float | None, Usage]:
        shown = f"Evidence: {case.evidence}\nClaim: {case.statement}"
        state = _SAID.format(case.statement) if ask == "states" else shown
        try:
            return await QUESTIONS[ask].log_odds(self._reader, state)
        except ContextOverflowError:
            return None, Usage()


class EngineVerifier(JudgingVerifier):
    """Judges with the engine's own model, and with an entailment model beside it.

    Args:
        engine: The model that tells claims from remarks, and judges what is not clear.
        entailment: A model's name, an `EntailmentVerifier`, or None for the engine alone. `auto`
            is the default entailment model wherever torch is installed.
        embeddings: With these, evidence is found by its meaning as well as by its words.
        calibration: That of a fitted verifier.
    """

    def __init__(
        self,
        engine: Engine | Reader,
        *,
        entailment: str | os.PathLike[str] | EntailmentVerifier | None = "auto",
        embeddings: Any = None,
        calibration: Stored | None = None,
    ) -> None:
        super().__init__("engine", embeddings, calibration)
        self._engine = EngineJudge(
            engine if isinstance(engine, Reader) else Reader(as_engine(engine))
        )
        # A calibration is for the judges that it was fitted with.
        self._is_auto = entailment == "auto" and (self._own is None or self._needs_entailment)
        self._entailment: EntailmentJudge | None = None
        if isinstance(entailment, EntailmentVerifier):
            self._entailment = entailment.judge
        elif entailment not in ("auto", None):
            self._entailment = models.shared(os.fspath(entailment))

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], engine: Engine | Reader, *, embeddings: Any = None
    ) -> Self:
        """What `save` wrote, for the model that it was fitted with."""
        saved = Saved.read(path)
        saved.check_embeddings(path, embeddings)
        if saved.engine is None:
            raise InputError(f"{path} needs no engine. Open it with EntailmentVerifier.load.")
        stored = saved.calibration.model_dump()
        verifier = cls(engine, entailment=None, embeddings=embeddings, calibration=stored)
        if saved.engine != (given := name_of([verifier._engine])):
            raise InputError(f"{path} was saved for the model {saved.engine}, not {given}.")
        verifier._entailment = models.shared(**saved.entailment) if saved.entailment else None
        return verifier

    def __repr__(self) -> str:
        return f"EngineVerifier({self._engine.model!r})"

    @property
    def _needs_entailment(self) -> bool:
        return self._own is not None and key("supports", ["entailment"]) in self._own.scales

    async def _judges(self) -> Sequence[Judge]:
        beside = await asyncio.to_thread(models.default) if self._is_auto else self._entailment
        if beside is None and self.promised and self._needs_entailment:
            raise InputError("This calibration's promise needs its entailment model.")
        return [beside, self._engine] if beside else [self._engine]
