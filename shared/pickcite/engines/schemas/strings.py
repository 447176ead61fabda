"""Regular expressions for the inside of a JSON string, escapes included.

A schema's `pattern` is about the decoded text, and may match anywhere in it. What an automaton
cannot hold, such as a lookahead, is left out, so the result admits more and never less.
"""

import json
import re
from re import _parser  # type: ignore[attr-defined]
from typing import Any

_HEX = "[0-9a-fA-F]"
PLAIN = r"[^\x00-\x1f\x22\x5c]"
ESCAPE = rf"(\x5c(\x22|\x5c|[/bfnrt])|\x5cu{_HEX}{{4}})"
CHARACTER = f"({PLAIN}|{ESCAPE})"
ANY_TEXT = f"{CHARACTER}*"

_DATE = r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
_TIME = r"([01]\d|2[0-3]):[0-5]\d(:[0-6]\d(\.\d+)?)?([Zz]|[+-]\d\d:?\d\d)?"
FORMATS = {
    "date": f"^{_DATE}$",
    "time": f"^{_TIME}$",
    "date-time": f"^{_DATE}[Tt ]{_TIME}$",
    "duration": r"^[+-]?P[\d.,YMWDTHS]+$",
    "email": "@",
    "ipv4": r"^\d{1,3}(\.\d{1,3}){3}$",
    "uri": "^[a-zA-Z][a-zA-Z0-9+.-]*:",
    "uuid": f"^{_HEX}{{8}}(-{_HEX}{{4}}){{3}}-{_HEX}{{12}}$",
}

# Each character that an automaton counts takes the backend a pass over the vocabulary.
_MAX_REPEATS = 100
_MAX_SIZE = 300

_CATEGORIES = {"DIGIT": r"\d", "WORD": r"\w", "SPACE": r"\s"}
_CATEGORIES |= {f"NOT_{name}": escape.upper() for name, escape in _CATEGORIES.items()}


def matching(pattern: str) -> str | None:
    """Admits every text in which `pattern` is found. None if it has to be left to validation."""
    if re.search(r"\(\?[a-zA-Z-]+[:)]|\[:\w+:\]", pattern):  # Flags, or POSIX classes.
        return None
    try:
        items = list(_parser.parse(pattern))
        return _sequence(items, True, True) if _size(items) <= _MAX_SIZE else None
    except (re.error, OverflowError, RecursionError):
        return None


def _sequence(items: list[Any], starts: bool = False, ends: bool = False) -> str:
    """`starts` and `ends`: whether other text may come before or after, unless it is anchored."""
    kinds = [str(value if str(op) == "AT" else op) for op, value in items] or [""]
    groups = ("BRANCH", "SUBPATTERN")
    before = starts and kinds[0] not in (*groups, "AT_BEGINNING", "AT_BEGINNING_STRING")
    after = ends and kinds[-1] not in (*groups, "AT_END", "AT_END_STRING")
    body = (
        _item(str(op), value, starts and index == 0, ends and index == len(items) - 1)
        for index, (op, value) in enumerate(items)
    )
    return ANY_TEXT * before + "".join(body) + ANY_TEXT * after


def _item(op: str, value: Any, starts: bool, ends: bool) -> str:
    match op:
        case "LITERAL" if value < 0xD800 or value > 0xDFFF:
            return "".join(map(_escaped, json.dumps(chr(value), ensure_ascii=False)[1:-1]))
        case "NOT_LITERAL":
            return _one_of([("NEGATE", None), ("LITERAL", value)])
        case "ANY":
            return _one_of([("NEGATE", None), ("LITERAL", ord("\n"))])
        case "IN":
            return _one_of([(str(kind), member) for kind, member in value])
        case "BRANCH" | "SUBPATTERN":
            branches = value[1] if op == "BRANCH" else [value[-1]]
            found = [_sequence(list(branch), starts, ends) for branch in branches]
            return f"({'|'.join(filter(None, found))}){'?' * ('' in found)}" * any(found)
        case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
            low, high, body = min(value[0], _MAX_REPEATS), value[1], _sequence(list(value[2]))
            return f"({body}){{{low},{high if high <= _MAX_REPEATS else ''}}}" * bool(body and high)
        case "AT" | "ASSERT" | "ASSERT_NOT":
            return ""
    return f"({ANY_TEXT})"


def _one_of(members: list[tuple[str, Any]]) -> str:
    """Exact within ASCII. If anything beyond ASCII may match, all of it does."""
    negated = members[0][0] == "NEGATE"
    codes, beyond = set[int](), negated
    for kind, member in members[negated:]:
        if kind == "CATEGORY":
            escape = _CATEGORIES[str(member).removeprefix("CATEGORY_")]
            codes |= {code for code in range(128) if re.match(escape, chr(code))}
            beyond |= escape != r"\d"
        else:
            low, high = member if kind == "RANGE" else (member, member)
            codes |= set(range(low, min(high + 1, 128)))
            beyond |= high > 127
    codes = set(range(128)) - codes if negated else codes
    spellings = {code: json.dumps(chr(code), ensure_ascii=False)[1:-1] for code in codes}
    plain = {code for code, text in spellings.items() if len(text) == 1}
    short = sorted(_escaped(text[1]) for text in spellings.values() if len(text) == 2)
    found = [f"[^{_ranges(set(range(128)) - plain)}]"] if beyond else []
    found += [f"[{_ranges(plain)}]"] if plain and not beyond else []
    found += [rf"\x5c({'|'.join(short)})"] if short else []
    found += [rf"\x5cu{_HEX}{{4}}"] if beyond or len(plain) + len(short) < len(codes) else []
    return f"({'|'.join(found)})"


def _ranges(codes: set[int]) -> str:
    firsts = sorted(code for code in codes if code - 1 not in codes)
    lasts = sorted(code for code in codes if code + 1 not in codes)
    return "".join(rf"\x{a:02x}-\x{b:02x}" for a, b in zip(firsts, lasts, strict=True))


def _escaped(character: str) -> str:
    plain = character.isalnum() or not character.isascii()
    return character if plain else rf"\x{ord(character):02x}"


def _size(items: Any) -> int:
    size = 0
    for op, value in items:
        if str(op).endswith("_REPEAT"):
            count = value[1] if value[1] <= _MAX_REPEATS else min(value[0], _MAX_REPEATS) + 1
            size += count * _size(value[2])
        elif str(op) == "BRANCH":
            size += sum(map(_size, value[1]))
        else:
            size += _size(value[-1]) if str(op) == "SUBPATTERN" else 1
    return size
