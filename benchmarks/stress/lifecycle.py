"""Engines that fail, and that are opened again and again."""

import asyncio
import threading
from collections.abc import Callable
from unittest.mock import patch

import psutil

from benchmarks.stress.load import megabytes
from pickcite import Engine, EngineError, TokenizedPrompt, concurrency
from pickcite.engines import Read

READ = Read(TokenizedPrompt([1000] * 8), (5,))


def failure(load: Callable[[], Engine], waiters: int) -> str:
    fault = patch("pickcite.engines.vllm.core.Core.step", side_effect=MemoryError("injected"))
    with load() as engine, fault:
        waiting = concurrency.each(engine.aread([READ] * 20) for _ in range(waiters))
        outcomes = concurrency.run(asyncio.wait_for(waiting, 60))
    assert all(isinstance(one, EngineError) and "injected" in str(one) for one in outcomes)
    return f"{len(outcomes)} of {waiters} waiters got the error"


def cycles(load: Callable[[], Engine], count: int) -> str:
    process, left = psutil.Process(), []
    for _ in range(count):
        with load() as engine:
            assert engine.read([READ])
        left.append((round(megabytes()), threading.active_count(), process.num_fds()))
    memory, threads, files = zip(*left, strict=True)
    assert memory[-1] - memory[0] < 100, memory
    assert (threads[-1], files[-1]) <= (threads[0], files[0]), left
    return f"MB after each close: {list(memory)}"
