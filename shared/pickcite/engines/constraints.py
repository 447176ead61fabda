"""A request's constraint as a grammar in the backend's dialect."""

from typing import Any

from pickcite.engines.grammars import rules_for
from pickcite.engines.schemas import json_grammar


def to_grammar(constraint: str | dict[str, Any], backend: str | None) -> str:
    rules_for(backend)  # It refuses a backend that takes none.
    return constraint if isinstance(constraint, str) else json_grammar(constraint, backend)
