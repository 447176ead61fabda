"""A history in a shape that the chat template takes whole.

Templates drop or reject a second system message, two turns of one role, or a user who speaks after
a tool. Which shapes one takes is found by rendering the history with a mark for each text.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from pickcite.errors import InputError
from pickcite.prompts.messages import Message, image_url, parts_of, text_of

Mend: TypeAlias = Callable[[Sequence[Message]], list[Message]]

_RULES = ("system", "developer")
# Some templates reject an empty turn.
_FILLER = "..."


def outline(messages: Sequence[Message]) -> list[Message]:
    """The history with a mark in place of each text, which decides nothing about its shape."""
    return [
        {**message, "content": _mark(at) if any(parts_of(message)) else ""}
        for at, message in enumerate(messages)
    ]


def mend_for(marked: Sequence[Message], render: Callable[[list[Message]], str]) -> Mend:
    """The least change with which every text of an `outline` is shown."""
    # How tools' calls and results are shown is a matter of their own.
    texts = {
        message["content"]: message["role"]
        for message in marked
        if message["role"] != "tool" and not message.get("tool_calls")
    }
    lost = None
    for mend in (list, _rules_first, _alternating, _without_rules):
        try:
            shown = render(mend(marked))
        except InputError:
            continue
        if not (lost := next((role for text, role in texts.items() if text not in shown), None)):
            return mend
    if lost:
        raise InputError(
            f"This model's chat template would leave out one of the {lost}'s messages."
        )
    return list  # So that the template's own error is about the history as it was given.


def _mark(at: int) -> str:
    return f"probe{at}text"


def _rules_first(messages: Sequence[Message]) -> list[Message]:
    rules = [message for message in messages if message["role"] in _RULES]
    rest = [message for message in messages if message["role"] not in _RULES]
    return [_joined("system", rules), *rest] if rules else rest


def _alternating(messages: Sequence[Message]) -> list[Message]:
    found: list[Message] = []
    for message in _rules_first(messages):
        role, last = message["role"], found[-1] if found else {"role": "system"}
        if role == last["role"] and role in ("user", "assistant") and not last.get("tool_calls"):
            message = {**message, **_joined(role, [found.pop(), message])}
        elif (last["role"], role) == ("tool", "user"):
            found.append({"role": "assistant", "content": _FILLER})
        elif (last["role"], role) == ("system", "assistant"):
            found.append({"role": "user", "content": _FILLER})
        found.append(message)
    return found


def _without_rules(messages: Sequence[Message]) -> list[Message]:
    first, *rest = _rules_first(messages)
    return _alternating([{**first, "role": "user"} if first["role"] == "system" else first, *rest])


def _joined(role: str, messages: Sequence[Message]) -> Message:
    parts = [part for message in messages for part in parts_of(message)]
    text = "\n\n".join(filter(None, (text_of(part) for part in parts if not image_url(part))))
    images = list(filter(image_url, parts))
    return {"role": role, "content": [*images, {"type": "text", "text": text}] if images else text}
