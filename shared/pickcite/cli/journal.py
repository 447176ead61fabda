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

from filelock import FileLock, Timeout
from tqdm import tqdm

from pickcite import concurrency
from pickcite.cli import terminal
from pickcite.errors import InputError

T = TypeVar("T")
R = TypeVar("R")


class Journal:
    """A line that identifies the job, and then a line for each finished row, with its number."""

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
                # The last may have been cut, and on a disk without locks two runs may have written.
                if not line.endswith(b"]\n") or not line.startswith(b"[%d, " % self.done):
                    break
                self.done, self._size = self.done + 1, self._size + len(line)

    @staticmethod
    def can_be_beside(output: Path) -> bool:
        return (output.is_file() or not output.exists()) and os.access(output.parent, os.W_OK)

    def replay(self) -> Iterator[Any]:
        if self.done:
            with self.path.open("rb") as file:
                file.readline()
                yield from (json.loads(line)[1] for line in islice(file, self.done))

    def add(self, number: int, result: object) -> None:
        if self._file is None:
            self._file = open(self.path, "ab", buffering=0, opener=_private)  # noqa: SIM115
            self._file.truncate(self._size)
            self._file.write(b"" if self._size else self._job)
        self._file.write(json.dumps([number, result]).encode() + b"\n")

    def close(self) -> None:
        if self._file:
            self._file.close()


@contextmanager
def resumed(
    output: Path | None,
    job: str,
    count: int,
    unit: str,
    rest: Callable[[int], Generator[Any, None, None]],
) -> Iterator[Iterator[Any]]:
    """Every result, as JSON data. With an output file, a run goes on where an earlier one stopped.

    `rest` gives the results after so many.
    """
    target = Path(os.path.realpath(output)) if output else None
    if target is None or not Journal.can_be_beside(target):
        with closing(rest(0)) as results, tqdm(results, total=count, unit=unit) as bar:
            yield iter(bar)
        return

    def kept(results: Iterator[Any]) -> Iterator[Any]:
        for number, result in enumerate(results, journal.done):
            journal.add(number, result)
            yield result

    with _alone(target), closing(Journal(target, job)) as journal:
        if journal.is_stale:
            terminal.note("the input or the options have changed, so this run starts afresh")
        elif journal.done:
            terminal.note(f"resuming after {journal.done:,} of {count:,} {unit}s")
        try:
            with (
                closing(rest(journal.done)) as results,
                tqdm(kept(results), total=count, initial=journal.done, unit=unit) as bar,
            ):
                yield chain(journal.replay(), bar)
            journal.close()
            journal.path.unlink(missing_ok=True)
        finally:
            if journal.path.exists():
                terminal.note("the same command will go on from where this run stopped")


@contextmanager
def _alone(output: Path) -> Iterator[None]:
    """The system lifts the lock when a process ends, however it ends."""
    lock = FileLock(output.with_name(f".{output.name}.lock"), blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another run is writing {output}. Let it end, or stop it.") from None
    try:
        yield
    finally:
        with suppress(OSError):
            os.unlink(lock.lock_file)
        lock.release()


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
