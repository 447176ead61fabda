"""A text that claims are checked against."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pickcite.errors import InputError
from pickcite.prompts.limits import check_input
from pickcite.text.locations import PAGE, Location, in_words, location_at


@dataclass(frozen=True)
class Source:
    text: str
    id: str | None = None
    title: str | None = None
    url: str | None = None
    page: str | None = None
    context: str | None = None
    """Shown to the model beside the title, and never cited."""
    metadata: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The caller's own. The model never sees it."""
    file: str | None = None
    """What the reader and the model see where there is no title."""
    headings: str = ""
    """Of a passage: the headings and the header row above it in its file, one on each line."""
    locations: Sequence[Location] = field(default=(), repr=False)
    """Where each part of the text is in its file."""

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise InputError(f"A source's text must be a string; got {self.text!r:.100}.")
        check_input([self.text, self.id, self.title, self.context, self.headings], "A source")
        # A store hands them back as lists.
        object.__setattr__(self, "locations", tuple(map(Location._make, self.locations)))

    def place(self, start: int = 0, end: int | None = None) -> str | None:
        """Where a reader finds a slice of the text, such as `p. 3` or `sheet "Fees", row 7`."""
        if not self.locations:
            return f"{PAGE} {self.page}" if self.page else None
        return in_words(*self.ends(start, end))

    def pages(self, start: int, end: int) -> str | None:
        """Of a slice, such as `3` or `3-4`, if the file has pages."""
        if not self.locations or self.locations[0].unit != PAGE:
            return self.page
        return "-".join(dict.fromkeys(one.name for one in self.ends(start, end)))

    def ends(self, start: int = 0, end: int | None = None) -> tuple[Location, Location]:
        """The locations of a slice's first character, and of its last that is no blank."""
        last = start + max(0, len(self.text[start:end].rstrip()) - 1)
        return location_at(self.text, self.locations, start), location_at(
            self.text, self.locations, last
        )
