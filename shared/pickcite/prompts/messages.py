"""What a chat in the OpenAI format may hold: text, tool calls and images."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from pickcite.errors import InputError, UnsupportedError
from pickcite.prompts.limits import check_input

Message: TypeAlias = Mapping[str, Any]
Tools: TypeAlias = Sequence[Mapping[str, Any]] | None
TemplateArguments: TypeAlias = Mapping[str, Any] | None

FIXED_DAY = "pickcite_day"
"""A template argument: the ISO date that it prints in place of today's."""

ROLES = ("system", "developer", "user", "assistant", "tool")


def check_chat(messages: Sequence[Message], tools: Tools, arguments: TemplateArguments) -> None:
    if not isinstance(messages, list | tuple) or not messages:
        raise InputError("messages must be a list of at least one message.")
    check_input([messages, tools, arguments], "The prompt")
    for message in messages:
        if not isinstance(message, Mapping) or message.get("role") not in ROLES:
            raise InputError(
                f"A message must be a dict whose role is one of {', '.join(ROLES)}; "
                f"got {message!r:.200}."
            )
        for part in parts_of(message):
            if not image_url(part):
                text_of(part)


def parts_of(message: Message) -> list[Any]:
    content = message.get("content")
    if not isinstance(content, str | list | None):
        raise InputError(f"A message's content must be text or a list; got {content!r:.200}.")
    return [content] if isinstance(content, str) else content or []


def text_of(part: object) -> str:
    match part:
        case str(text) | {"type": "text", "text": str(text)}:
            return text
        case {"type": "image" | "image_url"}:
            raise InputError("An image needs its data: a data: URL, or base64 and a mime_type.")
        case {"type": str(kind)} if kind != "text":
            raise UnsupportedError(f"Only text and images are rendered; got a {kind!r} part.")
    raise InputError(f"A content part must be text or a text block; got {part!r:.200}.")


def image_url(part: object) -> str | None:
    """The URL of an image in OpenAI's or LangChain's form. None for anything else."""
    match part:
        case {"type": "image_url", "image_url": {"url": str(url)} | str(url)}:
            return url
        case {"type": "image", "url": str(url)}:
            return url
        case {"type": "image", "mime_type": str(kind), "base64": str(data)}:
            return f"data:{kind};base64,{data}"
        case {"type": "image", "mime_type": str(kind), "source_type": "base64", "data": str(data)}:
            return f"data:{kind};base64,{data}"
    return None


def image_part(url: str) -> dict[str, Any]:
    return {"type": "image_url", "image_url": {"url": url}}


def with_plain_images(message: Message) -> Message:
    """The message with each image in the one form that vLLM takes."""
    if not isinstance(message.get("content"), list):
        return message
    parts = [image_part(url) if (url := image_url(part)) else part for part in message["content"]]
    return {**message, "content": parts}


def with_request(messages: Sequence[Message], request: str) -> list[Message]:
    """Add a request at the very end, which leaves all before it as a cached prefix."""
    *earlier, last = messages
    if last["role"] not in ("user", "tool"):
        return [*messages, {"role": "user", "content": request}]
    return [*earlier, {**last, "content": f"{last['content']}\n\n{request}"}]
