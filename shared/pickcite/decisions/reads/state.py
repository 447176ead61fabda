"""The one way that a state (text, JSON or a chat history) is written for the model."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic_core import to_jsonable_python

from pickcite.errors import InputError, UnsupportedError
from pickcite.prompts import Message
from pickcite.prompts.limits import check_input
from pickcite.prompts.messages import ROLES, image_url


def state_text(state: object) -> str:
    """For what learns from states or compares them, which an image cannot be a part of."""
    text, images = text_and_images(state)
    if images:
        raise UnsupportedError("Only text can be taken here; got an image.")
    return text


def text_and_images(state: object) -> tuple[str, list[str]]:
    """The state with "[image 1]" in each image's place, and the images' URLs."""
    check_input(state, "The state")
    images: list[str] = []

    def without_images(value: object) -> object:
        if url := image_url(value):
            images.append(url)
            return f"[image {len(images)}]"
        if isinstance(value, Mapping):
            return {key: without_images(item) for key, item in value.items()}
        return list(map(without_images, value)) if isinstance(value, list | tuple) else value

    return _written(without_images(state)), images


def _written(state: object) -> str:
    """Text stays as it is, OpenAI-format messages become a transcript, and the rest is JSON."""
    if isinstance(state, str):
        return state
    if messages := messages_in(state):
        # One user message is the same input as its text, which is what a classifier is fitted on.
        if len(messages) == 1 and messages[0]["role"] == "user":
            return _content(messages[0])
        return "\n".join(map(_turn, messages))
    return _json(state)


def messages_in(state: object) -> list[Message]:
    """Those of a state that is a chat, and otherwise none."""
    messages: Any = state if isinstance(state, list | tuple) else [state]
    return list(messages) if all(map(_is_message, messages)) else []


def message_text(message: Message) -> str:
    """What it says, without who says it."""
    return text_and_images({"role": "user", "content": message.get("content")})[0]


def _json(value: object) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, default=to_jsonable_python)
    except (TypeError, ValueError) as error:
        raise InputError(f"A state must be text, messages or JSON data: {error}.") from None


def _is_message(value: object) -> bool:
    """Anything with other keys is the caller's own data, of which nothing may be left out."""
    return (
        isinstance(value, Mapping)
        and value.get("role") in ROLES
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
            raise UnsupportedError(f"A state takes text and images' data; got a {kind!r} part.")
    return _json(part)
