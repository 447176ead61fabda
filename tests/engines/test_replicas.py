"""Two real replicas behind vllm-router."""

import asyncio
import json

import pytest

import pickcite
from pickcite.engines import Read
from tests import servers
from tests.models import TINY, user


@pytest.fixture(scope="module")
def cluster(server):
    flags = ["--served-model-name=tiny", "--enable-prompt-tokens-details"]
    with (
        servers.serve(TINY, *flags) as second,
        servers.router(server, second) as router,
        pickcite.connect(router.url) as routed,
    ):
        yield routed, server, second


def test_prompts_that_share_a_prefix_go_to_the_replica_that_holds_it(cluster, engine):
    routed, *replicas = cluster

    def counted(name):
        return [replica.metric(f"prefix_cache_{name}_total") for replica in replicas]

    def read(topic, question):
        return Read(
            routed.render(user(f"A page on {topic}. " * 40 + f"Question {question}?")), (5,)
        )

    before = sum(counted("hits")), sum(counted("queries"))
    for question in range(6):
        for topic in ("ferries", "refunds", "lost dogs"):
            [reading] = routed.read([last := read(topic, question)])
    hits, queries = sum(counted("hits")) - before[0], sum(counted("queries")) - before[1]
    # Each prefix is computed once in six reads. Spread over both replicas, it would be twice.
    assert hits / queries > 0.78
    assert reading.logprobs == pytest.approx(engine.read([last])[0].logprobs, abs=1e-3)


def test_a_schema_keeps_its_order_through_the_router(cluster):
    routed, *_ = cluster
    fields = {"why": {"enum": ["é"]}, "answer": {"type": "boolean"}}
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    deltas = routed.generate(routed.render(user("Hi")), constraint=schema)
    assert list(json.loads("".join(delta.text for delta in deltas))) == ["why", "answer"]


async def test_a_batch_finishes_whole_when_a_replica_is_killed(cluster):
    routed, _, doomed = cluster
    encode = routed.renderer.vocabulary.encode
    prompts = [pickcite.TokenizedPrompt(encode(f"{n * 7919} " * 4)) for n in range(1, 13)]
    expected = [f"caller {n} counts " + " ".join("abcdefghijklmnopqrstuvwxyz") for n in range(12)]
    before = doomed.metric("generation_tokens_total")

    async def write(prompt, wanted):
        stream = routed.agenerate(prompt, constraint=f'root ::= "{wanted}"')
        return "".join([delta.text async for delta in stream])

    writing = asyncio.gather(*map(write, prompts, expected))
    while doomed.metric("generation_tokens_total") < before + 10 and not writing.done():
        await asyncio.sleep(0.02)
    assert doomed.metric("num_requests_running")
    reading = asyncio.create_task(routed.aread([Read(prompt, (5,)) for prompt in prompts]))
    await asyncio.sleep(0.02)
    doomed.kill()
    assert await writing == expected
    assert len(await reading) == len(prompts)
