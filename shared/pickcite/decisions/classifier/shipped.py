"""The numbers that a classifier has before any examples. `benchmarks.fits.classifier` fits them."""

from functools import cache
from importlib.resources import files

from pydantic import BaseModel


class ClassifierFits(BaseModel):
    sharpness: float
    """The log-odds that a label gains for each unit of nearness."""
    pooled: dict[str, float]
    """The weights of the similarity and of the model's read, where there are both."""
    names_weight: float
    """That of the model's read where there are no embeddings, from which a fit starts."""
    similarity_weight: float
    """That of the similarity beside a regression on examples, from which a fit starts."""
    unrelated: float
    """How near an input that fits no label usually is to the nearest."""
    pull: float
    """The unlabelled inputs near a label count as at most so many of its own text."""
    rounds: int
    """How often a label is drawn towards them."""
    gates: dict[str, dict[str, float]]
    """The gate's weights, by whether there are examples and by what it is told."""
    least_none: float
    """The model's log-odds for "none of these" say nothing below these."""
    settled: float
    """Past these log-odds of the gate, the model's yes or no would hardly ever change its side."""
    requests: dict[str, dict[str, float]]
    """The weights that tell a new request from a reply, by what there is to go by."""
    clearly_near: dict[str, float]
    """An exchange that names no subject is seldom nearer than this to a label, by signal."""
    drift_level: float
    """The p-value below which a batch raises an alarm."""


@cache
def shipped() -> ClassifierFits:
    saved = files(__package__).joinpath("shipped.json").read_bytes()
    return ClassifierFits.model_validate_json(saved)
