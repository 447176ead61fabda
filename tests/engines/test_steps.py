"""What the CPU platform puts into a step: drafts, and short reads beside long prompts."""

import asyncio

import pytest

from pickcite.engines import Read, Sampling, Scheduling
from pickcite.engines.cpu.drafts import draft
from tests.models import user

TEXT = "The ferry to Hiddensee leaves Stralsund at nine, and returns at half past five. "
COPY = user(f"Repeat this text exactly, three times:\n\n{TEXT}")
GRAMMAR = r'root ::= ([A-Za-z ,]{1,90} " [1]. "){2,3}'


@pytest.mark.parametrize(
    ("tokens", "most", "expected"),
    [
        ([1, 2, 3], 7, []),
        ([1, 2, 3, 4, 1], 7, [2]),
        ([1, 2, 3, 4, 5, 6, 7, 9, 3, 8, 1, 2, 3], 7, [4, 5, 6]),
        ([1, 2, 3, 4, 5, 6, 7, 1, 2, 3], 2, [4, 5]),
        ([1, 5, 1, 6, 1], 7, [6]),
    ],
)
def test_a_draft_follows_the_longest_match_and_is_as_long(tokens, most, expected):
    assert draft(tokens, most) == expected


@pytest.fixture
def steps(engine, monkeypatch):
    """For each step that the engine takes, the tokens of each request."""
    from pickcite.engines.cpu.scheduler import CpuScheduler

    taken, schedule = [], CpuScheduler.schedule

    def recorded(self, *args, **kwargs):
        output = schedule(self, *args, **kwargs)
        if output.num_scheduled_tokens:  # The engine only polls while a grammar compiles.
            taken.append(output.num_scheduled_tokens)
        return output

    monkeypatch.setattr(CpuScheduler, "schedule", recorded)
    return taken


@pytest.mark.parametrize(
    ("options", "grammar"),
    [
        ({}, None),
        ({}, GRAMMAR),
        ({"temperature": 0.4, "seed": 3, "top_k": 20}, None),
        ({"stop": ["half past"]}, None),
    ],
)
async def test_drafts_save_steps_and_change_no_reply(engine, steps, monkeypatch, options, grammar):
    async def written(max_tokens):
        sampling = Sampling(max_tokens=max_tokens, **options)
        stream = engine.agenerate(engine.render(COPY), sampling, constraint=grammar)
        return "".join([delta.text async for delta in stream])

    async def both():
        steps.clear()
        return await asyncio.gather(written(40), written(23)), len(steps)

    await written(1)
    drafted, with_drafts = await both()
    monkeypatch.setattr("pickcite.engines.cpu.scheduler.draft", lambda *_: [])
    plain, without = await both()
    assert drafted == plain
    assert "Stralsund" in plain[0]
    assert with_drafts < 0.8 * without


def numbers(start, count):
    return user(" ".join(map(str, range(start, start + count))))


@pytest.mark.parametrize(("start", "size", "priority"), [(1000, 2, 0), (2000, 30, -1)])
async def test_a_short_or_urgent_read_passes_a_long_prompt(engine, steps, start, size, priority):
    long = asyncio.ensure_future(engine.aread([Read(engine.render(numbers(start, 200)), (1,))]))
    while not steps:
        await asyncio.sleep(0.01)
    read = Read(engine.render(numbers(start + 500, size)), (1,))
    await engine.aread([read], Scheduling(priority=priority))
    assert not long.done()
    await long


async def test_reads_that_share_a_long_prompt_still_compute_it_once(engine, steps):
    prompt = engine.render(numbers(3000, 100))
    reads = [Read(prompt, (1,), (5,) * length) for length in (30, 1, 2, 3)]
    await asyncio.gather(engine.aread(reads), engine.aread([Read(engine.render(user("?")), (1,))]))
    assert sum(sum(step.values()) for step in steps) < len(prompt.token_ids) + 80
