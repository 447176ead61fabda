"""Blocks as one text, in Markdown's shapes, with the place where a reader finds each."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

import regex

from pickcite.files.documents.blocks import (
    BULLET,
    NOTE,
    Aside,
    Block,
    Division,
    Grid,
    Omission,
    Paragraph,
)
from pickcite.files.documents.cells import on_one_line
from pickcite.files.documents.document import MAX_TEXT, Document
from pickcite.text.locations import AFTER, Location

_LIKE_MARKUP = regex.compile(r"(?m)^(?=#+ |\||```|~~~)")
_TYPED_CLAUSE = regex.compile(r"(\d{1,2}(?:\.\d{1,2})+\.?|\d{1,2}\.)\s+(?=\p{Lu})")
_NAME_LENGTH, _START = 60, 30


def document_of(path: Path, blocks: Iterable[Block], metadata: Mapping[str, str]) -> Document:
    layout = _Layout()
    layout.add(blocks)
    stated = {key: " ".join(value.split()) for key, value in metadata.items() if value.strip()}
    return Document(path, "".join(layout.texts), layout.locations, stated, dict(layout.left_out))


class _Layout:
    def __init__(self) -> None:
        self.texts: list[str] = []
        self.locations: list[Location] = []
        self.left_out = defaultdict[str, list[str]](list)
        self._size = 0
        self._division = Division(is_searched_by_heading=True)
        self._heading = ""
        self._clauses: dict[int, str] = {}
        self._last: Block | None = None

    def add(self, blocks: Iterable[Block], held: Location | None = None) -> None:
        """An aside is `held` at the place of what it hangs on."""
        for block in blocks:
            match block:
                case Paragraph():
                    self._paragraph(block, held)
                case Grid():
                    self._grid(block, held)
                case Aside():
                    self.add(block.blocks, held or self._latest())
                case Omission():
                    self.left_out[block.kind].append(str(self._latest() or "at the start"))
                case Division():
                    self._division, self._heading, self._clauses = block, "", {}
                    self._last = block

    def _latest(self) -> Location | None:
        if self._division.name and not self._division.is_searched_by_heading:
            return Location(0, self._division.name, self._division.unit)
        return self.locations[-1] if self.locations else None

    def _paragraph(self, block: Paragraph, held: Location | None) -> None:
        text, label = block.text, block.label
        if block.is_code:
            fence = "`" * max([3, *(len(run) + 1 for run in regex.findall("`+", text))])
            line = f"{fence}\n{text}\n{fence}"
        elif block.level and not held:
            name = on_one_line(f"{label if label != BULLET else ''} {text}").strip()
            line = f"{'#' * min(block.level, 6)} {name}"
            self._heading, self._clauses = name, {}
        else:
            text = _LIKE_MARKUP.sub(r"\\", text)
            line = f"{'  ' * block.depth}{label} {text}".rstrip() if label else text
        typed = None if label or block.level else _TYPED_CLAUSE.match(text)
        number = typed[1] if typed else "" if block.level or label == BULLET else label
        if number := "" if held or number.startswith(NOTE) else number:
            self._clauses = {up: one for up, one in self._clauses.items() if up < block.depth}
            self._clauses[block.depth] = number.removesuffix(".")
        follows = label == BULLET == getattr(self._last, "label", None) and not block.level
        self._write(line, held or self._here("paragraph", text, bool(number)), follows)
        self._last = block

    def _grid(self, grid: Grid, held: Location | None) -> None:
        here = held or self._here("table", next(filter(None, grid.rows[0])))
        for at, row in enumerate(grid.rows):
            if grid.numbers:
                here = Location(0, str(grid.numbers[at]), "row", self._division.name)
            if sum(map(len, row)) > MAX_TEXT:
                raise _too_long()
            line = "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |"
            if at + 1 == grid.header < len(grid.rows):
                line += "\n|" + " --- |" * len(row)
            self._write(line, here, follows=at > 0)
        self._last = grid

    def _here(self, kind: str, words: str, is_clause: bool = False) -> Location:
        """With no heading and no clause, a reader can search for the first `words`."""
        division = self._division
        if not division.is_searched_by_heading:
            return Location(0, division.name, division.unit)
        heading = self._heading and f'"{shortened(self._heading)}"'
        within = ", ".join(filter(None, (division.name, heading * (heading not in division.name))))
        if not self._clauses and within:
            return Location(0, within)
        if not self._clauses:
            return Location(0, f'"{shortened(on_one_line(words[:_NAME_LENGTH]), _START)}"', kind)
        name = ""
        for number in self._clauses.values():
            name = number if number.startswith(f"{name}.") else f"{name} {number}".strip()
        unit = "" if regex.match(r"\p{L}{3,}\s|§", name) else "clause"
        return Location(0, name, unit if is_clause else f"{AFTER} {unit}".strip(), within)

    def _write(self, line: str, here: Location, follows: bool) -> None:
        gap = "" if not self.texts else "\n" if follows else "\n\n"
        if not self.locations or self.locations[-1][1:] != here[1:]:
            self.locations.append(Location(self._size + len(gap), *here[1:]))
        self.texts += gap, line
        self._size += len(gap) + len(line)
        if self._size > MAX_TEXT:
            raise _too_long()


def shortened(name: str, length: int = _NAME_LENGTH) -> str:
    return name if len(name) <= length else f"{name[:length].rpartition(' ')[0] or name[:length]}…"


def _too_long() -> OverflowError:
    return OverflowError(f"its text is over the limit of {MAX_TEXT:,} characters")
