"""A request's constraint as a grammar in the backend's dialect."""

from typing import Any

from pickcite.engines.schemas import json_grammar
from pickcite.errors import UnsupportedError


def to_grammar(constraint: str | dict[str, Any], backend: str) -> str:
    if backend == "outlines":
        raise UnsupportedError(
            "vLLM's outlines backend takes no grammars. Use xgrammar (the default) or guidance."
        )
    return constraint if isinstance(constraint, str) else json_grammar(constraint, backend)
