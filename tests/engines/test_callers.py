"""Many callers on one engine."""

import asyncio

import pytest

from benchmarks.stress.load import becomes_idle
from pickcite import InputError, Sampling, TokenizedPrompt
from pickcite.engines import Read, Scheduling
from tests.models import user

ENDLESS = 'root ::= ("a b ")+ "\\u0001"'
LONG = Sampling(max_tokens=1500)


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
