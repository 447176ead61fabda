"""The results so far, kept beside the output so that the same command can go on from them."""

import json
import os
from collections import deque
from collections.abc import Callable, Coroutine, Generator, Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from tqdm import tqdm

from pickcite import concurrency
from pickcite.cli import terminal

T = TypeVar("T")
R = TypeVar("R")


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


@contextmanager
def resumed(
    output: Path | None,
    job: str,
    count: int,
    unit: str,
    rest: Callable[[int], Generator[tuple[Any, bool], None, None]],
) -> Iterator[Iterator[Any]]:
    """Every result, as JSON data. With an output file, a run goes on where an earlier one stopped.

    `rest` gives the results after so many, each with whether the engine answered.
    """
    journal = Journal(output, job) if output and Journal.can_be_beside(output) else None
    if journal and journal.is_stale:
        terminal.note("the input or the options have changed, so this run starts afresh")
    elif journal and journal.done:
        terminal.note(f"resuming after {journal.done:,} of {count:,} {unit}s")
    done, unanswered = journal.done if journal else 0, False

    def fresh() -> Generator[Any, None, None]:
        nonlocal unanswered
        with closing(results):
            for result, is_answered in results:
                # That is no fault of the input, so the next run starts with it.
                unanswered = unanswered or not is_answered
                if journal and not unanswered:
                    journal.add(result)
                yield result

    results = rest(done)
    try:
        with closing(fresh()) as new, tqdm(new, total=count, initial=done, unit=unit) as bar:
            yield chain(journal.replay() if journal else (), bar)
        if journal and not unanswered:
            journal.close()
            journal.path.unlink(missing_ok=True)
    finally:
        if journal and journal.path.exists():
            journal.close()
            terminal.note("the same command will go on from where this run stopped")


def in_order(
    work: Callable[[T], Coroutine[Any, Any, R]], inputs: Iterator[T], at_once: int
) -> Generator[R, None, None]:
    """Keep the engine full, and hand on each result as soon as those before it are done."""
    running: deque[Future[R]] = deque()
    try:
        while True:
            running += map(concurrency.start, map(work, islice(inputs, at_once - len(running))))
            if not running:
                return
            yield running[0].result()
            running.popleft()
    finally:
        for future in running:
            future.cancel()


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
