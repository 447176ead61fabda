"""Ten times the usual size costs about ten times as much at most."""

import random
import time
import tracemalloc
from collections.abc import Callable

from langchain_core.decisions import Noul

from langchain_pickcite import ChatPickcite, Classifier, PickciteDecisions
from pickcite import Engine

WORDS = "ferry harbour ticket dog lead deck storm refund cabin island bridge north"


def _words(count: int) -> str:
    return " ".join(random.choices(WORDS.split(), k=count))


def growth(engine: Engine, allowed: float = 20) -> str:
    """Attention is quadratic in a prompt's length, which is why more than 10 is allowed."""

    def options(count: int) -> None:
        labels = [f"{_words(2)} {n}" for n in range(count)]
        Classifier(engine=engine, labels=labels, instructions=_words(4)).invoke(_words(8))

    def questions(count: int) -> None:
        asked = {str(n): Noul(instructions=f"{_words(3)}?") for n in range(count)}
        PickciteDecisions(engine=engine).invoke({"state": _words(50), "questions": asked})

    def sources(count: int) -> None:
        documents = [f"{_words(20)}." for _ in range(count)]
        ChatPickcite(engine=engine, max_tokens=8, abstain_below=0).invoke(
            "Why?", documents=documents
        )

    def length(count: int) -> None:
        Classifier(engine=engine, labels=["sea", "land"]).invoke(_words(count))

    lines = []
    for work, usual in ((options, 10), (questions, 4), (sources, 5), (length, 120)):
        work(usual)
        small, large = _cost(work, usual), _cost(work, 10 * usual)
        seconds, memory = (b / a for a, b in zip(small, large, strict=True))
        lines.append(f"{work.__name__}: {seconds:.1f}x the time, {memory:.1f}x the memory")
        assert max(seconds, memory) < allowed, lines[-1]
    return "; ".join(lines)


def _cost(work: Callable[[int], None], size: int) -> tuple[float, int]:
    """Seconds, and the peak of what Python and NumPy allocate. The KV cache has a fixed size."""
    tracemalloc.start()
    started = time.perf_counter()
    work(size)
    cost = time.perf_counter() - started, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return cost
