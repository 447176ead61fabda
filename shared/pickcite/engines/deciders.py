"""Models that answer typed questions themselves, in the terms of `/v1/systemone`."""

from collections.abc import AsyncGenerator, Sequence
from functools import singledispatch

from pickcite.engines.base import Decider, Engine
from pickcite.engines.requests import Constraint, Delta, Read, Reading, Sampling, Scheduling
from pickcite.errors import InputError
from pickcite.prompts import TokenizedPrompt


class DecisionEngine(Engine):
    """An engine for decisions only. It has no tokenizer and writes no text."""

    def __init__(self, model: str, decider: Decider) -> None:
        super().__init__(model, None)
        self.decider = decider

    async def _read(self, reads: Sequence[Read], scheduling: Scheduling) -> list[Reading]:
        raise self._decisions_only()

    def _generate(
        self,
        prompt: TokenizedPrompt,
        sampling: Sampling,
        constraint: Constraint,
        scheduling: Scheduling,
    ) -> AsyncGenerator[Delta, None]:
        raise self._decisions_only()

    def _close(self) -> None:
        """It holds nothing."""


@singledispatch
def as_engine(given: object) -> Engine:
    """An integration registers its framework's decision models here."""
    if not isinstance(given, Engine):
        raise InputError(
            "engine must come from load() or connect(), or be a LangChain decision model once "
            f"langchain_pickcite is imported; got {given!r:.100}."
        )
    return given
