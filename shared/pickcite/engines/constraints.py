"""JSON schemas as grammars that leave no room to loop on whitespace."""

import json
from typing import Any

from pickcite.errors import InputError, UnsupportedError
from pickcite.prompts.limits import check_input


def to_grammar(constraint: str | dict[str, Any], backend: str) -> str:
    if backend == "outlines":
        raise UnsupportedError(
            "vLLM's outlines backend takes no grammars. Use xgrammar (the default) or guidance."
        )
    if isinstance(constraint, str):
        return constraint
    check_input(constraint, "The JSON schema")
    if backend == "guidance":
        layout = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
        return f"start: %json {json.dumps(constraint | {'x-guidance': layout})}"
    import xgrammar

    try:
        text = json.dumps(constraint, ensure_ascii=False)
        return str(xgrammar.Grammar.from_json_schema(text, any_whitespace=False))
    except (RuntimeError, TypeError) as error:
        raise InputError(f"xgrammar cannot enforce this JSON schema: {error}") from error
