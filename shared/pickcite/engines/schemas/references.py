"""A schema's references, and the parts of a schema that must all hold, as one."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from pickcite.errors import InputError

Schema: TypeAlias = Mapping[str, Any] | bool

# Keywords that change each other's meaning, and so are taken from one part only.
_TOGETHER = ("items", "prefixItems", "additionalItems")


class SchemaReferences:
    def __init__(self, root: Mapping[str, Any]) -> None:
        from referencing import Registry
        from referencing.jsonschema import DRAFT202012

        # With an empty registry, nothing is ever fetched.
        self._resolver = Registry().resolver_with_root(DRAFT202012.create_resource(root))
        self._flat: dict[str, dict[str, Any]] = {}

    def _target(self, reference: str) -> Schema:
        from referencing.exceptions import Unresolvable

        try:
            found = self._resolver.lookup(reference).contents
        except (Unresolvable, ValueError, TypeError, AttributeError):
            found = None
        if not isinstance(found, Mapping | bool):
            raise InputError(
                f"The JSON schema refers to {reference!r:.200}, which is not a part of it. "
                "Remote references are not fetched."
            )
        return found

    def flat(self, schema: Schema, through: tuple[str, ...] = ()) -> dict[str, Any]:
        """With `$ref` and `allOf` merged in. It allows at least what `schema` does."""
        if isinstance(schema, bool):
            return {}
        parts = [self.flat(part, through) for part in schema.get("allOf", ())]
        if (reference := schema.get("$ref")) is not None:
            if reference in through:
                raise InputError(f"The JSON schema defines {reference!r} as itself.")
            if reference not in self._flat:
                self._flat[reference] = self.flat(self._target(reference), (*through, reference))
            parts.append(self._flat[reference])
        merged = {key: value for key, value in schema.items() if key not in ("allOf", "$ref")}
        for part in parts:
            merged = both(merged, part)
        return merged


def both(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, Any]:
    """Allows whatever fits both. Where they have the same keyword, the first's is kept."""
    taken = _TOGETHER if first.keys() & _TOGETHER else ()
    merged = {key: value for key, value in second.items() if key not in taken} | dict(first)
    if "properties" in merged:
        ours, theirs = first.get("properties", {}), second.get("properties", {})
        merged["properties"] = ours | theirs
        for name in ours.keys() & theirs.keys():
            if ours[name] != theirs[name]:
                merged["properties"][name] = {"allOf": [ours[name], theirs[name]]}
    if "required" in merged:
        names = [*first.get("required", ()), *second.get("required", ())]
        merged["required"] = list(dict.fromkeys(names))
    return merged
