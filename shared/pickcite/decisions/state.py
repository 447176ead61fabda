"""The one way that a state (text, JSON or a chat history) is written for the model."""

import json
from collections.abc import Mapping
from typing import Any

from pickcite.errors import InputError, PickciteError, UnsupportedError
from pickcite.prompts.limits import check_input


def state_text(state: object) -> str:
    """Text stays as it is, OpenAI-format messages become a transcript, and the rest is JSON."""
    check_input(state, "The state")
    if isinstance(state, str):
        return state
    messages: Any = state if isinstance(state, list | tuple) else [state]
    if messages and all(map(_is_message, messages)):
        # One user message is the same input as its text, which is what a classifier is fitted on.
        if len(messages) == 1 and messages[0]["role"] == "user":
            return _content(messages[0])
        return "\n".join(map(_turn, messages))
    return _json(state)


def text_or_error(state: object) -> str | PickciteError:
    """For a batch, in which a state that is bad, or already an error, fails alone."""
    try:
        return state if isinstance(state, PickciteError) else state_text(state)
    except PickciteError as error:
        return error


def _json(value: object) -> str:
    try:
        return json.dumps(value, ensure_ascii=False)
    except TypeError as error:
        raise InputError(f"A state must be text, messages or JSON data: {error}.") from None


def _is_message(value: object) -> bool:
    """Anything with other keys is the caller's own data, of which nothing may be left out."""
    return (
        isinstance(value, Mapping)
        and value.get("role") in ("system", "developer", "user", "assistant", "tool")
        and isinstance(value.get("content"), str | list | None)
        and value.keys() <= {"role", "content", "name", "tool_calls", "tool_call_id"}
    )


def _turn(message: Mapping[str, Any]) -> str:
    speaker = f"{message['role']} ({message['name']})" if message.get("name") else message["role"]
    parts = [_content(message), *map(_call, message.get("tool_calls") or ())]
    # Indented, so that a line of someone's text cannot pass for another speaker's turn.
    return f"{speaker}: " + "\n".join(filter(None, parts)).replace("\n", "\n  ")


def _call(call: object) -> str:
    match call:
        case {"function": {"name": name, "arguments": arguments}}:
            return f"calls {name}({arguments if isinstance(arguments, str) else _json(arguments)})"
    return f"calls {_json(call)}"


def _content(message: Mapping[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(map(_part, content))


def _part(part: object) -> str:
    match part:
        case str(text) | {"type": "text", "text": str(text)}:
            return text
        case {"type": "image" | "image_url" | "audio" | "input_audio" | "video" | "file" as kind}:
            raise UnsupportedError(f"A state must be text; got a {kind!r} content part.")
    return _json(part)
