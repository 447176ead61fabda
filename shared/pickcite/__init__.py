"""Typed decisions and cited answers from an open-weights model."""

from pickcite.engines import Engine, Sampling, load
from pickcite.errors import (
    ContextOverflowError,
    EngineClosedError,
    EngineError,
    InputError,
    PickciteError,
    UnsupportedError,
)
from pickcite.prompts import TokenizedPrompt

__all__ = [
    "ContextOverflowError",
    "Engine",
    "EngineClosedError",
    "EngineError",
    "InputError",
    "PickciteError",
    "Sampling",
    "TokenizedPrompt",
    "UnsupportedError",
    "load",
]
