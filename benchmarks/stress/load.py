"""Many callers, a full cache and an interrupt."""

import asyncio
import gc
import os
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import psutil

from pickcite import Engine, InputError, Sampling, TokenizedPrompt, concurrency
from pickcite.engines import Read

PATIENCE = 300
KINDS = ["read", "write", "read", "grammar", "cancel", "read", "write", "read", "grammar", "bad"]


def megabytes() -> float:
    gc.collect()
    return psutil.Process().memory_info().rss / 1e6


def becomes_idle(engine: Engine, seconds: float = 3) -> bool:
    deadline = time.monotonic() + seconds
    while engine._loop.unfinished and time.monotonic() < deadline:
        time.sleep(0.01)
    return not engine._loop.unfinished


async def _forced(engine: Engine, prompt: TokenizedPrompt, token: int, count: int) -> list[int]:
    stream = engine.agenerate(prompt, Sampling(max_tokens=count, logit_bias={token: 100}))
    return [id_ async for delta in stream for id_ in delta.token_ids]


def mixed_callers(engine: Engine, requests: int, callers: int) -> str:
    """Every request has a result that is its own. Needs float32, for reads that repeat."""
    prompts = [
        engine.render([{"role": "user", "content": f"Is {n * 37} even?"}]) for n in range(16)
    ]
    reads = [Read(prompt, (100 + n, 90)) for n, prompt in enumerate(prompts)]
    alone = [reading.logprobs for reading in engine.read(reads)]

    async def request(n: int, kind: str) -> None:
        prompt, read = prompts[n % 16], reads[n % 16]
        if kind == "read":
            [reading] = await engine.aread([read])
            assert all(
                abs(a - b) < 1e-3 for a, b in zip(reading.logprobs, alone[n % 16], strict=True)
            )
        elif kind == "write":
            assert await _forced(engine, prompt, 1000 + n, 3) == [1000 + n] * 3
        elif kind == "grammar":
            stream = engine.agenerate(prompt, constraint=f'root ::= "{n % 97}"')
            assert "".join([delta.text async for delta in stream]) == str(n % 97)
        elif kind == "cancel":
            task = asyncio.ensure_future(_forced(engine, prompt, 1000, 1000))
            await asyncio.sleep(n % 7 / 20)
            assert task.cancel()
        else:
            bad = TokenizedPrompt([1, 10**8]) if n % 20 < 10 else prompt
            stream = engine.agenerate(bad, constraint="root ::= ((" if bad is prompt else None)
            [outcome] = await concurrency.each([anext(stream)])
            assert isinstance(outcome, InputError)

    def call(n: int) -> str:
        bounded = asyncio.wait_for(request(n, kind := KINDS[n % 10]), PATIENCE)
        # Half of the callers bring an event loop of their own.
        (asyncio.run if n // 10 % 2 else concurrency.run)(bounded)
        return kind

    started, done, memory = time.monotonic(), Counter[str](), []
    with ThreadPoolExecutor(callers) as pool:
        for fifth in range(5):
            done.update(pool.map(call, range(fifth * requests // 5, (fifth + 1) * requests // 5)))
            memory.append(round(megabytes()))
    assert done.total() == requests
    assert becomes_idle(engine)
    assert memory[-1] - memory[1] < 100, memory
    return f"{dict(done)} in {time.monotonic() - started:.0f} s; MB after each fifth: {memory}"


def full_cache(engine: Engine) -> str:
    """Requests that together need three times the KV cache wait or are preempted, and finish."""
    cache = engine._config.cache_config
    size = cache.num_gpu_blocks * cache.block_size
    length = min(size // 4, engine.context_length - 40)
    tokens = range(1000, 1000 + 3 * size // length)
    writing = (_forced(engine, TokenizedPrompt([n] * length), n, 32) for n in tokens)
    assert concurrency.run(concurrency.gather(writing)) == [[n] * 32 for n in tokens]
    return f"{len(tokens)} requests of {length} tokens, in a cache of {size}"


def ctrl_c(call: Callable[[], object], when: Callable[[], object]) -> float:
    """Press Ctrl-C half a second after `when` first holds, and return the time of that."""
    pressed, ended = [], threading.Event()

    def press() -> None:
        while not when() and not ended.wait(0.01):
            pass
        if not ended.wait(0.5):
            pressed.append(time.monotonic())
            os.kill(os.getpid(), signal.SIGINT)

    # A process that a shell started in the background ignores the signal.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=press).start()
    try:
        call()
    except KeyboardInterrupt:
        return pressed[0]
    finally:
        ended.set()
        signal.signal(signal.SIGINT, before)
    raise AssertionError("The call ended before Ctrl-C.")


def interrupt(engine: Engine) -> str:
    reads = [Read(TokenizedPrompt([1000 + n] * 200), (5,)) for n in range(5000)]
    assert engine.read(reads[:1])  # The first request after installing compiles the kernels.
    pressed = ctrl_c(lambda: engine.read(reads), lambda: engine._loop.unfinished)
    assert becomes_idle(engine, 10)
    seconds = time.monotonic() - pressed
    assert engine.read(reads[:1])
    return f"idle {seconds:.1f} s after Ctrl-C"
