"""All that a classifier knows, with or without examples, and how it scores an input."""

import warnings
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from pickcite.decisions.fitting.examples import Examples
from pickcite.decisions.fitting.pool import NAMES, TOKENS, Judgement, Pool, Seen
from pickcite.decisions.fitting.pooling import Floats
from pickcite.decisions.fitting.reads import Reads
from pickcite.decisions.fitting.shortlist import NEAREST, read_shortlist
from pickcite.decisions.reads.questions import Question
from pickcite.decisions.reads.strategies import ReadStrategy
from pickcite.engines import Engine

_UNQUANTIZED = {"float32", "bfloat16", "float16"}
# Past these log-odds, a model's yes or no would hardly ever change the outcome.
_SETTLED = 5.0
_CANDIDATE_MASS = 0.9


@dataclass(frozen=True)
class Promise:
    pool: Pool
    """Learnt without the examples on which it was certified."""
    threshold: float | None
    """The confidence that an answer needs, or None where none could be certified."""


@dataclass(frozen=True)
class Score:
    judgement: Judgement
    confidence: float
    matched: bool
    certified: bool
    plausible: list[int]
    used_model: bool


@dataclass(frozen=True)
class Fitted:
    question: Question
    pool: Pool
    strategy: str | ReadStrategy = "names"
    skip_above: float = 1.0
    """The model is skipped where the other signals are surer than this."""
    examples: Examples | None = None
    unlabelled: tuple[str, ...] = ()
    promise: Promise | None = None
    candidate_floor: float | None = None
    """None before any examples."""
    precision: str | None = None
    """That of the engine which was read for the fit, where that is known."""

    @property
    def uses_model(self) -> bool:
        pools = [self.pool, *([self.promise.pool] if self.promise else [])]
        return any(not pool.quick or (pool.full and self.skip_above > 0) for pool in pools)

    def check_precision(self, engine: Engine) -> None:
        """Floating-point types differ too little to matter. Quantized weights can."""
        used = {self.precision, engine.precision}
        if None not in used and len(used) > 1 and not used <= _UNQUANTIZED:
            warnings.warn(
                f"This classifier was fitted in {self.precision}, but the model runs in "
                f"{engine.precision}. For its confidence and any error promise to hold, call "
                "update([], []), which reads its examples again.",
                stacklevel=2,
            )

    async def score(
        self, state: object, seen: Seen, reads: Callable[[], Awaitable[Reads]]
    ) -> Score:
        """A promise's pool answers. Where it abstains, the better pool ranks the labels."""
        deciding = self.promise.pool if self.promise else self.pool
        judgement, seen = await self._judged(deciding, state, seen, reads)
        confidence, matched = confidence_of(judgement, self.pool.labels)
        if judgement.weights.keys() == {NAMES}:
            confidence = min(1.0, confidence * seen.label_mass)
        needed = self.promise.threshold if self.promise else 0.0
        certified = needed is not None and confidence >= needed
        plausible, used_model = self._plausible(judgement.probabilities), judgement.used_model
        if deciding is not self.pool and not certified:
            judgement, _ = await self._judged(self.pool, state, seen, reads)
            confidence = min(confidence, confidence_of(judgement, self.pool.labels)[0])
        used_model |= judgement.used_model
        return Score(judgement, confidence, matched, certified, plausible, used_model)

    async def _judged(
        self, pool: Pool, state: object, seen: Seen, reads: Callable[[], Awaitable[Reads]]
    ) -> tuple[Judgement, Seen]:
        if not pool.needs_model(seen, self.skip_above):
            return pool.judge(seen, with_model=False), seen
        model = await reads()
        if TOKENS in pool.full and seen.tokens is None:
            seen = replace(seen, tokens=await model.tokens(str(state)))
        if self.strategy == NEAREST and self.examples and seen.vector is not None:
            quick = pool.judge(seen, with_model=False).probabilities
            logs = await read_shortlist(model, state, seen.vector, quick, self.examples)
            seen = replace(seen, names=logs)
        elif seen.names is None and (NAMES in pool.full or seen.vector is None):
            # Other signals, a weight or a gate can make an unlikely label matter.
            exact = pool.full != {NAMES: 1.0} or pool.gate is not None or self.examples is not None
            logs, mass = await model.names(state, exact=exact)
            seen = replace(seen, names=logs, label_mass=mass)
        judgement = pool.judge(seen, with_model=True)
        if pool.gate and pool.gate.asks and abs(judgement.outside) < _SETTLED:
            fits = await model.fits(state, int(judgement.probabilities[: pool.labels].argmax()))
            judgement = pool.judge(replace(seen, fits=fits), with_model=True)
        return judgement, seen

    def _plausible(self, probabilities: Floats) -> list[int]:
        floor = self.candidate_floor
        if floor is None:
            ranked = np.sort(probabilities)[::-1]
            floor = ranked[min(int((ranked.cumsum() < _CANDIDATE_MASS).sum()), len(ranked) - 1)]
        return [label for label in range(self.pool.labels) if probabilities[label] >= floor]


def confidence_of(judgement: Judgement, labels: int) -> tuple[float, bool]:
    """That the likeliest label is right, and whether it is likelier than none."""
    top = float(judgement.probabilities[:labels].max())
    matched = judgement.outside <= 0 and top >= judgement.probabilities.max()
    inside = 1.0 if judgement.like_examples else float(expit(-judgement.outside))
    return top * inside, bool(matched)
