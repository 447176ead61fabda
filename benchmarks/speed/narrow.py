"""Fewer bits and drafts, against our own default and against llama.cpp."""

import time
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

from langchain_core.messages import SystemMessage

import pickcite
from benchmarks.citations import CONVERSATION_TOKENS, texts_of
from benchmarks.harness import Row
from benchmarks.speed.engine import against_llama_cpp, decode, llama_bench, ours, prefill
from benchmarks.speed.timing import ENGINE_OPTIONS, Race, salt
from langchain_pickcite import ChatPickcite

_no_drafts = partial(patch, "pickcite.engines.cpu.scheduler.draft", return_value=[])


@cache
def _engine(model: str, quantization: str | None) -> pickcite.Engine:
    engine = pickcite.load(
        model, quantization=quantization, **ENGINE_OPTIONS | {"additional_config": {}}
    )
    ChatPickcite(engine=engine, max_tokens=12).invoke("When?", documents=["It opens at nine."])
    return engine


def _turn(race: Race, repeat: int) -> Row:
    """Each repeat takes the next answerable turn."""
    rows = race.bench.rows("mtrag_turns")
    return [row for row in rows if row["answerability"] == "answerable"][repeat]


def int8(race: Race) -> None:
    sides = [
        partial(ours, e) for e in (_engine(race.bench.engine.model, "int8"), race.bench.engine)
    ]
    with _no_drafts():
        for name, work in (("Prefill", prefill), ("Decode", decode)):
            race.run(
                f"{name} at int8, against the default",
                *(partial(work, s) for s in sides),
                "tokens/s",
            )


def drafts(race: Race, quantization: str | None = None) -> None:
    """Tokens a second of cited answers, whose prompts are already cached."""
    engine = _engine(race.bench.engine.model, quantization)
    llm = ChatPickcite(engine=engine, max_tokens=CONVERSATION_TOKENS, check_support=False)

    def answer(repeat: int) -> float:
        row = _turn(race, repeat)
        ask = partial(
            llm.invoke, [*row["history"], ("user", row["question"])], documents=texts_of(row)
        )
        ask(max_tokens=1)  # The prompt is then cached.
        started = time.perf_counter()
        return ask().usage_metadata["output_tokens"] / (time.perf_counter() - started)

    def plain(repeat: int) -> float:
        with _no_drafts():
            return answer(repeat)

    race.run(f"Cited answers in {engine.precision}, against no drafts", answer, plain, "tokens/s")


def drafts_int8(race: Race) -> None:
    drafts(race, "int8")


def llama_cpp(race: Race, gguf: Path, quantization: str) -> None:
    engine = _engine(race.bench.engine.model, quantization)
    with _no_drafts():
        against_llama_cpp(race, engine, gguf)
    llm, sizes = ChatPickcite(engine=engine, max_tokens=CONVERSATION_TOKENS), {}

    def answer(repeat: int) -> float:
        row = _turn(race, repeat)
        messages = [SystemMessage(salt()), *row["history"], ("user", row["question"])]
        started = time.perf_counter()
        reply = llm.invoke(messages, documents=texts_of(row))
        seconds = time.perf_counter() - started
        encode = engine.renderer.vocabulary.encode
        free = engine.render([*row["history"], {"role": "user", "content": row["question"]}])
        prompt = len(free.token_ids) + sum(len(encode(text)) for text in texts_of(row))
        sizes[repeat] = prompt, len(encode(str(reply.text)))
        return 1 / seconds

    def freely(repeat: int) -> float:
        prompt, written = sizes[repeat]
        flags = f"-p 0 -n 0 -pg {prompt},{written} --no-warmup"
        return llama_bench(gguf, flags) / (prompt + written)

    race.run(
        f"A whole cited answer at {quantization}, against llama.cpp",
        answer,
        freely,
        alternate=False,
    )
