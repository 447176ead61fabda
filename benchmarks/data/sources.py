"""The downloaded files, and what a set built from them looks like."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.harness import Row, read_lines


@dataclass(frozen=True)
class Sources:
    folder: Path

    def all(self, pattern: str) -> list[Path]:
        if not (found := sorted(self.folder.rglob(pattern))):
            raise FileNotFoundError(f"there is no {pattern} under {self.folder}")
        return found

    def json(self, pattern: str) -> Any:
        return json.loads(self.all(pattern)[0].read_text(encoding="utf-8"))

    def lines(self, pattern: str) -> list[Row]:
        return read_lines(self.all(pattern)[0])


@dataclass(frozen=True)
class Built:
    test: list[Row]
    calibration: list[Row] = field(default_factory=list)
    labels: dict[str, str | None] | None = None

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for split, rows in (("test", self.test), ("calibration", self.calibration)):
            lines = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
            (folder / f"{split}.jsonl").write_text(lines, encoding="utf-8")
        if self.labels:
            (folder / "labels.json").write_text(json.dumps(self.labels, indent=1), encoding="utf-8")


def numbered(passages: list[tuple[str | None, str]]) -> list[Row]:
    return [
        {"id": str(number), "title": title, "text": text}
        for number, (title, text) in enumerate(passages, 1)
    ]
