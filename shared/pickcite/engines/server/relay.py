"""Runs requests on the background loop, where their connections live, for callers on any loop."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable
from concurrent.futures import Future
from contextlib import aclosing, suppress
from typing import TypeVar

from pickcite import concurrency
from pickcite.errors import EngineClosedError

T = TypeVar("T")


class Relay:
    def __init__(self) -> None:
        self._running: set[Future[None]] = set()
        self._closed = False
        self._lock = threading.Lock()

    async def call(self, start: Callable[[], Awaitable[T]]) -> T:
        async def once() -> AsyncGenerator[T, None]:
            yield await start()

        [result] = [item async for item in self.stream(once())]
        return result

    async def stream(self, source: AsyncGenerator[T, None]) -> AsyncGenerator[T, None]:
        """The source is drained at its own pace, so a slow consumer holds no connection."""
        loop, items = asyncio.get_running_loop(), asyncio.Queue[list[T]]()

        def deliver(item: list[T]) -> None:
            with suppress(RuntimeError):  # The caller's event loop has been closed.
                loop.call_soon_threadsafe(items.put_nowait, item)

        async def drain() -> None:
            async with aclosing(source):
                async for item in source:
                    deliver([item])

        with self._lock:
            if self._closed:
                raise EngineClosedError("The connection was closed.")
            self._running.add(draining := concurrency.start(drain()))
        draining.add_done_callback(lambda _: deliver([]))
        try:
            while item := await items.get():
                yield item[0]
            if draining.cancelled():
                raise EngineClosedError("The connection was closed.")
            draining.result()
        finally:
            draining.cancel()
            self._running.discard(draining)

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for running in self._running.copy():
            running.cancel()
