"""All that a classifier knows, with or without examples. It is saved as it stands."""

import warnings

from pydantic import Field

from pickcite.decisions.classifier.budget import Budget
from pickcite.decisions.classifier.drift import Familiar
from pickcite.decisions.classifier.examples import Examples
from pickcite.decisions.classifier.heads import Array, Stored
from pickcite.decisions.classifier.pool import Pool
from pickcite.decisions.classifier.report import FitReport
from pickcite.decisions.classifier.task import Form
from pickcite.engines import Engine
from pickcite.errors import InputError

_UNQUANTIZED = {"float32", "bfloat16", "float16"}


class Promise(Stored):
    pool: Pool | None
    """Learnt without the examples on which it was certified. None where that is the fit's own."""
    threshold: float | None
    """The confidence that an answer needs, or None where none could be certified."""


class Fitted(Stored):
    form: Form
    pool: Pool
    skip_above: float = 1.0
    """The model is skipped where the other signals are surer than this."""
    promise: Promise | None = None
    candidate_floor: float | None = None
    """None before any examples."""
    precision: str | None = None
    """That of the engine which was read for the fit, where that is known."""
    budget: Budget = Budget()
    report: FitReport | None = None
    familiar: Familiar | None = None
    probes: dict[str, Array] = Field(default_factory=dict)
    """Some texts' embeddings, by which the same embeddings are known again."""
    examples: Examples | None = Examples()
    """None where it was saved without texts."""

    @property
    def answering(self) -> Pool:
        """The pool whose answers count."""
        return (self.promise.pool if self.promise else None) or self.pool

    @property
    def has_learnt(self) -> bool:
        """Whether it was fitted on labelled examples."""
        return bool(self.pool.heads)

    @property
    def uses_model(self) -> bool:
        """Whether any input may need a signal of the model."""
        pools = (self.pool, self.answering)
        return any(not one.can_skip or bool(one.full and self.skip_above) for one in pools)

    @property
    def may_ask(self) -> bool:
        """Whether the model is asked where a conversation's subject begins, and what is refused."""
        is_barred = not self.skip_above or (self.has_learnt and not self.budget.max_reads)
        return not self.form.literal and (self.uses_model or not is_barred)

    def skipping(self, above: float) -> "Fitted":
        if self.promise and above != self.skip_above:
            raise InputError(
                f"The error promise holds for skip_model_above={self.skip_above:.3g}. "
                "For another value, fit again with it."
            )
        if not above and self.has_learnt and not self.pool.can_skip:
            raise InputError(
                "This classifier cannot answer without the model. Fit it again with embeddings, "
                "or with skip_model_above=0."
            )
        return self.but(skip_above=above)

    def without_texts(self) -> "Fitted":
        unnamed: dict[str, list[str]] = {"mislabelled": [], "worth_labelling": []}
        return self.but(
            examples=None, report=self.report and self.report.model_copy(update=unnamed)
        )

    def check_precision(self, engine: Engine) -> None:
        """Floating-point types differ too little to matter. Quantized weights can."""
        used = {self.precision, engine.precision}
        if None not in used and len(used) > 1 and not used <= _UNQUANTIZED:
            mend = "call update([], []), which reads its examples again"
            warnings.warn(
                f"This classifier was fitted in {self.precision}, but the model runs in "
                f"{engine.precision}. For its confidence and any error promise to hold, "
                f"{mend if self.examples else 'fit it again'}.",
                stacklevel=2,
            )
