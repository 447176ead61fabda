"""Arguments in a format that writes them key by key. Each key is a read, so none is misspelt."""

import json
from collections.abc import Mapping
from contextlib import aclosing, suppress
from typing import Any

from pickcite.engines.schemas import check_schema
from pickcite.engines.schemas.references import Schema, SchemaReferences
from pickcite.tools.draft import CallDraft
from pickcite.tools.formats import CallFormat, Ending, Keyed

_KINDS = {bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}


class KeyedArguments:
    def __init__(self, draft: CallDraft, form: CallFormat, schema: Mapping[str, Any]) -> None:
        assert form.keyed
        check_schema(schema)
        self._draft, self._form, self._schema = draft, form, schema
        self._keyed: Keyed = form.keyed
        self._references = SchemaReferences(schema)
        self._root = self._references.flat(schema)
        self.ending: Ending = form.keyed.bare
        """What follows the arguments that were written."""

    @property
    def possible(self) -> bool:
        """Whether every key that the call may need is listed."""
        others = self._root.get("additionalProperties", not self._root.get("properties"))
        return not others and {*self._root.get("required", ())} <= self._left({}).keys()

    async def write(self) -> str:
        """The arguments as JSON, which is left open if `max_tokens` cut them."""
        draft, link, values = self._draft, self._form.to_arguments, dict[str, Any]()
        while left := self._left(values):
            keys = {key: link + draft.vocabulary.hide(key) for key in left}
            options = [text + self._keyed.to_value for text in keys.values()]
            may_end = {*self._root.get("required", ())} <= values.keys()
            weights = await draft.weigh([*options, *[self.ending.last] * may_end])
            if may_end and weights.pop() > 0.5:
                break
            key = list(left)[weights.index(max(weights))]
            draft.text += keys[key]
            value = await self._value(left[key])
            if draft.finish_reason == "length":
                return json.dumps(values, ensure_ascii=False)[:-1]
            values[key], link, self.ending = value, self._keyed.to_key, self._form.ending
        return json.dumps(values, ensure_ascii=False)

    def _left(self, values: Mapping[str, Any]) -> dict[str, Schema]:
        return {k: part for k, part in self._root.get("properties", {}).items() if k not in values}

    async def _value(self, part: Schema) -> Any:
        draft, keyed, kinds = self._draft, self._keyed, self._kinds(part)
        if keyed.text and "string" in kinds:
            opening, closing = keyed.text
            if opening == keyed.to_value:
                return await self._text(part, opening, closing, kinds)
            if len(kinds) == 1 or (await draft.inclination(opening, keyed.to_value))[0].likeliest:
                return await self._text(part, opening, closing, {"string"})
        # Under a grammar a number cannot be ended by a control token, and would run on.
        if (
            kinds & {"integer", "number"}
            and not draft.punctuation(keyed.to_key)
            and keyed.value_end
        ):
            return await self._text(part, keyed.to_value, "", kinds)
        after = [keyed.to_key, self._form.ending.last]
        async with aclosing(draft.json(self._schema, keyed.to_value, after, part)) as stream:
            return _parsed("".join([piece async for piece in stream]))

    async def _text(self, part: Schema, opening: str, closing: str, kinds: set[str]) -> Any:
        """A value that is written as bare text, and is a string unless it spells another kind."""
        draft, until = self._draft, closing or self._keyed.value_end
        draft.text += opening
        if listed := self._listed(part):
            spelt = [v if isinstance(v, str) else json.dumps(v) for v in listed]
            spelt = draft.vocabulary.hide(spelt)
            weights = await draft.weigh([text + until for text in spelt])
            best = weights.index(max(weights))
            draft.text += spelt[best] + closing
            return listed[best]
        text = await draft.value(until)
        draft.text += closing
        value = None if text == "None" else _parsed(text)
        kind = "null" if value is None else _KINDS.get(type(value))
        return value if kind in kinds or (kind == "integer" and "number" in kinds) else text

    def _listed(self, part: Schema) -> list[Any]:
        """Every value that it allows, if it lists them."""
        found: list[Any] = []
        for branch in self._branches(part):
            listed = [branch["const"]] if "const" in branch else branch.get("enum")
            if not listed and branch.get("type") != "null":
                return []
            found += [value for value in listed or [None] if value not in found]
        return found

    def _kinds(self, part: Schema) -> set[str]:
        found = [
            branch.get("type", ["string", *_KINDS.values()]) for branch in self._branches(part)
        ]
        return {kind for kinds in found for kind in ([kinds] if isinstance(kinds, str) else kinds)}

    def _branches(self, part: Schema) -> list[dict[str, Any]]:
        flat = self._references.flat(part)
        return list(map(self._references.flat, flat.get("anyOf") or flat.get("oneOf") or [flat]))


def _parsed(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text
