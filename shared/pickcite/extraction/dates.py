"""The dates that a text writes out, and the months that it names."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from functools import cache
from itertools import product

import regex
from babel import UnknownLocaleError
from babel.dates import get_month_names

from pickcite.text.terms import standing_alone

# Marks, and short words such as "rd of", "de" or "年".
_GAP = r"(?:[\s,./-]{0,3}\p{L}{1,3}){0,2}?[\s,./-]{0,3}"
_NUMBER = r"(?<!\d)\d{1,4}(?!\d)"


def dates(text: str, language: str) -> Iterator[tuple[date, int, int]]:
    """Each with its start and end. "03/04/24" is there for each date that it may mean."""
    months = _months(language)
    part = rf"({_NUMBER}|(?<!\p{{L}})\L<names>(?!\p{{L}}))"
    pattern = regex.compile(_GAP.join([part] * 3), regex.IGNORECASE, names=[*months])
    for match in pattern.finditer(text, overlapped=True):
        a, b, c = match.groups()
        is_tight, found = not regex.search(r"\s", match[0]), set()
        for year, month, day in ((a, b, c), (c, b, a), (c, a, b)):
            centuries = {4: [""], 2: ["19", "20"] * is_tight}.get(len(year), [])
            for century in centuries:
                with suppress(ValueError):  # In this order they are no date.
                    number = months.get(month.casefold()) or int(month)
                    found.add(date(int(century + year), number, int(day)))
        yield from ((one, *match.span()) for one in sorted(found))


def named_months(text: str, language: str) -> set[int]:
    folded = text.casefold()
    return {
        n for name, n in _months(language).items() if regex.search(standing_alone(name), folded)
    }


@cache
def _months(language: str) -> dict[str, int]:
    found: dict[str, int] = {}
    for locale, width, form in product(
        ("en", language), ("wide", "abbreviated"), ("format", "stand-alone")
    ):
        with suppress(UnknownLocaleError):
            names = get_month_names(width, form, locale)  # type: ignore[arg-type]
            found |= {name.casefold().rstrip("."): number for number, name in names.items()}
    return found | {"sept": 9}
