"""From the judges' own log-odds to probabilities."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self, TypeAlias

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError, model_validator

from pickcite.decisions.reads.yes_no import sigmoid
from pickcite.errors import InputError
from pickcite.verification.protocol import Ask, Role

Reads: TypeAlias = Mapping[Role, float]
"""Of the judges that have an opinion, the quicker first."""

ENOUGH = 0.6
"""The support that a marker needs: the most that four in five true calibration claims reach."""
ENOUGH_LOG_ODDS = math.log(ENOUGH / (1 - ENOUGH))

# The engine's quartiles. Asking it wherever a rarer read could tip the verdict gains nothing.
_USUAL = (25, 75)


class _Fixed(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class MarkerPromise(_Fixed):
    max_error: float
    confidence_level: float
    threshold: Annotated[float, Field(ge=0, le=1)] | None
    """The support that a marker needs. None if no support is enough."""


class Calibration(_Fixed):
    scales: dict[str, tuple[FiniteFloat, ...]]
    """A logistic regression for each ask and set of judges: their weights, and a constant."""
    unclear: tuple[FiniteFloat, FiniteFloat] | None = None
    """The entailment model's log-odds between which the engine can change the verdict."""
    overlap: FiniteFloat = 0
    """The weight of shared words, which only three stored numbers have."""
    promise: MarkerPromise | None = None

    @model_validator(mode="after")
    def _has_a_weight_for_each_judge(self) -> Self:
        for name, scale in self.scales.items():
            if len(scale) != len(name.split()):
                raise ValueError(f"{name} needs a weight for each judge, and a constant")
        return self

    def probability(self, ask: Ask, reads: Reads, overlap: float = 0) -> float | None:
        if not reads or (scale := self.scales.get(key(ask, reads))) is None:
            return None
        return sigmoid(float(np.dot(scale, [*reads.values(), 1])) + self.overlap * overlap)

    def is_clear(self, reads: Reads) -> bool:
        """Whether the entailment model has settled it."""
        found = reads.get("entailment")
        return found is not None and not (
            self.unclear and self.unclear[0] < found < self.unclear[1]
        )

    def refitted(self, ask: Ask, rows: Sequence[tuple[Reads, bool]], near: bool = False) -> Self:
        """With the scales that these rows can tell. `near` keeps few rows from moving them far."""
        scales, unclear = dict(self.scales), self.unclear
        for roles in _PANELS:
            known = [(reads, truth) for reads, truth in rows if all(r in reads for r in roles)]
            if len({truth for _, truth in known}) == 2:
                signals = np.array([[reads[role] for role in roles] for reads, _ in known])
                usual = scales.get(key(ask, roles)) if near else None
                scale = scales[key(ask, roles)] = regression(signals, [t for _, t in known], usual)
                if len(roles) == 2 and ask == "supports":
                    own, other, constant = scale
                    usual_reads = np.percentile(signals[:, 1], _USUAL)
                    high, low = (ENOUGH_LOG_ODDS - constant - other * usual_reads) / own
                    unclear = (round(float(low), 3), round(float(high), 3))
        return self.model_copy(update={"scales": scales, "unclear": unclear})


_PANELS: tuple[tuple[Role, ...], ...] = (
    *(("entailment",), ("engine",), ("entailment", "engine")),
    *(("wording",), ("wording", "engine")),
)


def key(ask: Ask, roles: Sequence[Role] | Reads) -> str:
    return " ".join([ask, *roles])


def restored(stored: Mapping[str, Any] | Sequence[float], role: Role) -> Calibration:
    """From a verifier's `calibration`, or from the three numbers that it was in version 0.1."""
    try:
        if isinstance(stored, Mapping):
            return Calibration.model_validate(stored)
        judgement, overlap, constant = stored
        return Calibration(scales={key("supports", [role]): (judgement, constant)}, overlap=overlap)
    except (ValidationError, ValueError, TypeError):
        raise InputError(
            f"calibration must be that of a fitted verifier; got {stored!r:.200}."
        ) from None


def regression(
    signals: np.ndarray, truth: Sequence[bool], usual: Sequence[float] | None
) -> tuple[float, ...]:
    from pickcite.decisions.classifier.pool import fit_weights

    # No weight is negative, so the constant is the difference of two.
    yes = np.column_stack([signals, np.ones(len(truth)), -np.ones(len(truth))])
    near = None if usual is None else np.array([*usual[:-1], max(usual[-1], 0), max(-usual[-1], 0)])
    *weights, up, down = fit_weights(np.stack([0 * yes, yes], 1), np.array(truth, int), near)
    return tuple(round(float(value), 4) for value in (*weights, up - down))
