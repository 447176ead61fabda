"""The engine against bare vLLM, transformers and llama.cpp, and against the machine's limits."""

import json
import random
import subprocess
import time
from collections.abc import Callable, Coroutine
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from transformers import AutoModelForCausalLM

from benchmarks.speed.timing import ENGINE_OPTIONS, Race, salt
from langchain_pickcite import ChatPickcite
from pickcite import Engine, Sampling, TokenizedPrompt, concurrency
from pickcite.engines import Read
from pickcite.engines.vllm.isolation import isolated_start

PREFILL, DECODE, LONG_PROMPT = 512, 32, 2700
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# Forcing one ordinary token gives every side the same number of tokens to write.
FORCED = {1000: 100.0}

Generate = Callable[[list[tuple[int, int]]], None]
"""Runs requests, each given by the tokens of its prompt and of its reply."""


def _ids(count: int) -> list[int]:
    return [random.randrange(1000, 30_000) for _ in range(count)]


def ours(engine: Engine, sizes: list[tuple[int, int]]) -> None:
    async def one(prompt: int, reply: int) -> None:
        sampling = Sampling(max_tokens=reply, logit_bias=FORCED)
        async for _ in engine.agenerate(TokenizedPrompt(_ids(prompt)), sampling):
            pass

    concurrency.run(concurrency.gather(one(*size) for size in sizes))


def _seconds(generate: Generate, sizes: list[tuple[int, int]]) -> float:
    started = time.perf_counter()
    generate(sizes)
    return time.perf_counter() - started


def prefill(generate: Generate, repeat: int) -> float:
    return PREFILL / _seconds(generate, [(PREFILL, 1)])


def decode(generate: Generate, repeat: int) -> float:
    return DECODE / (_seconds(generate, [(4, DECODE + 1)]) - _seconds(generate, [(4, 1)]))


def _transformers(race: Race) -> Generate:
    model = AutoModelForCausalLM.from_pretrained(race.bench.engine.model, dtype=race.dtype)
    model.to(DEVICE)

    def generate(sizes: list[tuple[int, int]]) -> None:
        width, longest = map(max, zip(*sizes, strict=True))
        ids = torch.tensor([[0] * (width - n) + _ids(n) for n, _ in sizes], device=DEVICE)
        lengths = {"min_new_tokens": longest, "max_new_tokens": longest}
        model.generate(
            ids, attention_mask=ids > 0, do_sample=False, pad_token_id=0, **lengths
        ).cpu()

    generate([(8, 2)])
    return generate


def one_stream(race: Race) -> None:
    sides = partial(ours, race.bench.engine), _transformers(race)
    for name, work in (("Prefill", prefill), ("Decode", decode)):
        own, theirs = (partial(work, side) for side in sides)
        race.run(f"{name}, against transformers", own, theirs, "tokens/s")


def mixed(race: Race) -> None:
    draw, theirs = random.Random(0), _transformers(race)
    sizes = [(draw.randint(16, 256), draw.randint(1, 64)) for _ in range(32)]
    own = partial(ours, race.bench.engine)
    race.run("32 mixed, against transformers", lambda _: own(sizes), lambda _: theirs(sizes))


def llama_bench(gguf: Path, flags: str) -> float:
    """Tokens a second."""
    flags += f" -t {torch.get_num_threads()} -fa 1 -r 1 -o json"
    command = ["llama-bench", "-m", gguf, *flags.split()]
    return float(
        json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))[0]["avg_ts"]
    )


def against_llama_cpp(race: Race, engine: Engine, gguf: Path) -> None:
    for name, work, flags in (
        ("Prefill", prefill, f"-p {PREFILL} -n 0"),
        ("Decode", decode, f"-p 0 -n {DECODE}"),
    ):
        sides = (
            partial(work, partial(ours, engine)),
            lambda _, flags=flags: llama_bench(gguf, flags),
        )
        race.run(f"{name} in {engine.precision}, against llama.cpp", *sides, "tokens/s")


def wait(race: Race) -> None:
    """Of a short read that comes just after a long prompt."""
    engine = race.bench.engine

    def read(tokens: int) -> Coroutine[Any, Any, object]:
        return engine.aread([Read(TokenizedPrompt(_ids(tokens)), (0,))])

    started, long = time.perf_counter(), concurrency.start(read(LONG_PROMPT))
    time.sleep(0.2)
    short = _seconds(lambda _: concurrency.run(read(32)), [])
    long.result()
    whole = time.perf_counter() - started
    step = whole * engine._config.scheduler_config.max_num_batched_tokens / LONG_PROMPT
    print(f"A read waits {short:.1f} s, or {short / step:.1f} steps, of the prompt's {whole:.1f} s")


def wrappers(race: Race) -> None:
    from vllm import LLM, SamplingParams, envs

    engine = race.bench.engine
    scheduler = engine._config.scheduler_config
    alike = {name: getattr(scheduler, name) for name in ("max_num_batched_tokens", "max_num_seqs")}
    # A forked child would inherit our engine's process groups, and crash on them.
    with isolated_start(), patch.object(envs, "VLLM_WORKER_MULTIPROC_METHOD", "spawn"):
        bare = LLM(engine.model, **ENGINE_OPTIONS, **alike)
    llm = ChatPickcite(engine=engine, max_tokens=DECODE, logit_bias=FORCED)
    params = SamplingParams(max_tokens=DECODE, temperature=0, logit_bias=FORCED)
    questions = [row["question"] for row in race.bench.rows("xquad_en")[:32]]
    chats = [
        [[{"role": "user", "content": f"{salt()} {question}"}] for question in questions]
        for _ in range(race.repeats + 1)
    ]
    render = partial(engine.render, chat_template_kwargs=llm.template_arguments)
    ids = [[{"prompt_token_ids": render(chat).token_ids} for chat in batch] for batch in chats]

    def own(repeat: int) -> None:
        llm.batch(chats[repeat])

    def theirs(repeat: int) -> None:
        bare.generate(ids[repeat], params, use_tqdm=False)

    own(-1)
    theirs(-1)
    race.run("Wrappers, against bare vLLM", own, theirs)
    bare.llm_engine.engine_core.shutdown()


def limits(race: Race) -> None:
    """The most that a pass over the weights could do here. It leaves out attention."""
    dtype = getattr(torch, race.dtype)
    with torch.device("meta"):
        config = race.bench.engine._config.model_config.hf_config
        model = AutoModelForCausalLM.from_config(config)
    table = model.get_input_embeddings().num_embeddings * config.hidden_size
    body = sum(p.numel() for p in model.parameters() if p.numel() != table)
    square = torch.randn(2048, 2048, dtype=dtype, device=DEVICE)
    memory = torch.ones(2**28, device=DEVICE)

    def fastest(work: Callable[[], torch.Tensor]) -> float:
        return min(_seconds(lambda _: work().flatten()[0].item(), []) for _ in range(5))

    flops, bandwidth = 2 * 2048**3 / fastest(lambda: square @ square.T), 2**30 / fastest(memory.sum)
    print(f"Matrix products: {flops / 1e9:.0f} GFLOP/s, or {flops / (2 * body):.0f} tokens/s")
    # The CPU platform holds 16-bit checkpoints in 16 bits, whatever it computes in.
    print(f"Memory: {bandwidth / 1e9:.0f} GB/s, or {bandwidth / (2 * (body + table)):.1f} tokens/s")
