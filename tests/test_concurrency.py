import asyncio
import queue
import threading

import pytest

from pickcite import InputError, UnsupportedError, concurrency
from pickcite.decisions.reads.memo import Memo


async def test_sync_code_runs_inside_an_event_loop_as_in_a_notebook():
    assert concurrency.run(asyncio.sleep(0, "done")) == "done"


def test_a_sync_call_inside_another_is_an_error_and_not_a_hang():
    async def outer():
        concurrency.run(asyncio.sleep(0))

    with pytest.raises(UnsupportedError, match="await it"):
        concurrency.run(outer())


def test_dropping_an_iterator_closes_its_stream():
    closed = threading.Event()

    async def stream():
        try:
            while True:
                yield 1
        finally:
            closed.set()

    assert next(concurrency.iterate(stream())) == 1
    assert closed.wait(2)


async def test_the_first_failure_cancels_the_rest():
    async def fail():
        raise InputError("bad")

    slow = asyncio.ensure_future(asyncio.sleep(60))
    with pytest.raises(InputError):
        await concurrency.gather([slow, fail()])
    await asyncio.sleep(0)
    assert slow.cancelled()


async def test_a_memo_computes_once_and_survives_a_cancelled_owner():
    memo, calls = Memo(), []

    async def compute():
        calls.append(1)
        await asyncio.sleep(0.02)
        return "value"

    owner, *waiters = (asyncio.ensure_future(memo.get("key", compute)) for _ in range(4))
    await asyncio.sleep(0.005)
    owner.cancel()
    assert await asyncio.gather(*waiters) == ["value"] * 3
    assert len(calls) == 2


async def test_cancelled_work_on_a_thread_ends_where_it_may_stop():
    started, go_on, steps = threading.Event(), threading.Event(), queue.SimpleQueue()

    def work():
        started.set()
        go_on.wait()
        try:
            concurrency.may_stop()
            steps.put("went on")
        finally:
            steps.put("ended")

    task = asyncio.create_task(concurrency.stoppable(work))
    await asyncio.to_thread(started.wait)
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
    go_on.set()
    assert steps.get(timeout=5) == "ended"
    await concurrency.stoppable(work)
    assert steps.get(timeout=5) == "went on"
