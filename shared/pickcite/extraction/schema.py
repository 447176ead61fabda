"""A user's schema as a tree of shapes, each of which says how its value is found."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from types import UnionType
from typing import Annotated, Any, Literal, TypeAlias, Union, get_args, get_origin, get_type_hints

from pydantic import Field, PydanticUserError, TypeAdapter, ValidationError
from typing_extensions import TypedDict, is_typeddict

from pickcite.engines.schemas import check_schema, model_schema, schema_error
from pickcite.engines.schemas.references import SchemaReferences, both
from pickcite.errors import InputError

FreeText: TypeAlias = Annotated[str, Field(json_schema_extra={"format": "free-text"})]
"""A field that the model writes in its own words, such as a summary. It is checked as a claim."""

Kind: TypeAlias = Literal["object", "list", "mapping", "text", "free", "number", "time", "choice"]
Path: TypeAlias = tuple[str | int, ...]

MAX_FIELDS = 1000
KEY, VALUE = "name", "value"
"""A mapping is found as a list of objects with these two keys."""

_TYPES: dict[str, TypeAdapter[Any]] = {
    "decimal": TypeAdapter(Decimal),
    "date": TypeAdapter(date),
    "time": TypeAdapter(time),
    "date-time": TypeAdapter(datetime),
    "duration": TypeAdapter(timedelta),
}


@dataclass(frozen=True, eq=False)
class Shape:
    kind: Kind
    name: str
    """Its dotted path, without the positions in lists."""
    schema: Mapping[str, Any]
    is_nullable: bool = False
    is_required: bool = True
    keys: Mapping[str, "Shape"] = field(default_factory=dict)
    item: "Shape | None" = None

    @property
    def description(self) -> str:
        return " ".join(str(self.schema.get("description", "")).split())

    @property
    def format(self) -> str:
        return str(self.schema.get("format", ""))

    @property
    def options(self) -> list[Any]:
        return list(self.schema.get("enum", (True, False)))

    @property
    def is_leaf(self) -> bool:
        return self.kind != "object" and self.item is None

    def walk(self) -> Iterator["Shape"]:
        yield self
        for below in [self.item] if self.item else self.keys.values():
            yield from below.walk()

    def typed(self, value: Any) -> Any:
        """A leaf's JSON as the `Decimal` or the date that it stands for."""
        adapter = _TYPES.get(self.format) if self.kind in ("number", "time") else None
        return adapter.validate_python(value) if adapter and value is not None else value


class Schema:
    """A Pydantic class, a dataclass, a TypedDict or a JSON schema."""

    def __init__(self, given: Any) -> None:
        self._adapter: TypeAdapter[Any] | None = None
        try:
            if isinstance(given, Mapping):
                self.json = dict(given)
            elif isinstance(given, type):
                known = _for_pydantic(given)
                self._adapter, self.json = TypeAdapter(known), model_schema(known)
            else:
                raise InputError(
                    "The schema must be a Pydantic class, a TypedDict or a JSON schema; got "
                    f"{given!r:.100}."
                )
            check_schema(self.json)
            self.root = _Shapes(self.json).of(self.json, "")
        except RecursionError:
            raise InputError("The schema holds itself, so its fields have no end.") from None
        except (PydanticUserError, NameError) as error:
            raise InputError(f"{given.__name__} has no JSON schema: {error}") from None
        if self.root.kind != "object":
            raise InputError(
                'The schema must be an object with named fields, under "properties". Put a list '
                "or a single value into one."
            )

    def validated(self, data: Mapping[str, Any]) -> tuple[Any, dict[str, str]]:
        """The value as the user's type. Or None, and the faults by their paths where known."""
        text = json.dumps(data)
        if self._adapter is None:
            error = schema_error(text, self.json)
            return (None, {"": error}) if error else (json.loads(text), {})
        try:
            return self._adapter.validate_json(text), {}
        except ValidationError as invalid:
            return None, {dotted(one["loc"]): one["msg"] for one in invalid.errors()}


def dotted(path: Path) -> str:
    return ".".join(map(str, path))


class _Shapes:
    def __init__(self, root: Mapping[str, Any]) -> None:
        self._references, self._count = SchemaReferences(root), 0

    def of(self, given: Any, name: str, is_required: bool = True) -> Shape:
        self._count += 1
        if self._count > MAX_FIELDS:
            raise InputError(f"The schema holds itself, or has more than {MAX_FIELDS:,} fields.")
        branches = list(self._branches(given))
        stated = [one for one in branches if one.get("type") != "null"]
        schema = _joined(stated, name)
        shape = Shape(_kind(schema), name, schema, len(stated) < len(branches), is_required)
        if shape.kind == "object":
            needed, below = schema.get("required", ()), f"{name}." * bool(name)
            listed = schema["properties"].items()
            return replace(shape, keys={k: self.of(v, below + k, k in needed) for k, v in listed})
        if shape.kind == "mapping":
            keys = {KEY: {"type": "string"}, VALUE: schema.get("additionalProperties", True)}
            return replace(shape, item=self.of({"properties": keys, "required": [*keys]}, name))
        if shape.kind == "list":
            if "prefixItems" in schema or isinstance(schema.get("items"), list):
                raise InputError(f"{name} is a tuple. Make it a list, or an object with names.")
            return replace(shape, item=self.of(schema.get("items", True), name))
        return shape

    def _branches(self, given: Any) -> Iterator[dict[str, Any]]:
        """A union's members, each with one type and with what the union says of them all."""
        schema = self._references.flat(given)
        if members := schema.pop("anyOf", None) or schema.pop("oneOf", None):
            for member in members:
                yield from self._branches(both(schema, self._references.flat(member)))
        elif "const" in schema or "enum" in schema:
            options = [schema.pop("const")] if "const" in schema else schema["enum"]
            kinds = schema.pop("type", ())
            if stated := [option for option in options if option is not None]:
                yield schema | {"enum": stated}
            if None in options or "null" in kinds:
                yield {"type": "null"}
        elif isinstance(kinds := schema.get("type"), list):
            yield from (schema | {"type": kind} for kind in kinds)
        else:
            yield schema


def _joined(branches: list[dict[str, Any]], name: str) -> dict[str, Any]:
    kinds = set(map(_kind, branches))
    if len(branches) == 1:
        return branches[0]
    if kinds == {"choice"}:
        options = [option for one in branches for option in one.get("enum", (True, False))]
        return {"enum": options, "description": branches[0].get("description", "")}
    if "number" in kinds and kinds <= {"number", "text"}:
        # The second is how Pydantic's own JSON schema gives a `Decimal`.
        numbers = [one for one in branches if _kind(one) == "number"]
        return next((one for one in numbers if one["type"] == "number"), numbers[0])
    raise InputError(
        f"{name or 'The schema'} must have one type, with or without None. Give each of its "
        "types an optional field of its own."
    )


def _kind(schema: Mapping[str, Any]) -> Kind:
    kind, form = schema.get("type"), schema.get("format")
    if "enum" in schema or kind == "boolean":
        return "choice"
    if schema.get("properties"):
        return "object"
    if kind in ("object", "array"):
        return "mapping" if kind == "object" else "list"
    if kind in ("integer", "number") or form == "decimal":
        return "number"
    return "time" if form in _TYPES else "free" if form == "free-text" else "text"


def _for_pydantic(hint: Any) -> Any:
    """Pydantic refuses Python 3.11's own TypedDict, and ignores LangChain's descriptions."""
    origin, arguments = get_origin(hint), get_args(hint)
    if is_typeddict(hint):
        hints = get_type_hints(hint, include_extras=True)
        make: Any = TypedDict
        made = make(hint.__name__, {k: _for_pydantic(v) for k, v in hints.items()})
        made.__doc__, made.__required_keys__ = hint.__doc__, hint.__required_keys__
        return made
    if origin is Annotated:
        notes = [Field(description=x) if isinstance(x, str) else x for x in arguments[1:]]
        return Annotated[_for_pydantic(arguments[0]), *notes]
    if origin in (None, Literal) or not arguments:
        return hint
    generic: Any = Union if origin is UnionType else origin
    inner = tuple(map(_for_pydantic, arguments))
    return generic[inner if len(inner) > 1 else inner[0]]
