"""Judges whose every read is saved, so that trying another weight or threshold runs no model."""

import hashlib
import json
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from pathlib import Path

import pickcite
from benchmarks.harness import Row, read_lines, shuffled
from pickcite.decisions import Reader
from pickcite.engines import Usage
from pickcite.text.passages import passages
from pickcite.verification import Claim, Source
from pickcite.verification.calibration import Calibration
from pickcite.verification.engine import QUESTIONS, EngineJudge
from pickcite.verification.entailment import EntailmentJudge
from pickcite.verification.protocol import Ask, Case, Judge, Role
from pickcite.verification.verifier import JudgingVerifier

SETS = ("ragtruth", "summedits", "fever_symmetric", "wice")


class SavedJudge:
    """Its model is loaded only for a read that is not saved yet."""

    variant = ""

    def __init__(self, role: Role, model: str, load: Callable[[], Judge], results: Path) -> None:
        self.role, self.model, self.owner, self._load = role, model, self, load
        self._path = results / model.strip("/").replace("/", "--") / "reads.jsonl"
        self._path.parent.mkdir(parents=True, exist_ok=True)
        saved = read_lines(self._path) if self._path.exists() else []
        self._saved = {row["key"]: row["log_odds"] for row in saved}

    @cached_property
    def _judge(self) -> Judge:
        return self._load()

    async def read(self, ask: Ask, case: Case) -> tuple[float | None, Usage]:
        prompt = QUESTIONS[ask] if self.role == "engine" else ask
        key = hashlib.sha256(repr((prompt, case)).encode()).hexdigest()[:24]
        if key not in self._saved:
            self._saved[key], _ = await self._judge.read(ask, case)
            with self._path.open("a", encoding="utf-8") as file:
                file.write(json.dumps({"key": key, "log_odds": self._saved[key]}) + "\n")
        return self._saved[key], Usage()


class Panel(JudgingVerifier):
    """A verifier with these judges, and with the shipped calibration unless one is given."""

    def __init__(self, *judges: Judge, calibration: Calibration | None = None) -> None:
        super().__init__(judges[-1].role, None, calibration and calibration.model_dump())
        self.judges = judges

    async def _judges(self) -> Sequence[Judge]:
        return self.judges


@cache
def engine_of(model: str, quantization: str | None) -> pickcite.Engine:
    return pickcite.load(model, **({"quantization": quantization} if quantization else {}))


@cache
def engine_judge(model: str, results: Path, quantization: str | None = None) -> SavedJudge:
    def load() -> Judge:
        return EngineJudge(Reader(engine_of(model, quantization)))

    return SavedJudge("engine", model, load, results / (quantization or ""))


@cache
def entailment_judge(model: str, results: Path) -> SavedJudge:
    return SavedJudge("entailment", model, lambda: EntailmentJudge(model), results)


def claim_of(row: Row) -> tuple[Claim, dict[int, Source]]:
    context = row.get("context", "")
    before = [context[start:end] for start, end in passages(context)]
    claim = Claim(row["claim"].strip(), (), "".join(before[-1:]), row.get("question", ""))
    return claim, {1: Source(row["source"])}


def is_true(row: Row) -> bool:
    return bool(row["label"] == "supported")


def labelled(data: Path, name: str, split: str, count: int | None = None) -> list[Row]:
    """As many true claims as false ones. A smaller sample is part of a larger one."""
    rows = shuffled(read_lines(data / name / f"{split}.jsonl"))
    kinds = ([row for row in rows if is_true(row) == kind] for kind in (True, False))
    return [row for pair in zip(*kinds, strict=False) for row in pair][:count]
