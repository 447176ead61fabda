"""A file's text, whole or in passages, as sources that know their places in it."""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pickcite.text.locations import LINE, PAGE, Location, location_at
from pickcite.text.outline import headings_of
from pickcite.text.passages import chunks, passages
from pickcite.verification import Source

MAX_TEXT = 50_000_000

_PLACES_NAMED = 5


@dataclass(frozen=True, eq=False)
class Document:
    path: Path
    text: str = field(repr=False)
    locations: Sequence[Location] = field(default=(Location(0, "1", LINE),), repr=False)
    metadata: Mapping[str, str] = field(default_factory=dict)
    """The title, author and date that the file states."""
    left_out: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The places of what is not in the text, by its kind."""

    @property
    def omissions(self) -> str | None:
        """What was left out, in a line."""
        kinds = []
        for kind, places in self.left_out.items():
            named = list(dict.fromkeys(places))
            more = f" and {len(named) - _PLACES_NAMED:,} more" * (len(named) > _PLACES_NAMED)
            kinds.append(f"{kind} ({'; '.join(named[:_PLACES_NAMED])}{more})")
        return f"{self.path}: left out: {', '.join(kinds)}" if kinds else None

    def whole(self) -> Source:
        return self._source(0, len(self.text), self.locations, "")

    def passages(self) -> Iterator[Source]:
        """Of a paragraph or so, each with the headings and the header row that it stands under."""
        text, locations, found = self.text, self.locations, list(passages(self.text))
        starts = [location.start for location in locations]
        spans, first = list(chunks(text, found)), Location(-1, "")
        for (start, end), headings in zip(spans, headings_of(text, found, spans), strict=True):
            # Lines are counted on from the passage before, not from the top each time.
            first = location_at(text, [first] if first.unit == LINE else locations, start)
            own = [first, *locations[bisect_right(starts, start) : bisect_left(starts, end)]]
            moved = [one._replace(start=one.start - start) for one in own]
            yield self._source(start, end, moved, headings)

    def _source(self, start: int, end: int, locations: Sequence[Location], headings: str) -> Source:
        path = path_text(self.path)
        is_one_page = len(locations) == 1 and locations[0].unit == PAGE
        return Source(
            self.text[start:end],
            id=f"{path}:{start}",
            title=os.path.basename(path),
            page=locations[0].name if is_one_page else None,
            metadata=dict(self.metadata),
            file=path,
            locations=tuple(locations),
            headings=headings,
        )


def path_text(path: Path) -> str:
    """A file's name need not be valid Unicode."""
    return os.fsencode(path).decode(errors="replace")
