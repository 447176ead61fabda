"""The core is async. Sync callers run it on one background event loop, so it is written once."""

import asyncio
import os
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Generator, Iterable
from concurrent.futures import CancelledError, Future
from contextlib import aclosing
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from pickcite.errors import PickciteError, UnsupportedError

T = TypeVar("T")

_THREAD_NAME = "pickcite-sync"
_starting: dict[int, threading.Lock] = {}
_groups: ContextVar[tuple["Group", ...]] = ContextVar("pickcite_groups", default=())
_stop: ContextVar[threading.Event | None] = ContextVar("pickcite_stop", default=None)


class Group:
    """Sync calls on other threads, which never see Ctrl-C, to be cancelled together."""

    def __init__(self) -> None:
        self.cancelled = False
        self.running: set[Future[Any]] = set()

    def call(self, function: Callable[..., T], /, *arguments: Any) -> T:
        token = _groups.set((*_groups.get(), self))
        try:
            return function(*arguments)
        finally:
            _groups.reset(token)

    def cancel(self) -> None:
        """The calls that are waiting raise `KeyboardInterrupt`, and so do later ones."""
        self.cancelled = True
        for future in self.running.copy():
            future.cancel()


@cache
def _loop_of(process: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=_THREAD_NAME, daemon=True).start()
    return loop


def _loop() -> asyncio.AbstractEventLoop:
    # By process: a forked child has none of its parent's threads, which may hold the lock.
    with _starting.setdefault(os.getpid(), threading.Lock()):
        return _loop_of(os.getpid())


def start(coroutine: Coroutine[Any, Any, T]) -> Future[T]:
    """Begin `coroutine` on the background loop."""
    return asyncio.run_coroutine_threadsafe(coroutine, _loop())


def run(coroutine: Coroutine[Any, Any, T]) -> T:
    """Block until `coroutine` is done. Ctrl-C cancels it. Works inside a running event loop."""
    if threading.current_thread().name == _THREAD_NAME:
        coroutine.close()
        raise UnsupportedError("A sync pickcite call inside another would hang: await it instead.")
    future, groups = start(coroutine), _groups.get()
    try:
        for group in groups:
            group.running.add(future)
            if group.cancelled:
                future.cancel()
        return future.result()
    except CancelledError:
        if any(group.cancelled for group in groups):
            # Not an `Exception`, which a chain's retries and fallbacks would act on.
            raise KeyboardInterrupt from None
        raise
    finally:
        future.cancel()
        for group in groups:
            group.running.discard(future)


def iterate(stream: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    """Iterate `stream` from sync code. Closing or dropping the iterator closes the stream."""
    stepping = asyncio.Lock()

    async def step() -> list[T]:
        async with stepping:
            async for item in stream:
                return [item]
            return []

    async def close() -> None:
        async with stepping:
            await stream.aclose()

    loop = _loop()
    try:
        while items := run(step()):
            yield items[0]
    finally:
        # Not waited for: the garbage collector may get here on any thread, the loop's too.
        loop.call_soon_threadsafe(lambda: loop.create_task(close()))


async def ahead(stream: AsyncGenerator[T, None]) -> AsyncGenerator[T, None]:
    """The same items, from a stream that runs on while its reader is busy."""
    waiting = asyncio.Queue[list[T]]()

    async def fill() -> None:
        try:
            async with aclosing(stream):
                async for item in stream:
                    waiting.put_nowait([item])
        finally:
            waiting.put_nowait([])

    filling = asyncio.create_task(fill())
    try:
        while items := await waiting.get():
            yield items[0]
        await filling
    finally:
        filling.cancel()
        await asyncio.gather(filling, return_exceptions=True)


async def stoppable(work: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, but once it is cancelled, the work ends at its next `may_stop`."""
    token = _stop.set(flag := threading.Event())
    try:
        return await asyncio.to_thread(work)
    finally:
        flag.set()
        _stop.reset(token)


def may_stop() -> None:
    if (flag := _stop.get()) and flag.is_set():
        raise CancelledError


async def gather(awaitables: Iterable[Awaitable[T]]) -> list[T]:
    """Like `asyncio.gather`, but the first failure cancels the rest, aborting their requests."""
    tasks = [asyncio.ensure_future(awaitable) for awaitable in awaitables]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


async def each(awaitables: Iterable[Awaitable[T]]) -> list[T | PickciteError]:
    """Like `gather`, but one bad input fails alone: its error takes its result's place."""

    async def caught(awaitable: Awaitable[T]) -> T | PickciteError:
        try:
            return await awaitable
        except PickciteError as error:
            return error

    def started(awaitable: Awaitable[T]) -> asyncio.Task[T | PickciteError]:
        task = asyncio.create_task(caught(awaitable))
        if isinstance(awaitable, Coroutine):  # Or one that is cancelled before its turn would warn.
            task.add_done_callback(lambda _: awaitable.close())
        return task

    return await gather(map(started, awaitables))
