"""A file's text, and where in the file each part of it is."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, eq=False)
class Document:
    path: Path
    text: str = field(repr=False)
    pages: Sequence[tuple[int, str]] = field(default=(), repr=False)
    """The offset at which each page starts, and its label."""
    extracted: bool = False
    """Whether the lines are those of text that was taken out of the file, not the file's own."""
    metadata: Mapping[str, str] = field(default_factory=dict)
    """The title, author and date that the file states."""

    def pages_of(self, start: int, end: int) -> tuple[str, str] | None:
        if not self.pages:
            return None
        first, last = (
            self.pages[bisect_right(self.pages, offset, key=lambda page: page[0]) - 1][1]
            for offset in (start, max(start, end - 1))
        )
        return first, last

    def lines_of(self, start: int, end: int) -> tuple[int, int]:
        first = self.text.count("\n", 0, start) + 1
        return first, first + self.text[start:end].rstrip().count("\n")

    def place(self, start: int, end: int) -> str:
        if pages := self.pages_of(start, end):
            return f"p. {pages[0]}" if pages[0] == pages[1] else f"pp. {pages[0]}-{pages[1]}"
        first, last = self.lines_of(start, end)
        lines = f"line {first}" if first == last else f"lines {first}-{last}"
        return f"{lines} of its text" if self.extracted else lines


@dataclass(frozen=True)
class Excerpt:
    document: Document
    start: int
    end: int

    @classmethod
    def whole(cls, document: Document) -> "Excerpt":
        return cls(document, 0, len(document.text))

    @property
    def text(self) -> str:
        return self.document.text[self.start : self.end]
