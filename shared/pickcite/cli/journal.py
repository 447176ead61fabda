"""The results so far, kept beside the output so that the same command can go on from them."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO


class Journal:
    """A line that identifies the job, and then a line for each finished row."""

    def __init__(self, output: Path, job: str) -> None:
        self.path = output.with_name(f".{output.name}.resume")
        self._job = job.encode() + b"\n"
        self._file: BinaryIO | None = None
        self.done = self._size = 0
        self.is_stale = False
        """Whether one was left by a run with another input or other options."""
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            self.is_stale = file.readline() != self._job
            self._size = 0 if self.is_stale else len(self._job)
            for line in () if self.is_stale else file:
                if line.endswith(b"\n"):  # The last may have been cut.
                    self.done, self._size = self.done + 1, self._size + len(line)

    @staticmethod
    def can_be_beside(output: Path) -> bool:
        return (output.is_file() or not output.exists()) and os.access(output.parent, os.W_OK)

    def replay(self) -> Iterator[Any]:
        if self.done:
            with self.path.open("rb") as file:
                file.readline()
                yield from (json.loads(file.readline()) for _ in range(self.done))

    def add(self, result: object) -> None:
        if self._file is None:
            self._file = open(self.path, "ab", buffering=0, opener=_private)  # noqa: SIM115
            self._file.truncate(self._size)
            self._file.write(b"" if self._size else self._job)
        self._file.write(json.dumps(result).encode() + b"\n")

    def close(self) -> None:
        if self._file:
            self._file.close()


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
