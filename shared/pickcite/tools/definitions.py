"""Tools, and which of them a request allows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from pickcite.errors import InputError
from pickcite.prompts.limits import check_input


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]

    @classmethod
    def from_openai(cls, tool: Mapping[str, Any]) -> Self:
        check_input(tool, "A tool's definition")
        match tool:
            case {"function": {"name": str(name)} as function} if name.strip():
                parameters = function.get("parameters") or {"type": "object", "properties": {}}
                if not isinstance(parameters, dict):
                    raise InputError(f"The parameters of {name!r} must be a JSON schema.")
                return cls(name, function.get("description") or "", parameters)
        raise InputError(f"A tool needs a function with a name; got {tool!r:.200}.")

    def to_openai(self) -> dict[str, Any]:
        return {"type": "function", "function": vars(self).copy()}

    @property
    def schema(self) -> dict[str, Any]:
        """Of its arguments. An empty list of parameters means none, and not any."""
        closed = {"additionalProperties": False} if self.parameters.get("properties") == {} else {}
        return {"type": "object"} | closed | self.parameters

    def outline(self) -> Self:
        """With only the names and types of its arguments, which is enough to choose it by."""
        types = {
            name: {"type": part["type"]} if isinstance(part, dict) and "type" in part else {}
            for name, part in self.parameters.get("properties", {}).items()
        }
        return replace(self, parameters={"type": "object", "properties": types})

    @property
    def summary(self) -> str | None:
        """Its description and its arguments' names, on one line."""
        arguments = ", ".join(self.parameters.get("properties", ()))
        return " ".join(f"{self.description} {f'({arguments})' * bool(arguments)}".split()) or None


def tool_choice_of(choice: object) -> str:
    match choice:
        case None | False:
            return "auto"
        case True | "any" | {"type": "any"}:
            return "required"
        case str(name) | {"function": {"name": str(name)}} | {"name": str(name)}:
            return name
        case {"type": "auto" | "none" as kind}:
            return str(kind)
    raise InputError(f"tool_choice must be auto, any, required, none or a name; got {choice!r}.")


def check_names(tools: Sequence[Tool]) -> None:
    for name, count in Counter(tool.name for tool in tools).most_common(1):
        if count > 1:
            raise InputError(f"Two tools are named {name!r}. Each needs a name of its own.")


def allowed(tools: Sequence[Tool], tool_choice: str) -> list[Tool]:
    """The tools that may be called under `auto`, `required`, `none` or a tool's name."""
    check_names(tools)
    names = [tool.name for tool in tools]
    if tool_choice in ("auto", "none") or (tool_choice == "required" and tools):
        return [] if tool_choice == "none" else list(tools)
    if tool_choice not in names:
        raise InputError(f"tool_choice is {tool_choice!r}, but the bound tools are {names}.")
    return [tools[names.index(tool_choice)]]
