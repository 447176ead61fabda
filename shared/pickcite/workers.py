"""Threads for long blocking work, which can be interrupted as Ctrl-C interrupts the main one."""

import asyncio
import atexit
import contextvars
import ctypes
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from typing import Generic, TypeVar

T = TypeVar("T")

_PATIENCE = 1.0


class _Interrupt(KeyboardInterrupt):
    """Raised inside a worker."""


class Worker(threading.Thread, Generic[T]):
    """Runs one function, and is interrupted if the interpreter exits first."""

    def __init__(self, work: Callable[[], T], name: str = "pickcite-worker") -> None:
        super().__init__(name=name, daemon=True)
        self.outcome: Future[T] = Future()
        self.outcome.set_running_or_notify_cancel()  # So that a cancelled waiter cannot cancel it.
        self._work, self._variables = work, contextvars.copy_context()
        self._working, self._deciding = True, threading.Lock()
        atexit.register(self.stop)
        self.start()

    def run(self) -> None:
        with suppress(_Interrupt):  # It may arrive just as the work ends.
            try:
                self.outcome.set_result(self._variables.run(self._work))
            except _Interrupt as interrupt:
                # A KeyboardInterrupt would end the event loop of whoever waits.
                cancelled = CancelledError()
                cancelled.__cause__ = interrupt
                self.outcome.set_exception(cancelled)
            except BaseException as error:
                self.outcome.set_exception(error)
            with self._deciding:
                self._working = False
        del self._work  # So that whoever keeps the worker does not keep what it worked on.
        atexit.unregister(self.stop)

    def interrupt(self) -> None:
        """Like Ctrl-C, it takes effect when native code next returns to Python."""
        with self._deciding:
            if self._working and self.ident and self.is_alive():
                self._working = False
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(self.ident), ctypes.py_object(_Interrupt)
                )

    def stop(self) -> None:
        """Interrupt it, and give it a moment to unwind."""
        self.interrupt()
        self.join(_PATIENCE)

    async def wait(self) -> T:
        """Cancelling the wait leaves the work running."""
        return await asyncio.wrap_future(self.outcome)
