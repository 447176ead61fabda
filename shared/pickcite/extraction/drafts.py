"""The JSON that the model first writes for a part: what it is asked, and what it may write."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from pickcite.engines.schemas.grammar import COPIED
from pickcite.extraction.schema import KEY, VALUE, Path, Shape

_FORMS = {
    "date": "date, as YYYY-MM-DD",
    "time": "time, as HH:MM:SS",
    "date-time": "date and time, as YYYY-MM-DDTHH:MM:SS",
    "duration": "duration, as in ISO 8601",
}
_REST = "..."


class Digits(str):
    """A JSON number as it was written, so that no digit is lost."""


@dataclass(frozen=True)
class Slot:
    """A leaf of a draft."""

    shape: Shape
    path: Path
    value: Any
    opening: str
    """The draft up to this value."""

    @property
    def item(self) -> Path:
        """The path of the innermost item of a list that it is in. Empty if it is in none."""
        positions = [at for at, step in enumerate(self.path, 1) if isinstance(step, int)]
        return self.path[: max(positions, default=0)]

    def written(self, value: Any) -> str:
        """How the opening would go on with a value."""
        return " " * (not self.opening.endswith("[")) + dumped(value)


def listing(root: Shape, instructions: str) -> str:
    """What every document's prompt begins with."""
    shown = [shape for shape in root.walk() if shape is not root]
    items = {shape.item for shape in shown if shape.item}
    lines = [_line(shape) for shape in shown if shape not in items]
    return "\n\n".join(
        filter(None, [root.description, instructions, "\n".join(["Fields:", *lines])])
    )


def _line(shape: Shape) -> str:
    form = _form(shape)
    return f"- {shape.name}{f' ({form})' * bool(form)}: {shape.description}".removesuffix(": ")


def _form(shape: Shape) -> str:
    if shape.item:
        return "; each: ".join(filter(None, ["list", _form(shape.item)]))
    match shape.kind:
        case "choice":
            return f"{', '.join(map(dumped, shape.options))} or null"
        case "time":
            return _FORMS[shape.format]
        case "free":
            return "in your own words"
    return "number" * (shape.kind == "number")


def portions(root: Shape) -> list[Shape]:
    """What is written in one reply.

    Each list has its own, as one may have to be stopped. So have the free texts, which the request
    for the others would make copies.
    """
    listed = {k: v for k, v in root.keys.items() if any(shape.item for shape in v.walk())}
    free = {k: v for k, v in root.keys.items() if k not in listed and is_free(v)}
    rest = {key: shape for key, shape in root.keys.items() if key not in listed and key not in free}
    groups = [rest, free, *({key: shape} for key, shape in listed.items())]
    return [replace(root, keys=keys) for keys in groups if keys]


def is_free(shape: Shape) -> bool:
    return all(one.kind == "free" for one in shape.walk() if one.is_leaf)


def json_schema(shape: Shape, is_item: bool = False) -> dict[str, Any]:
    """Any field may be null, and no bound applies: a grammar would bend a value to fit it."""
    if shape.kind == "object":
        keys = {key: json_schema(below) for key, below in shape.keys.items()}
        return {"type": "object", "properties": keys, "required": [*keys]}
    if shape.item:
        return {"type": "array", "items": json_schema(shape.item, is_item=True)}
    forms: dict[str, list[dict[str, Any]]] = {
        "choice": [{"enum": shape.options}],
        "number": [{"type": "number"}],
        "time": [{"type": "string", "format": shape.format}],
        "free": [{"type": "string"}],
        # A model that would write a price as a number takes null before it takes a string.
        "text": [{"type": "string", "format": COPIED}, {"type": "number"}],
    }
    return {"anyOf": forms[shape.kind] + [{"type": "null"}] * (not is_item)}


def open_ended(schema: dict[str, Any]) -> dict[str, Any]:
    """A model that means to go on to another portion ends its last value with a comma.

    Where the grammar has none, it goes on with the value instead: more words, or more items.
    """
    keys = schema["properties"] | {_REST: {"type": "null"}}
    return {"anyOf": [schema, schema | {"properties": keys, "required": [*keys]}]}


def loaded(text: str) -> Any:
    return json.loads(text, parse_int=Digits, parse_float=Digits, strict=False)


def dumped(value: Any) -> str:
    return str(value) if isinstance(value, Digits) else json.dumps(value, ensure_ascii=False)


def as_draft(shape: Shape, value: Any) -> Any:
    """JSON that fits the user's schema, with every key and with its mappings as lists."""
    if shape.kind == "object":
        return {key: as_draft(one, (value or {}).get(key)) for key, one in shape.keys.items()}
    if shape.item:
        pairs = value.items() if isinstance(value, Mapping) else ()
        items = [{KEY: key, VALUE: one} for key, one in pairs] or value or ()
        return [as_draft(shape.item, one) for one in items]
    return Digits(value) if shape.kind == "number" and value is not None else value


def slots(shape: Shape, draft: Any) -> Iterator[Slot]:
    written = ""
    for piece in _pieces(shape, draft, ()):
        if isinstance(piece, Slot):
            yield replace(piece, opening=written.rstrip())
        written += dumped(piece.value) if isinstance(piece, Slot) else piece


def _pieces(shape: Shape, value: Any, path: Path) -> Iterator[str | Slot]:
    """The draft as its grammar spells it."""
    if shape.kind == "object":
        yield "{"
        for at, (key, below) in enumerate(shape.keys.items()):
            yield f"{', ' * bool(at)}{dumped(key)}: "
            yield from _pieces(below, value[key], (*path, key))
        yield "}"
    elif shape.item:
        yield "["
        for at, item in enumerate(value):
            yield ", " * bool(at)
            yield from _pieces(shape.item, item, (*path, at))
        yield "]"
    else:
        yield Slot(shape, path, value, "")
