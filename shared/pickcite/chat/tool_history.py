"""Tool calls in a history, for chat templates that would drop or refuse them."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

from pickcite.engines import Engine
from pickcite.errors import InputError
from pickcite.prompts import Message

_CALL = {"id": "a1b2c3d4e", "type": "function", "function": {"name": "probe_a", "arguments": "{}"}}
_PROBE: list[Message] = [
    {"role": "user", "content": "x"},
    {"role": "assistant", "content": "", "tool_calls": [_CALL]},
    {"role": "tool", "content": "probe_b", "tool_call_id": _CALL["id"]},
]

_keeps_tools: WeakKeyDictionary[Engine, bool] = WeakKeyDictionary()


def for_template(engine: Engine, messages: Sequence[Message]) -> list[Message]:
    """The messages as they are if the template keeps tool calls, or else with those as text."""
    if not any(m["role"] == "tool" or m.get("tool_calls") for m in messages):
        return list(messages)
    if engine not in _keeps_tools:
        _keeps_tools[engine] = _probe(engine)
    return list(messages) if _keeps_tools[engine] else as_text(messages)


def _probe(engine: Engine) -> bool:
    try:
        text = engine.renderer.vocabulary.decode(engine.render(_PROBE).token_ids)
    except InputError:
        return False
    return "probe_a" in text and "probe_b" in text


def as_text(messages: Sequence[Message]) -> list[Message]:
    plain: list[Message] = []
    for message in messages:
        role, lines = message["role"], [message["content"]]
        for call in message.get("tool_calls", ()):
            lines.append(f"Calling {call['function']['name']} with {call['function']['arguments']}")
        if role == "tool":
            role, lines = "user", [f"Result of {message.get('name', 'the tool')}:", *lines]
        # Some templates insist that the roles alternate.
        if plain and plain[-1]["role"] == role:
            lines.insert(0, plain.pop()["content"] + "\n")
        plain.append({"role": role, "content": "\n".join(filter(None, lines))})
    return plain
