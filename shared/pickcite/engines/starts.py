"""What an earlier load, here or in the parent process, means for the next one."""

import multiprocessing
import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pickcite.errors import EngineError, InputError, UnsupportedError, forked

_RESTART = "Restart Python (in a notebook, the kernel) and load again."


@dataclass
class _History:
    process: int | None = None
    """The one that has begun a load."""
    interrupted: bool = False
    half_imported: bool = False


_history = _History()


def check_not_forked() -> None:
    """torch's thread pools and CUDA do not survive a fork, so a new engine would hang too."""
    if _history.process not in (None, os.getpid()):
        raise forked()


@contextmanager
def guarded() -> Iterator[None]:
    check_not_forked()
    if getattr(multiprocessing.current_process(), "_inheriting", False):
        raise UnsupportedError(
            "A new process is running this script from its start, as vLLM's workers do on several "
            'GPUs. Load the model under `if __name__ == "__main__":`.'
        )
    if _history.half_imported:
        # Running the first half of torch or vLLM twice can crash the interpreter.
        raise EngineError(f"An earlier load was interrupted in the middle of an import. {_RESTART}")
    _history.process = os.getpid()
    try:
        yield
    except KeyboardInterrupt as interrupt:
        _history.interrupted = True
        _history.half_imported = _within_an_import(interrupt)
        raise
    except (InputError, UnsupportedError):
        raise
    except Exception as error:
        if not _history.interrupted:
            raise
        raise EngineError(
            f"{error}\nAn earlier load was interrupted, which may be the cause. {_RESTART}"
        ) from error


def _within_an_import(error: BaseException) -> bool:
    frames = traceback.walk_tb(error.__traceback__)
    if any(frame.f_code.co_name == "<module>" for frame, _ in frames):
        return True
    return error.__cause__ is not None and _within_an_import(error.__cause__)
