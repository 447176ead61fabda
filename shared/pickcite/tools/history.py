"""Earlier calls and their results, in a form that the chat template keeps."""

import json
from collections.abc import Sequence
from itertools import takewhile

from pickcite.engines import Engine
from pickcite.prompts import Message
from pickcite.prompts.vocabulary import Markup, Vocabulary
from pickcite.tools.formats import CallFormat, ToolTemplate, call_id, template_of


def for_template(
    engine: Engine, messages: Sequence[Message], own: CallFormat | None = None
) -> list[Message]:
    """`own` is how the model would have written the calls. It goes on best from those."""
    if not any(m["role"] == "tool" or m.get("tool_calls") for m in messages):
        return list(messages)
    template = template_of(engine)
    form = own or template.calls
    if form and can_spell_out(template) and (form != template.calls or not template.keeps_calls):
        vocabulary = engine.renderer.vocabulary
        if not template.marks_results:
            messages = [_marked(m, vocabulary) if m["role"] == "tool" else m for m in messages]
        return [_spelt_out(message, form, vocabulary) for message in messages]
    if template.keeps_calls:
        return _renumbered(messages if _takes_several(form) else _one_by_one(messages))
    return _as_text(messages)


def can_spell_out(template: ToolTemplate) -> bool:
    """Whether calls can stand in a message's text, one after another."""
    if not (form := template.calls) or not template.keeps_results:
        return False
    return bool(form.closing) and (form.ending.next_call or "").endswith(form.opening)


def _takes_several(calls: CallFormat | None) -> bool:
    return calls is None or calls.ending.next_call is not None


def _one_by_one(messages: Sequence[Message]) -> list[Message]:
    """Another model's parallel calls, as a turn for each call followed by its result."""
    found: list[Message] = []
    rest = list(messages)
    while rest:
        message = rest.pop(0)
        if not message.get("tool_calls"):
            found.append(message)
        for number, call in enumerate(message.get("tool_calls") or ()):
            text = "" if number else message["content"]
            found.append({"role": "assistant", "content": text, "tool_calls": [call]})
            results = [m["tool_call_id"] for m in takewhile(lambda m: m["role"] == "tool", rest)]
            if call["id"] in results:
                found.append(rest.pop(results.index(call["id"])))
    return found


def _renumbered(messages: Sequence[Message]) -> list[Message]:
    """Each provider has ids of its own."""
    numbers: dict[str, int] = {}

    def renamed(id_: str) -> str:
        return call_id(numbers.setdefault(id_, len(numbers)))

    found: list[Message] = []
    for message in messages:
        if calls := message.get("tool_calls"):
            message = {**message, "tool_calls": [c | {"id": renamed(c["id"])} for c in calls]}
        elif message["role"] == "tool":
            message = {**message, "tool_call_id": renamed(message["tool_call_id"])}
        found.append(message)
    return found


def _spelt_out(message: Message, form: CallFormat, vocabulary: Vocabulary) -> Message:
    """The calls as the model would have written them."""
    if not message.get("tool_calls"):
        return message
    text = vocabulary.hide(message["content"] + "\n") if message["content"] else ""
    link: str | None = form.opening
    for call in message["tool_calls"]:
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        written = form.spelling.escaped(
            json.dumps(arguments, ensure_ascii=False, indent=form.spelling.indent)
        )
        text += f"{link}{vocabulary.hide(name)}{form.to_arguments}{vocabulary.hide(written)}"
        link = form.ending.next_call
    return {"role": message["role"], "content": Markup(text + form.closing)}


def _marked(result: Message, vocabulary: Vocabulary) -> Message:
    """Unmarked, it is taken for the user's words, and answered with "You're welcome"."""
    text = f"<tool_response>\n{vocabulary.hide(result['content'])}\n</tool_response>"
    return {**result, "content": Markup(text)}


def _as_text(messages: Sequence[Message]) -> list[Message]:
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
