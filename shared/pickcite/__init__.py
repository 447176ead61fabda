"""Typed decisions and cited answers from an open-weights model."""

from typing import TYPE_CHECKING, Any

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

if TYPE_CHECKING:
    from pickcite.chat.direct import check_answer, citation_grammar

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
    "check_answer",
    "citation_grammar",
    "connect",
    "load",
]


def __getattr__(name: str) -> Any:
    """The rest is imported on use, to keep `import pickcite` quick."""
    if name not in __all__:
        raise AttributeError(f"module 'pickcite' has no attribute {name!r}")
    from pickcite.chat import direct

    return getattr(direct, name)
