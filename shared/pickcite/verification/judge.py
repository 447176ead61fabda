"""What a verifier asks of a model."""

from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias

from pickcite.engines import Usage

Ask: TypeAlias = Literal["supports", "contradicts", "states"]
"""Whether the evidence does so to the statement, or whether that states anything at all."""

Role: TypeAlias = Literal["wording", "entailment", "engine"]


@dataclass(frozen=True)
class Case:
    evidence: str
    statement: str


class Judge(Protocol):
    role: Role
    model: str

    @property
    def variant(self) -> str:
        """What else its answers depend on, such as an adapter. Empty for the model as published."""

    @property
    def owner(self) -> object:
        """What lives as long as its weights do."""

    async def read(self, ask: Ask, case: Case) -> tuple[float | None, Usage]:
        """The model's own log-odds of yes, or None where it has no opinion."""
