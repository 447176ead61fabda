"""Tool calls as other providers leave them in a history."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pickcite.chat.conversation import Call
from pickcite.errors import InputError


def read_call(given: Any) -> Call:
    """From a dict or a client's own object. Arguments that are not a JSON object read as none."""
    call = _fields(given)
    function = _fields(call.get("function") or call)
    if not isinstance(name := function.get("name"), str):
        raise InputError(f"A tool call in the history has no name: {given!r:.200}.")
    arguments: Any = next(
        (function[key] for key in ("args", "arguments", "input") if key in function), {}
    )
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
    # The result of a call with no id names the tool instead.
    id_ = call.get("call_id") or call.get("id") or name
    return Call(id_, name, arguments if isinstance(arguments, Mapping) else {})


def _fields(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
