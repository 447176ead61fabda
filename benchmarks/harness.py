"""What the benchmarks share: arguments, data, saved results and intervals."""

import argparse
import asyncio
import json
import random
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any, TypeAlias

from langchain_core.embeddings import Embeddings
from scipy.stats import binomtest
from tqdm import tqdm

import pickcite
from benchmarks.saved_reads import keep_reads

Row: TypeAlias = dict[str, Any]

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"


def parser(description: str | None, rows: int | None) -> argparse.ArgumentParser:
    found = argparse.ArgumentParser(description=description)
    found.add_argument("data", type=Path, help="a folder of data sets: see docs/benchmarks.md")
    found.add_argument("--model", default="HuggingFaceTB/SmolLM3-3B")
    found.add_argument("--quantization", choices=["int8", "int4"])
    if rows:
        found.add_argument("--rows", type=int, default=rows)
    found.add_argument("--results", type=Path, default=Path(__file__).parent / "results")
    return found


@dataclass
class Bench:
    engine: pickcite.Engine
    data: Path
    results: Path

    @classmethod
    def open(cls, arguments: argparse.Namespace, **options: Any) -> "Bench":
        options |= {"quantization": arguments.quantization} if arguments.quantization else {}
        results = arguments.results / (arguments.quantization or "")
        return cls(pickcite.load(arguments.model, **options), arguments.data, results)

    def keeping_reads(self) -> "Bench":
        keep_reads(self.engine, self.path("reads.sqlite"))
        return self

    def rows(self, name: str, split: str = "test") -> list[Row]:
        return read_lines(self.data / name / f"{split}.jsonl")

    def path(self, name: str) -> Path:
        folder = self.results / self.engine.model.strip("/").replace("/", "--")
        folder.mkdir(parents=True, exist_ok=True)
        return folder / name

    def run(
        self,
        name: str,
        rows: Sequence[Row],
        measure: Callable[[Row], Awaitable[Row]],
        width: int = 16,
    ) -> list[Row]:
        """Measure the rows that have no saved result yet, `width` at a time, and return all."""
        path = self.path(f"{name}.jsonl")
        done = {result["id"]: result for result in read_lines(path)} if path.exists() else {}
        missing = [row for row in rows if row["id"] not in done]

        async def measure_missing() -> None:
            for start in tqdm(range(0, len(missing), width), desc=name, disable=None):
                batch, started = missing[start : start + width], time.perf_counter()
                found = await asyncio.gather(*map(measure, batch))
                seconds = (time.perf_counter() - started) / len(batch)
                with path.open("a", encoding="utf-8") as file:
                    for row, result in zip(batch, found, strict=True):
                        done[row["id"]] = {"id": row["id"], "seconds": seconds, **result}
                        file.write(json.dumps(done[row["id"]]) + "\n")

        asyncio.run(measure_missing())
        return [row | done[row["id"]] for row in rows]


def read_lines(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]


def shuffled(rows: Sequence[Row]) -> list[Row]:
    return random.Random(0).sample(list(rows), len(rows))


def share(outcomes: Sequence[object]) -> str:
    """A percentage with its 95% Wilson interval."""
    if not outcomes:
        return "no rows"
    test = binomtest(sum(map(bool, outcomes)), len(outcomes))
    low, high = test.proportion_ci(method="wilson")
    return f"{100 * test.statistic:.1f} ({100 * low:.0f}-{100 * high:.0f}, n={len(outcomes)})"


def seconds(results: Sequence[Row]) -> str:
    return f"{median(result['seconds'] for result in results):.2f} s a row"


@cache
def encoder(name: str = EMBEDDER) -> Any:
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(name)


class MiniLM(Embeddings):
    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return list(encoder().encode(texts, show_progress_bar=False).tolist())

    def embed_query(self, text: str) -> list[float]:
        return self.embed_documents([text])[0]
