"""Typed decisions and cited answers from an open-weights model."""

from pickcite.engines import Engine, Sampling, connect, load
from pickcite.errors import (
    ContextOverflowError,
    EngineClosedError,
    EngineError,
    InputError,
    PickciteError,
    UnsupportedError,
)
from pickcite.prompts import TokenizedPrompt
from pickcite.tokens import TokenProducer

__all__ = [
    "ContextOverflowError",
    "Engine",
    "EngineClosedError",
    "EngineError",
    "InputError",
    "PickciteError",
    "Sampling",
    "TokenProducer",
    "TokenizedPrompt",
    "UnsupportedError",
    "connect",
    "load",
]
