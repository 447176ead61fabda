"""Version 2 of `pickcite.classifier`. A text is stored once, and named by its place in `texts`."""

from typing import Literal

from pickcite.decisions.fitting.report import FitReport
from pickcite.decisions.formats.documents import Matrix, SavedTokenHead, Settings, Strict

FORMAT = "pickcite.classifier"
VERSION = 2

SETTINGS = ("instructions", "strategy", "threshold", "none_of_these", "skip_model_above")
GATE = ("space", "floor", "boundary", "usual_none", "asks")


class Shelf(Strict):
    texts: list[int]
    rows: Matrix


class SavedGate(Strict):
    space: Literal["vectors", "tokens"] | None
    texts: list[int]
    owners: list[int]
    points: Matrix | None
    """Only tokens' points: vectors are among those kept, or are n-grams."""
    floor: float
    boundary: float
    usual_none: float
    asks: bool


class SavedPool(Strict):
    size: int
    heads: dict[str, Matrix]
    tokens: SavedTokenHead | None = None
    quick: dict[str, float]
    full: dict[str, float]
    gate: SavedGate | None = None


class SavedPromise(Strict):
    pool: SavedPool | None
    """None where it is the fit's own."""
    threshold: float | None


class SavedFit(Strict):
    texts: list[str]
    examples: list[int]
    truth: list[int]
    unlabelled: list[int]
    vectors: Shelf | None
    reads: dict[str, Shelf]
    with_no_match: bool
    strategy: str
    skip_above: float
    pool: SavedPool
    promise: SavedPromise | None
    candidate_floor: float | None
    max_error: float | None
    confidence_level: float
    max_reads: int
    report: FitReport
    precision: str | None = None


class Saved(Settings):
    strategy: str | None
    none_of_these: bool
    skip_model_above: float | None = None
    fit: SavedFit | None
