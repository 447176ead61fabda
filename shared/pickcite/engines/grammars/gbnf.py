"""llama.cpp's dialect. It has no regular expressions and no substrings, so they become rules."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from pickcite.engines.grammars.rules import Rules, any_of, literal

# llama.cpp refuses to count further. Past this, validation has the last word.
_MAX_REPEATS = 1999


class Gbnf(Rules):
    def regex(self, pattern: str, followed_by: str = "") -> str:
        return self._sequence(_parser.parse(pattern))

    def run_of(self, pieces: Sequence[str]) -> str:
        """Grouped by first character, as llama.cpp tries each token against every alternative."""
        starts: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        rest = '""'
        for piece in filter(None, reversed(pieces)):
            starts[piece[0]][piece[1:]].append(rest)
            rest = self._named(f'"" | {literal(piece)} {rest}')

        def after(first: str) -> str:
            return any_of(f"{literal(end)} ({any_of(on)})" for end, on in starts[first].items())

        return any_of(['""', *(f"{literal(first)} ({after(first)})" for first in starts)])

    def _named(self, body: str) -> str:
        return self.rule(body, lambda: body)

    def _sequence(self, items: Any) -> str:
        found = []
        for is_text, run in groupby(items, lambda item: str(item[0]) == "LITERAL"):
            if is_text:
                found.append(literal("".join(chr(code) for _, code in run)))
            else:
                found += (self._item(str(op), value) for op, value in run)
        return " ".join(found) or '""'

    def _item(self, op: str, value: Any) -> str:
        match op:
            case "NOT_LITERAL":
                return f"[^{_character(value)}]"
            case "IN":
                return f"[{''.join(_member(str(kind), member) for kind, member in value)}]"
            case "BRANCH":
                return self._named(any_of(map(self._sequence, value[1])))
            case "SUBPATTERN":
                return self._named(self._sequence(value[-1]))
            case "MAX_REPEAT":
                return self._repeat(*value)
        raise ValueError(f"Our expressions hold no {op}.")

    def _repeat(self, low: int, high: int, body: Any) -> str:
        # llama.cpp takes a loop over what can be empty for left recursion, and refuses it.
        if not body.getwidth()[0]:
            low, item = 0, self._not_empty(body)
        else:
            item = self._sequence(body)
        if item is None or not high:
            return '""'
        return f"{self._named(item)}{{{low},{high if high <= _MAX_REPEATS else ''}}}"

    def _not_empty(self, items: Any) -> str | None:
        """All that they match but the empty text. None if that is nothing."""
        if items.getwidth()[0]:
            return self._sequence(items)
        found = []
        for at, (op, value) in enumerate(items):
            is_repeat, rest = str(op) == "MAX_REPEAT", self._sequence(items[at + 1 :])
            if is_repeat and not value[1]:
                continue
            if is_repeat:
                rest = f"{self._repeat(0, value[1] - 1, value[2])} {rest}"
            firsts = map(self._not_empty, value[1] if str(op) == "BRANCH" else [value[-1]])
            found += [f"({first}) {rest}" for first in firsts if first]
        return any_of(found) or None


def _member(kind: str, member: Any) -> str:
    if kind == "NEGATE":
        return "^"
    return "-".join(map(_character, member if kind == "RANGE" else [member]))


def _character(code: int) -> str:
    return rf"\U{code:08x}" if code > 0xFFFF else rf"\u{code:04x}"
