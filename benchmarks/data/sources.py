"""The downloaded files, and what a set built from them looks like."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from benchmarks.harness import Row, read_lines

T = TypeVar("T")


class SourceError(Exception):
    """A download is missing or damaged."""


@dataclass(frozen=True)
class Sources:
    folder: Path

    def all(self, pattern: str) -> list[Path]:
        if not (found := sorted(self.folder.rglob(pattern))):
            raise SourceError(f"there is no {pattern} under {self.folder}")
        return found

    def json(self, pattern: str) -> Any:
        return read_json(self.all(pattern)[0])

    def lines(self, pattern: str) -> list[Row]:
        return _read(self.all(pattern)[0], read_lines)


def read_json(path: Path, errors: str = "strict") -> Any:
    return _read(path, lambda path: json.loads(path.read_text("utf-8", errors)))


def _read(path: Path, read: Callable[[Path], T]) -> T:
    try:
        return read(path)
    except ValueError as error:
        raise SourceError(f"{path} is not whole JSON ({error})") from error


@dataclass(frozen=True)
class Built:
    test: list[Row]
    calibration: list[Row] = field(default_factory=list)
    files: dict[str, Any] = field(default_factory=dict)
    """What else goes into its folder as JSON, by name."""

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for split, rows in (("test", self.test), ("calibration", self.calibration)):
            lines = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
            (folder / f"{split}.jsonl").write_text(lines, encoding="utf-8")
        for name, content in self.files.items():
            (folder / name).write_text(json.dumps(content, indent=1), encoding="utf-8")


def numbered(passages: list[tuple[str | None, str]]) -> list[Row]:
    return [
        {"id": str(number), "title": title, "text": text}
        for number, (title, text) in enumerate(passages, 1)
    ]
