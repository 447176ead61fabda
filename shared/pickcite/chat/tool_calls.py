"""Tool calls without a parser: a read picks the tool, and its schema forces the arguments."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from pickcite.decisions import Option, Reader
from pickcite.decisions.checks import yes_or_no
from pickcite.decisions.state import state_text
from pickcite.decisions.tools import NONE_ABOVE, confirm, describe_tool, rank, recent
from pickcite.engines import Usage
from pickcite.errors import InputError
from pickcite.prompts import Message

_ANOTHER_CALL = yes_or_no("Must the assistant call another tool before it can answer?")


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]

    @classmethod
    def from_openai(cls, tool: Mapping[str, Any]) -> Self:
        match tool:
            case {"function": {"name": str(name)} as function}:
                parameters = function.get("parameters") or {"type": "object", "properties": {}}
                return cls(name, function.get("description") or "", parameters)
        raise InputError(f"A tool needs a function with a name; got {tool!r:.200}.")

    @property
    def request(self) -> str:
        schema = json.dumps(self.parameters, ensure_ascii=False)
        return (
            f"Call the tool {self.name}. {self.description}\nIts parameters: {schema}\n"
            "Reply with only the arguments for this request, as a JSON object."
        )


def tool_choice_of(choice: object) -> str:
    match choice:
        case None | False:
            return "auto"
        case True | "any":
            return "required"
        case str(name) | {"function": {"name": str(name)}} | {"name": str(name)}:
            return name
    raise InputError(f"tool_choice must be auto, any, required, none or a name; got {choice!r}.")


def allowed(tools: Sequence[Tool], tool_choice: str) -> list[Tool]:
    """The tools that may be called under `auto`, `required`, `none` or a tool's name."""
    names = [tool.name for tool in tools]
    if len(set(names)) < len(names):
        raise InputError(f"Two tools are named {max(names, key=names.count)!r}.")
    if tool_choice in ("auto", "none") or (tool_choice == "required" and tools):
        return [] if tool_choice == "none" else list(tools)
    if tool_choice not in names:
        raise InputError(f"tool_choice is {tool_choice!r}, but the bound tools are {names}.")
    return [tools[names.index(tool_choice)]]


async def choose(
    reader: Reader, messages: Sequence[Message], tools: Sequence[Tool], *, may_reply: bool
) -> tuple[Tool | None, Usage]:
    """The tool to call next, or None to answer."""
    described = {tool.name: describe_tool(tool.description, tool.parameters) for tool in tools}
    rules = [message for message in messages if message["role"] in ("system", "developer")]
    text, usage = state_text([*rules, *recent(messages)]), Usage()
    mid_task = messages[-1]["role"] == "tool"
    if may_reply and mid_task:
        options = (str(Option(*item)) for item in described.items())
        listing = "\n- ".join(["The assistant's tools:", *options])
        another, usage = await _ANOTHER_CALL.read(reader, f"{listing}\n\n{text}\n\n")
        if another <= 0.5:
            return None, usage
    if len(tools) == 1 and (mid_task or not may_reply):
        return tools[0], usage
    ranking = await rank(reader, text, described)
    if may_reply and not mid_task:
        ranking = await confirm(reader, text, described, ranking, NONE_ABOVE)
    name = next(iter(ranking.probabilities), None)
    return next((tool for tool in tools if tool.name == name), None), usage + ranking.usage


def schema_error(text: str, schema: Mapping[str, Any]) -> str | None:
    """Why `text` is not JSON that fits. Grammars cannot hold keywords such as `uniqueItems`."""
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    try:
        value = json.loads(text)
    except ValueError:
        return "The JSON was cut off before its end. Raise max_tokens."
    # With an empty registry, a schema's remote references are never fetched.
    validator = validators.validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    return next((error.message for error in validator.iter_errors(value)), None)
