"""Whether a schema can be used, and whether a value fits it."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime, time, timedelta
from functools import cache, lru_cache, partial
from typing import Any

import regex
from pydantic import AnyUrl, TypeAdapter

from pickcite.engines.schemas.strings import FORMATS
from pickcite.errors import InputError
from pickcite.prompts.limits import check_input

NOTES = ("title", "description", "default", "examples", "deprecated", "$comment")
"""Keywords that bind no value, so that a slip in one does no harm."""

_PATTERN_SECONDS = 1.0
# jsonschema checks these only with further packages. Pydantic also takes a time with no zone.
_PYDANTIC_FORMATS = {"date-time": datetime, "time": time, "duration": timedelta, "uri": AnyUrl}


def check_schema(schema: Mapping[str, Any], what: str = "The JSON schema") -> None:
    check_input(schema, what)
    try:
        fault = _fault(json.dumps(schema))
    except (TypeError, ValueError) as error:
        fault = str(error)
    if fault:
        raise InputError(f"{what} is not valid JSON Schema: {fault:.300}")


def schema_error(text: str, schema: Mapping[str, Any]) -> str | None:
    """Why `text` is not JSON that fits."""
    from jsonschema.exceptions import best_match
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    try:
        value = json.loads(text, object_pairs_hook=_unambiguous)
        check_input(value, "The JSON")
    except InputError as error:
        return str(error)
    except (ValueError, RecursionError):
        return "The JSON was cut off before its end. Raise max_tokens."
    # With an empty registry, a schema's remote references are never fetched.
    validator = _validator(_draft(schema))(schema, registry=Registry(), format_checker=_formats())
    try:
        fault = best_match(validator.iter_errors(value))
    except (RecursionError, Unresolvable) as error:
        raise InputError(f"The JSON schema's references cannot be followed: {error}") from None
    except (re.error, regex.error, TimeoutError) as error:
        return f"A pattern in patternProperties could not be checked: {error}"
    return fault and ": ".join(filter(None, [".".join(map(str, fault.path)), fault.message]))


def _unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    for key, value in pairs:
        if found[key] != value:
            raise InputError(f"{key!r} is given twice, with different values.")
    return found


@lru_cache(maxsize=2048)
def _fault(text: str) -> str | None:
    from jsonschema.exceptions import best_match

    schema = json.loads(text)
    draft = _draft(schema)
    faults = draft(draft.META_SCHEMA).iter_errors(schema)
    fault = best_match(
        fault
        for fault in faults
        if fault.validator != "uniqueItems" and not (fault.path and fault.path[-1] in NOTES)
    )
    return fault and f"{fault.json_path}: {fault.message}"


def _draft(schema: Mapping[str, Any]) -> Any:
    """Servers often leave out `$schema`, and then write a tuple or a bound as older drafts did."""
    from jsonschema import Draft4Validator, Draft7Validator, Draft202012Validator, validators

    text, default = json.dumps(schema, default=str), Draft202012Validator
    if regex.search(r'"exclusiveM(in|ax)imum": (true|false)', text):
        return Draft4Validator
    if '"items": [' in text and not default(default.META_SCHEMA).is_valid(json.loads(text)):
        return Draft7Validator
    return validators.validator_for(schema, default) if "$schema" in schema else default


@cache
def _validator(draft: Any) -> Any:
    from jsonschema import validators

    own: dict[str, Any] = {"pattern": _pattern, "patternProperties": _pattern_properties}
    for keyword in draft.VALIDATORS.keys() & {"additionalProperties", "unevaluatedProperties"}:
        own[keyword] = partial(_other_properties, draft.VALIDATORS[keyword])
    return validators.extend(draft, own)  # type: ignore[no-untyped-call]


def _pattern(validator: Any, pattern: str, value: object, schema: object) -> Iterator[Exception]:
    r"""Python's `re` lacks `\p{L}` and `(?<name>...)`, and has no time limit."""
    from jsonschema import ValidationError

    try:
        if isinstance(value, str) and not regex.search(pattern, value, timeout=_PATTERN_SECONDS):
            yield ValidationError(f"{value!r} does not match {pattern!r}")
    except (regex.error, TimeoutError) as error:
        yield ValidationError(f"The pattern {pattern!r} could not be checked: {error}")


def _pattern_properties(
    validator: Any, patterns: Mapping[str, Any], value: Any, schema: object
) -> Iterator[Exception]:
    for pattern, part in patterns.items():
        for key in _keys(value, pattern):
            yield from validator.descend(value[key], part, path=key, schema_path=pattern)


def _other_properties(
    check: Callable[..., Any], validator: Any, others: object, value: object, schema: Any
) -> Any:
    """jsonschema's own `check`, told by name which keys the patterns cover."""
    named = {key: True for one in schema.get("patternProperties", ()) for key in _keys(value, one)}
    rest = {keyword: part for keyword, part in schema.items() if keyword != "patternProperties"}
    return check(
        validator, others, value, rest | {"properties": named | rest.get("properties", {})}
    )


def _keys(value: object, pattern: str) -> list[str]:
    keys = value if isinstance(value, dict) else ()
    return [key for key in keys if regex.search(pattern, key, timeout=_PATTERN_SECONDS)]


@cache
def _formats() -> Any:
    from jsonschema import FormatChecker

    def fits(shape: str, adapter: TypeAdapter[Any], value: object) -> bool:
        """Pydantic alone would take a date, or a count of seconds, for a date-time."""
        if not isinstance(value, str):
            return True
        return bool(regex.search(shape, value)) and adapter.validate_python(value) is not None

    checker = FormatChecker(["date", "email", "ipv4", "ipv6", "uuid"])
    for name, kind in _PYDANTIC_FORMATS.items():
        checker.checks(name, raises=ValueError)(partial(fits, FORMATS[name], TypeAdapter(kind)))
    return checker
