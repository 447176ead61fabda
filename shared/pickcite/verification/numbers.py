"""The numbers in a text, by their value, however they are written."""

import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any

import regex

from pickcite.text.terms import UNSPACED

_NUMBER = regex.compile(
    r"(?P<minus>(?<![\w)\]%°.,+−–-])[−–-]\p{Sc}?|\b(?i:minus|negative) )?"
    r"(?P<digits>\d{1,3}(?:[   '’]\d{3})++(?!\d)(?:[.,]\d++)?"
    r"|\d++(?:[.,:٫٬]\d++)*+|(?<![\w.])\.\d++)"
)
_MARKS = regex.compile(r"[.,:٫٬]")
_GROUPED = regex.compile(r"[1-9]\d{0,2}(?:([.,٬])\d{2,3}(?:\1\d{2,3})*)(?<=\d{3})")
_UNIT = regex.compile(rf" ?(°?[^\W\d{UNSPACED}]+|[%\p{{Sc}}{UNSPACED}])")
# No more digits than a quantity has. A longer run is a name, and is compared as it is written.
_MAX_DIGITS = 24


@dataclass(frozen=True)
class Number:
    start: int
    end: int
    values: frozenset[Decimal]
    """What it may mean: "1,500" is 1500 in English and 1.5 in German."""
    parts: tuple[Decimal, ...]
    """Of a date, a time, a version or a list, such as "3.11.7"."""
    unit: str
    """The word or sign that follows it."""


def numbers(text: str) -> Iterator[Number]:
    for match in _NUMBER.finditer(text):
        digits = regex.sub(r"\d", lambda digit: str(unicodedata.digit(digit[0])), match["digits"])
        sign, unit = -1 if match["minus"] else 1, _UNIT.match(text, match.end())
        values = frozenset(sign * value for value in _values(regex.sub(r"[   '’]", "", digits)))
        parts = regex.findall(r"\d+", digits)
        is_several = not values or regex.search(r"[ :]", digits)
        yield Number(
            *match.span(),
            values,
            tuple(map(Decimal, parts)) if is_several else (),
            unit[1].casefold() if unit else "",
        )


def _values(digits: str) -> Iterator[Decimal]:
    if len(digits) > _MAX_DIGITS:
        return
    if _GROUPED.fullmatch(digits):
        yield Decimal(_MARKS.sub("", digits))
    *whole, fraction = _MARKS.split(digits)
    marks = _MARKS.findall(digits)
    if not whole:
        yield Decimal(fraction)
    elif marks[-1] not in marks[:-1]:
        yield Decimal(f"{''.join(whole)}.{fraction}")


@lru_cache(maxsize=4096)
def spellings(value: int, language: str) -> frozenset[str]:
    """In words, as a count and as a rank: "four" and "fourth"."""
    from unicode_rbnf import FormatPurpose
    from unicode_rbnf.engine import RbnfError

    found: set[str] = set()
    for purpose in (FormatPurpose.CARDINAL, FormatPurpose.ORDINAL):
        with suppress(RbnfError, ValueError):  # The language, or such words in it, are unknown.
            found.update(_speller(language).format_number(value, purpose).text_by_ruleset.values())
    return frozenset(word.casefold() for word in found)


@cache
def _speller(language: str) -> Any:
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language(language)
