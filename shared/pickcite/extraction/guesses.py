"""What one part says of one field, and how the model's reads of that become a confidence."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Annotated, Any, Literal, Self, TypeAlias

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator

from pickcite.decisions.reads.yes_no import sigmoid
from pickcite.verification import Span
from pickcite.verification.calibration import ENOUGH, regression

Basis: TypeAlias = Literal["cited", "picked", "written", "absent", "mistaken"]
"""The last is for fitting: that a field is not stated, given that its cited words are wrong."""

ANY_MODEL = "*"
_READS: dict[Basis, int] = {"cited": 2, "picked": 1, "written": 1, "absent": 1, "mistaken": 0}


@dataclass(frozen=True)
class Guess:
    basis: Basis
    value: Any
    """As JSON. None if the part does not state it, or if it is not what its words say."""
    reads: tuple[float, ...] = ()
    """As log-odds."""
    spans: tuple[Span, ...] = ()
    is_flawed: bool = False
    """Whether a sentence of a free text is not supported."""


Tree: TypeAlias = "Guess | dict[str, Tree] | list[Tree]"


class Scales(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    weights: dict[Basis, tuple[FiniteFloat, ...]]
    """A logistic regression for each basis: the weights of its reads, and a constant."""
    threshold: Annotated[float, Field(ge=0, le=1)] | None = ENOUGH
    """A field with less confidence is doubtful. None if no confidence keeps a fit's promise."""
    fitted_on: str | None = None
    """A digest of the model, the schema and the instructions of a user's own fit."""

    @model_validator(mode="after")
    def _has_a_weight_for_each_read(self) -> Self:
        if {basis: len(scale) - 1 for basis, scale in self.weights.items()} != _READS:
            raise ValueError("each basis needs a weight for each of its reads, and a constant")
        return self

    def confidence(self, guess: Guess) -> float:
        if not guess.reads:
            return 0.0
        return sigmoid(float(np.dot(self.weights[guess.basis], [*guess.reads, 1])))

    def absence(self, guess: Guess) -> float:
        """The probability that the part does not state the field. Wrong words do not prove that."""
        if guess.basis == "absent":
            return self.confidence(guess)
        [if_wrong] = self.weights["mistaken"]
        return (1 - self.confidence(guess)) * (sigmoid(if_wrong) if guess.basis == "cited" else 1)

    def keeps(self, guess: Guess) -> bool:
        """Whether it has a value, and is not more likely a mistake of the grammar's making."""
        return guess.value is not None and (
            guess.basis != "cited" or self.confidence(guess) > 1 / 2
        )

    def refitted(self, rows: Iterable[tuple[Guess, bool]], near: bool = True) -> Self:
        """With the weights that these rows can tell. `near` keeps few rows from moving them far."""
        weights = dict(self.weights)
        known = [
            row
            for row in rows
            if row[0].value is not None or row[0].basis in ("absent", "mistaken")
        ]
        for basis, usual in self.weights.items():
            own: Sequence[tuple[Guess, bool]] = [row for row in known if row[0].basis == basis]
            if len({is_right for _, is_right in own}) == 2:
                reads, truth = np.array([one.reads for one, _ in own]), [right for _, right in own]
                weights[basis] = regression(reads, truth, usual if near else None)
        return self.model_copy(update={"weights": weights})


def lessons(guess: Guess, is_right: bool, is_absent: bool) -> list[tuple[Guess, bool]]:
    """The rows that a guess gives a fit."""
    is_mistaken = guess.basis == "cited" and not is_right
    return [(guess, is_right), *[(Guess("mistaken", None), is_absent)] * is_mistaken]


@cache
def shipped_scales(model: str) -> Scales:
    """Those of the model, or else of all that `benchmarks.extraction --parts fit` has read."""
    by_model = json.loads(files(__package__).joinpath("shipped.json").read_bytes())
    return Scales(weights=by_model.get(model, by_model[ANY_MODEL]))
