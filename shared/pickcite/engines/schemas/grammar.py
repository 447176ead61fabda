"""The grammar of the JSON that a schema allows.

The backends' own conversions keep out valid values: xgrammar 0.2.9 anchors patterns, allows no
escape in a string of bounded length, and like llguidance fixes the place of optional keys. Here a
keyword is either held exactly or loosely, and validation afterwards has the last word.
"""

import json
import math
from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Any

from pickcite.engines.grammars import Rules, any_of, literal, rules_for
from pickcite.engines.schemas import numbers, strings
from pickcite.engines.schemas.references import Schema, SchemaReferences, both
from pickcite.engines.schemas.spelling import ONE_LINE, Spelling
from pickcite.engines.schemas.validation import NOTES, check_schema
from pickcite.errors import InputError

COPIED = "copied"
"""The format of a string that is a run of the pieces in one of a grammar's `copies`."""

_TYPES = ("object", "array", "string", "number", "boolean", "null")
# To write no optional key twice, a grammar needs a rule for each subset of them.
_MAX_TRACKED_KEYS = 5
_MAX_COUNTED = 100
_UNBOUNDED = 100_000


def to_grammar(constraint: str | dict[str, Any], backend: str | None) -> str:
    rules_for(backend)  # It refuses a backend that takes none.
    return constraint if isinstance(constraint, str) else json_grammar(constraint, backend)


def json_grammar(
    schema: Mapping[str, Any],
    backend: str | None,
    *,
    part: Schema | None = None,
    before: str = "",
    after: Sequence[str] = (),
    spelling: Spelling = ONE_LINE,
    copies: Sequence[Sequence[str]] = (),
) -> str:
    """JSON that fits `schema`, or a `part` of it, between `before` and one of `after`.

    A model's tokens straddle the ends of its JSON, as `"}}` does, so the grammar takes in the
    text around it.
    """
    check_schema(schema)
    rules = rules_for(backend)
    values = _Values(SchemaReferences(schema), rules, after, spelling, copies)
    try:
        value = values.value(schema if part is None else part)
    except RecursionError:
        raise InputError("The JSON schema's references are nested too deeply.") from None
    ends = [f"({any_of(map(literal, after))})"] if after and all(after) else []
    return rules.text(" ".join([*([literal(before)] if before else []), value, *ends]))


class _Values:
    def __init__(
        self,
        references: SchemaReferences,
        rules: Rules,
        after: Sequence[str],
        spelling: Spelling,
        copies: Sequence[Sequence[str]],
    ) -> None:
        self._copies = copies
        self._references, self._rules, self._spelling = references, rules, spelling
        following = {*",:]}", spelling.escaped("\n")[0], *(text[0] for text in after if text)}
        self._following = "".join(sorted(following))
        # Whitespace is bounded, so that no model can loop on it.
        self._comma, self._gap = '", " ', ""
        if spelling.indent is not None:
            line = self._terminal(r"\x0a {0,32}", ends_value=False)
            self._comma, self._gap = f'"," (" " | {line}) ', f"{line}? "

    def value(self, schema: Schema, unions: tuple[str, ...] = ()) -> str:
        """`unions` are those that this is a branch of, with no bracket written in between."""
        flat = self._references.flat(schema)
        for note in (*NOTES, "$defs", "definitions"):
            flat.pop(note, None)
        if (key := json.dumps(flat)) in unions:
            raise InputError("The JSON schema defines one of its unions as itself.")
        return self._rules.rule(key, lambda: self._alternatives(flat, (*unions, key)))

    def _spelt(self, text: str) -> str:
        return literal(self._spelling.escaped(text))

    def _terminal(self, pattern: str, ends_value: bool = True) -> str:
        pattern = self._spelling.escaped_pattern(pattern)
        following = self._following * ends_value
        return self._rules.rule(
            f"/{pattern}", lambda: self._rules.regex(pattern, following), is_terminal=True
        )

    def _alternatives(self, schema: dict[str, Any], unions: tuple[str, ...]) -> str:
        if "const" in schema or schema.get("enum"):
            values = [schema["const"]] if "const" in schema else schema["enum"]
            return any_of(self._spelt(json.dumps(value, ensure_ascii=False)) for value in values)
        for keyword in ("anyOf", "oneOf"):
            if branches := schema.get(keyword):
                rest = {key: value for key, value in schema.items() if key != keyword}
                flat = map(self._references.flat, branches)
                return any_of(self.value(both(rest, branch), unions) for branch in flat)
        kinds = schema.get("type") or _TYPES
        return any_of(
            self._typed(k, schema) for k in ([kinds] if isinstance(kinds, str) else kinds)
        )

    def _typed(self, kind: str, schema: dict[str, Any]) -> str:
        match kind:
            case "object":
                return self._object(schema)
            case "array":
                return self._array(schema)
            case "string":
                return self._string(schema)
            case "integer":
                return self._terminal(numbers.integers(*_bounds(schema, whole=True)))
            case "number":
                return self._terminal(numbers.numbers(*_bounds(schema, whole=False)))
        return '"true" | "false"' if kind == "boolean" else '"null"'

    def _copied(self) -> str:
        def run_of(at: int) -> str:
            escaped = [json.dumps(piece, ensure_ascii=False)[1:-1] for piece in self._copies[at]]
            return self._rules.run_of(escaped)

        runs = any_of(
            self._rules.rule(f"copy {at}", partial(run_of, at), is_terminal=True)
            for at in range(len(self._copies))
        )
        # llguidance 1.x takes no lexeme that can be empty, so the quotes are a part of it.
        return self._rules.rule(COPIED, lambda: f'"\\"" ({runs}) "\\""', is_terminal=True)

    def _string(self, schema: dict[str, Any]) -> str:
        if self._copies and schema.get("format") == COPIED:
            return self._copied()
        pattern = schema.get("pattern", strings.FORMATS.get(schema.get("format", "")))
        if pattern is not None and (inside := strings.matching(pattern)) is not None:
            return self._terminal(rf"\x22{inside}\x22")
        low = int(min(schema.get("minLength", 0), _MAX_COUNTED))
        high = max(low, int(schema.get("maxLength", _UNBOUNDED)))
        if self._rules.counts_far or not _MAX_COUNTED < high < _UNBOUNDED:
            most = high if high < _UNBOUNDED else ""
            return self._terminal(rf"\x22{strings.CHARACTER}{{{low},{most}}}\x22")
        # Counted over one character class, and so up to the first escape.
        plain = self._rules.rule("plain", lambda: strings.PLAIN)
        escaped = self._terminal(rf"{strings.ESCAPE}{strings.ANY_TEXT}\x22")
        quote = self._spelt('"')
        return f"{quote} ({plain}{{{low},{high}}} {quote} | {plain}{{0,{high - 1}}} {escaped})"

    def _array(self, schema: dict[str, Any]) -> str:
        first, rest = schema.get("prefixItems", []), schema.get("items", True)
        if isinstance(rest, list):
            first, rest = rest, schema.get("additionalItems", True)
        low = min(schema.get("minItems", 0), _MAX_COUNTED)
        high = min(schema.get("maxItems", math.inf), len(first) if rest is False else math.inf)
        high = high if high <= max(_MAX_COUNTED, len(first)) else math.inf
        counted = int(max(low, len(first), 1) if high == math.inf else high)
        # From the last item back: what may follow each number of items.
        close = f'{self._gap}"]"'
        tail = f"({self._comma}{self.value(rest)})* {close}" if high == math.inf else close
        for index in reversed(range(counted)):
            item = self.value(first[index] if index < len(first) else rest)
            body = any_of(
                [f"{self._before(index)}{item} {tail}", *([close] if index >= low else [])]
            )
            tail = self._rules.rule(body, lambda body=body: body)  # type: ignore[misc]
        return f'"[" {tail}'

    def _object(self, schema: dict[str, Any]) -> str:
        """Required keys come in the schema's order, and the others anywhere among them."""
        declared, needed = schema.get("properties", {}), dict.fromkeys(schema.get("required", ()))
        # A schema that lists keys and says nothing of others is taken to mean only these.
        unlisted = schema.get("unevaluatedProperties", False) if declared else True
        others = "patternProperties" in schema or schema.get("additionalProperties", unlisted)
        entries = {
            name: f"{self._spelt(json.dumps(name, ensure_ascii=False) + ': ')} {self.value(value)}"
            for name, value in (declared | {n: others for n in needed if n not in declared}).items()
            if value is not False or name in needed
        }
        required = [entry for name, entry in entries.items() if name in needed]
        optional = [entry for name, entry in entries.items() if name not in needed]
        tracked = len(optional) <= _MAX_TRACKED_KEYS
        if not tracked:
            any_optional = any_of(optional)
            optional = [self._rules.rule(any_optional, lambda: any_optional)] * len(optional)
        extra = "" if others is False else f'{self._string({})} ": " {self.value(others)}'
        identity = self._rules.rule(repr((required, optional, extra)), lambda: '"{"')

        @cache
        def rest(done: int, left: tuple[str, ...]) -> str:
            comma = self._before(done + len(optional) - len(left))
            found = [f"{comma}{entry} {rest(done + 1, left)}" for entry in required[done:][:1]]
            for index in range(len(left) if tracked else min(len(left), 1)):
                found.append(f"{comma}{left[index]} {rest(done, left[:index] + left[index + 1 :])}")
            if done == len(required):
                found.append(close := f'{self._gap}"}}"')
                found += [f"{comma}{extra} ({self._comma}{extra})* {close}"] if extra else []
            return self._rules.rule(
                f"{identity} {done} {len(left)} {tracked and left}", lambda: any_of(found)
            )

        # From the last key back, so that the recursion stays shallow however many there are.
        for done in reversed(range(len(required) + 1)):
            for at in reversed(range(len(optional) + 1)):
                rest(done, tuple(optional[at:]))
        return f"{identity} {rest(0, tuple(optional))}"

    def _before(self, written: int) -> str:
        """What comes before an item or a key, after `written` others."""
        return self._comma if written else self._gap


def _bounds(schema: Mapping[str, Any], whole: bool) -> tuple[float, float]:
    def least(inclusive: str, exclusive: str, sign: int) -> float:
        bounds = [-math.inf]
        for keyword in (inclusive, exclusive):
            # In draft 4, the exclusive keywords are booleans.
            bound = schema.get(keyword, math.inf)
            if not isinstance(bound, bool) and abs(bound) < math.inf:
                bound *= sign
                next_whole = math.ceil(bound) if keyword == inclusive else math.floor(bound) + 1
                bounds.append(next_whole if whole else bound)
        return max(bounds)

    return least("minimum", "exclusiveMinimum", 1), -least("maximum", "exclusiveMaximum", -1)
