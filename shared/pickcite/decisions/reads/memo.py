"""Results that are worked out once, however many callers on whichever loops ask at once."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Hashable
from concurrent.futures import Future
from typing import Generic, TypeVar

T = TypeVar("T")

_SIZE = 1024


class Memo(Generic[T]):
    def __init__(self) -> None:
        self._results: dict[Hashable, Future[T | None]] = {}
        self._lock = threading.Lock()

    async def get(self, key: Hashable, compute: Callable[[], Awaitable[T]]) -> T:
        own: Future[T | None] = Future()
        own.set_running_or_notify_cancel()  # So that a cancelled waiter cannot cancel it.
        while (shared := self._claim(key, own)) is not own:
            # None: whoever was computing it failed or was cancelled, and another takes over.
            result = shared.result() if shared.done() else await asyncio.wrap_future(shared)
            if result is not None:
                return result
        try:
            result = await compute()
        except BaseException:
            with self._lock:
                self._results.pop(key, None)
            own.set_result(None)
            raise
        own.set_result(result)
        return result

    def _claim(self, key: Hashable, own: Future[T | None]) -> Future[T | None]:
        with self._lock:
            self._results[key] = shared = self._results.pop(key, own)
            if len(self._results) > _SIZE:
                del self._results[next(iter(self._results))]
            return shared
