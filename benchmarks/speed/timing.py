"""Times two ways of doing the same work, in turns."""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

from benchmarks.harness import Bench

# A fixed size lets two engines share one GPU, and makes their memory comparable.
ENGINE_OPTIONS = {
    "kv_cache_memory_bytes": 2**30,
    "max_model_len": 4096,
    "gpu_memory_utilization": 0.3,
    # Work that repeats one token would flatter drafts, so they have their own rows.
    "additional_config": {"drafts": False},
}

Work = Callable[[int], float | None]
"""Takes the number of the repeat. It may return its rate, if that is not one over its time."""


@dataclass
class Race:
    bench: Bench
    repeats: int

    @property
    def dtype(self) -> str:
        return self.bench.engine.summary.split(", ")[1]

    def run(
        self, name: str, ours: Work, theirs: Work, unit: str = "", alternate: bool = True
    ) -> None:
        rates: dict[Work, list[float]] = {ours: [], theirs: []}
        for repeat in range(self.repeats):
            for work in (ours, theirs)[:: -1 if alternate and repeat % 2 else 1]:
                started = time.perf_counter()
                rate = work(repeat)
                rates[work].append(rate or 1 / (time.perf_counter() - started))
        ratios = [a / b for a, b in zip(rates[ours], rates[theirs], strict=True)]
        a, b = (
            f"{median(found):.1f} {unit}" if unit else f"{1 / median(found):.1f} s"
            for found in rates.values()
        )
        spread = f"{min(ratios):.2f}-{max(ratios):.2f}"
        print(f"{name}: {median(ratios):.2f}x ({spread}), {a} against {b}", flush=True)


def salt() -> str:
    """Put first in a prompt, it keeps an earlier repeat's cache from serving this one."""
    return f"Request {secrets.randbelow(10**6):06}."
