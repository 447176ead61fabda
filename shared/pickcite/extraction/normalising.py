"""Whether a number or a date is what its words say. These checks need no model."""

from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import regex
from pydantic import ValidationError

from pickcite.extraction.dates import named_months
from pickcite.extraction.schema import Shape
from pickcite.text.languages import language_of
from pickcite.text.terms import standing_alone
from pickcite.verification.numbers import numbers, spellings

_CENTURY, _CLOCK = 100, 12
_MAX_EXPONENT = 100


def number_of(shape: Shape, written: str) -> Decimal | None:
    value = (
        Decimal(written) if regex.fullmatch(r"-?\d+(\.\d+)?([eE][-+]?\d{1,3})?", written) else None
    )
    if value is None or abs(value.adjusted()) > _MAX_EXPONENT:
        return None
    return value if shape.schema.get("type") != "integer" or value == int(value) else None


def as_json(shape: Shape, value: Decimal) -> Any:
    if shape.format == "decimal":
        return f"{value:f}"
    return int(value) if shape.schema.get("type") == "integer" else float(value)


def says_number(words: str, value: Decimal, context: str) -> bool:
    """In words, or in digits with a word or sign that scales them: "1.2 million", "15%"."""
    found = list(numbers(words))
    if not found:
        return value == int(value) and _is_spelt(int(abs(value)), words, context)
    return any(
        _figures(value) == _figures(other) and (one.unit or abs(other) == abs(value))
        for one in found
        for other in (*one.values, *one.parts)
    )


def says_time(words: str, shape: Shape, written: str, context: str) -> bool:
    """Its day and its hour are in the words, and the rest at least in the text around them."""
    try:
        value = shape.typed(written)
    except ValidationError:
        return False
    held, checks = _integers(words), []

    def has(*values: int) -> bool:
        return any(one in held or _is_spelt(one, words, context) for one in values)

    if isinstance(value, date):
        has_year = value.year in _integers(context) or value.year % _CENTURY in held
        language = language_of(context)
        if named := named_months(words, language):
            has_month = value.month in named
        else:
            has_month = value.month in held or value.month in named_months(context, language)
        is_packed = int(f"{value:%Y%m%d}") in held
        checks.append(is_packed or (has(value.day) and has_month and has_year))
    if isinstance(value, datetime | time):
        hours = value.hour, value.hour % _CLOCK or _CLOCK, value.hour * _CENTURY + value.minute
        checks.append(has(*hours) and (not value.minute or has(value.minute, hours[-1])))
    return all(checks)


def _integers(text: str) -> set[int]:
    return {int(digits) for digits in regex.findall(r"(?<!\d)\d{1,8}(?!\d)", text)}


def _figures(value: Decimal) -> tuple[int, ...]:
    return value.normalize().as_tuple().digits


def _is_spelt(value: int, words: str, context: str) -> bool:
    def plain(text: str) -> str:
        return " ".join(
            regex.sub(r"\band\b|[-,]", " ", text.casefold().replace("\xad", "")).split()
        )

    spelt = spellings(value, "en") | spellings(value, language_of(context))
    return any(regex.search(standing_alone(plain(one)), plain(words)) for one in spelt)
