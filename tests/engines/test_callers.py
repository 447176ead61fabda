"""Many callers on one engine."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from pickcite import InputError, Sampling, TokenizedPrompt
from pickcite.engines import Read, Scheduling
from tests.models import becomes_idle, user

ENDLESS = 'root ::= ("a b ")+ "\\u0001"'
LONG = Sampling(max_tokens=1500)


def test_32_mixed_callers_each_get_their_own_result(engine):
    reads = [Read(engine.render(user(f"Is {n * 37} even?")), (32 + n, 90)) for n in range(32)]
    alone = {n: engine.read([reads[n]])[0].logprobs for n in range(32) if n % 4 < 2}

    def call(n):
        prompt, grammar = reads[n].prompt, f'root ::= "caller {n}"'

        async def stream():
            return [delta async for delta in engine.agenerate(prompt, constraint=grammar)]

        if n % 4 < 2:
            [reading] = asyncio.run(engine.aread([reads[n]])) if n % 4 else engine.read([reads[n]])
            return reading.logprobs
        deltas = (
            asyncio.run(stream()) if n % 4 == 2 else engine.generate(prompt, constraint=grammar)
        )
        return "".join(delta.text for delta in deltas)

    with ThreadPoolExecutor(32) as pool:
        for n, result in enumerate(pool.map(call, range(32))):
            assert result == (pytest.approx(alone[n], abs=1e-3) if n in alone else f"caller {n}")


def test_dropping_a_stream_aborts_its_request(engine):
    stream = engine.generate(engine.render(user("Go on.")), LONG, constraint=ENDLESS)
    assert [next(stream).finish_reason for _ in range(3)] == [None] * 3
    assert not becomes_idle(engine, 0.1)
    del stream
    assert becomes_idle(engine)


async def test_cancelling_a_task_aborts_its_request(engine):
    started = asyncio.Event()

    async def consume():
        async for _ in engine.agenerate(engine.render(user("Go on.")), LONG, constraint=ENDLESS):
            started.set()

    task = asyncio.create_task(consume())
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert becomes_idle(engine)


def test_a_bad_request_fails_alone(engine, tmp_path):
    prompt = engine.render(user("Count."))
    good = engine.generate(prompt, constraint='root ::= "one two three four five six seven"')
    first = next(good)
    for bad in (
        lambda: list(engine.generate(prompt, constraint="root ::= ((")),
        lambda: list(engine.generate(prompt, Sampling(logit_bias={10**7: 1}))),
        lambda: engine.read([Read(prompt, (10**7,))]),
        lambda: engine.read([Read(TokenizedPrompt([1, -5]), (1,))]),
        lambda: engine.read([Read(TokenizedPrompt([1], exact=False), (1,))]),
        lambda: engine.read([Read(prompt, (1,))], Scheduling(lora=str(tmp_path))),
    ):
        with pytest.raises(InputError):
            bad()
    assert first.text + "".join(d.text for d in good) == "one two three four five six seven"


async def test_a_lower_priority_number_overtakes_the_queue(engine):
    finished = []

    async def read(n, priority):
        await engine.aread([Read(prompts[n], (1,))], Scheduling(priority=priority))
        finished.append(n)

    prompts = [engine.render(user(f"{n} " * 40)) for n in range(8)]
    await asyncio.gather(*(read(n, -1 if n == 7 else 0) for n in range(8)))
    assert finished.index(7) < 3
