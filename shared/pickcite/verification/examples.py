"""The calibration of any model: the shipped one, or a fit on bundled examples, kept on disk."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import TypeAlias
from weakref import WeakKeyDictionary

from pydantic import BaseModel, ValidationError
from tqdm import tqdm

from pickcite import concurrency
from pickcite.decisions.reads.memo import Memo
from pickcite.saving import cache_folder, replacing
from pickcite.verification.calibration import Calibration, Reads
from pickcite.verification.corpus import Corpus
from pickcite.verification.protocol import Ask, Case, Judge
from pickcite.verification.shipped import bundled, shipped
from pickcite.verification.source import Source
from pickcite.verification.wording import read_wording

Rows: TypeAlias = dict[Ask, list[tuple[Reads, bool]]]

# Batches and drafts move reads by less than this on average, even at 4 bits. Other weights do more.
_SAME_READ, _PROBES = 0.5, 4

_known: WeakKeyDictionary[object, Memo[Calibration]] = WeakKeyDictionary()


class _Kept(BaseModel):
    probes: list[float]
    """The judge's reads of a few examples, as other weights may be served under the same name."""
    calibration: Calibration


def name_of(judges: Sequence[Judge]) -> str:
    return " + ".join(judge.model + judge.variant for judge in judges)


async def calibration_of(judges: Sequence[Judge]) -> Calibration:
    """The examples are too easy to weigh two judges, so an unknown pair is two calibrations."""
    if found := shipped().calibrations.get(name := name_of(judges)):
        return found
    *others, judge = judges
    if others:
        first, last = await calibration_of(others), await calibration_of([judge])
        return Calibration(scales=first.scales | last.scales)
    return await _known.setdefault(judge.owner, Memo()).get(name, lambda: _kept(judge))


async def read_examples(judges: Sequence[Judge]) -> Rows:
    listed = list(_examples())

    async def read(ask: Ask, case: Case) -> Reads:
        found = {judge.role: (await judge.read(ask, case))[0] for judge in judges}
        bar.update()
        opinions = {role: log_odds for role, log_odds in found.items() if log_odds is not None}
        return {**read_wording(case.statement), **opinions} if ask == "states" else opinions

    doing = f"pickcite: calibrating {judges[-1].model} for checking, once"
    with tqdm(total=len(listed), desc=doing, unit="example") as bar:
        found = await concurrency.gather(read(ask, case) for ask, case, _ in listed)
    rows: Rows = {}
    for (ask, _, truth), reads in zip(listed, found, strict=True):
        rows.setdefault(ask, []).append((reads, truth))
    return rows


def fitted(rows: Rows) -> Calibration:
    calibration = Calibration(scales={})
    for ask, own in rows.items():
        calibration = calibration.refitted(ask, own)
    return calibration


async def _kept(judge: Judge) -> Calibration:
    first, path = islice(_examples(), _PROBES), _path(name_of([judge]))
    probes = [(await judge.read(ask, case))[0] or 0.0 for ask, case, _ in first]
    with suppress(OSError, ValidationError):
        kept = _Kept.model_validate_json(path.read_bytes())
        if fmean(abs(a - b) for a, b in zip(kept.probes, probes, strict=False)) < _SAME_READ:
            return kept.calibration
    calibration = fitted(await read_examples([judge]))
    with suppress(OSError):  # With no folder to write to, the next process fits it again.
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(_Kept(probes=probes, calibration=calibration).model_dump_json().encode())
    return calibration


def _path(name: str) -> Path:
    """A release that changes a prompt ships other fits too, and so starts afresh."""
    depends_on = json.dumps(
        [name, bundled("examples"), bundled("wording"), shipped().model_dump_json()]
    )
    digest = hashlib.sha256(depends_on.encode()).hexdigest()[:32]
    return cache_folder("calibrations") / f"{digest}.json"


def _examples() -> Iterator[tuple[Ask, Case, bool]]:
    data = bundled("examples")
    for source in data["sources"]:
        corpus = Corpus({1: Source(source["text"])})
        evidence = corpus.in_place(corpus.positions[1])
        for verdict in ("supported", "contradicted", "partly_supported", "not_found"):
            for claim in source.get(verdict, ()):
                case = Case(evidence, claim)
                yield "supports", case, verdict == "supported"
                if verdict != "supported":
                    yield "contradicts", case, verdict == "contradicted"
    for kind in ("facts", "remarks"):
        for sentence in data[kind]:
            yield "states", Case("", sentence), kind == "facts"
