"""Where a reader finds a part of a text in its file: a page, a slide, a row, a clause."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

PAGE, LINE, AFTER = "p.", "line", "after"


class Location(NamedTuple):
    """It holds from `start` until the next one. Lines are counted on from it."""

    start: int
    name: str
    unit: str = ""
    within: str = ""

    def __str__(self) -> str:
        return ", ".join(filter(None, (self.within, f"{self.unit} {self.name}".strip())))


def location_at(text: str, locations: Sequence[Location], offset: int) -> Location:
    found = locations[max(0, bisect_right(locations, offset, key=lambda one: one.start) - 1)]
    if found.unit == LINE:
        found = found._replace(name=str(int(found.name) + text.count("\n", found.start, offset)))
    return found._replace(start=offset)


def in_words(first: Location, last: Location) -> str:
    if last.unit.startswith(AFTER) and (first.name, first.within) == (last.name, last.within):
        return str(first)
    if first[1:] == last[1:]:
        return str(first)
    if not first.unit or first[2:] != last[2:] or first.unit.startswith(AFTER):
        if last.within == str(first):
            return last.within
        if first.within and first.within == last.within:
            return f"{first} to {last._replace(within='')}"
        return f"{first} to {last}"
    units = "pp." if first.unit == PAGE else f"{first.unit}s"
    return str(first._replace(unit=units, name=f"{first.name}-{last.name}"))
