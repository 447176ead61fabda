"""Checking, on labelled claims and answers, beside word overlap and the entailment model alone."""

import argparse
import asyncio
import time
from collections.abc import Sequence
from statistics import mean

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from benchmarks.citations import cite, holds_answer, texts_of
from benchmarks.fits.evidence import agreement, touched
from benchmarks.fits.support import fit_judges
from benchmarks.harness import Bench, Row, parser, read_lines, share, shuffled
from benchmarks.judges import (
    SETS,
    Panel,
    claim_of,
    engine_judge,
    engine_of,
    entailment_judge,
    is_true,
    labelled,
)
from pickcite.chat import acheck_answer
from pickcite.verification import EngineVerifier, Finding, Source, Verifier
from pickcite.verification.corpus import Corpus
from pickcite.verification.entailment import DEFAULT
from pickcite.verification.evidence import Search
from pickcite.verification.protocol import Judge
from pickcite.verification.shipped import shipped

BINS = 10
TIMED_ROWS = 4


class Checks:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments, self.data = arguments, arguments.data
        self.entailment: Judge = entailment_judge(arguments.entailment, arguments.results)
        self.engine: Judge = engine_judge(
            arguments.model, arguments.results, arguments.quantization
        )
        self.default = Panel(self.entailment, self.engine)

    def baselines(self) -> None:
        """Word overlap is the claim's share in its evidence, fitted and cut as `support` is."""
        taught = [row for name in SETS for row in labelled(self.data, name, "calibration")]
        line = LogisticRegression(C=100).fit([*map(_overlap, taught)], [*map(is_true, taught)])
        true = line.predict_proba([_overlap(row) for row in taught if is_true(row)])[:, 1]
        enough, results = np.quantile(true, 1 / 5), {}
        for name in SETS:
            rows = self._rows(name)
            found = line.predict_proba([*map(_overlap, rows)])[:, 1]
            results[name] = [
                (is_true(row), Finding("supported" if support >= enough else "not_found", support))
                for row, support in zip(rows, found, strict=True)
            ]
        _report("Word overlap", results)
        self._claims("The entailment model alone", Panel(self.entailment))

    def claims(self) -> None:
        self._claims("Both judges", self.default)

    def engine_alone(self) -> None:
        self._claims("The engine alone", Panel(self.engine))

    def left_out(self) -> None:
        self._left_out("Both judges", self.entailment, self.engine)

    def left_out_alone(self) -> None:
        self._left_out("The entailment model alone", self.entailment)

    def _left_out(self, title: str, *judges: Judge) -> None:
        """Each set with weights that were fitted on the other three."""
        results = {}
        for name in SETS:
            others = [other for other in SETS if other != name]
            fit = asyncio.run(fit_judges(judges, self.data, others))
            results[name] = _judged(Panel(*judges, calibration=fit), self._rows(name))
        _report(f"{title}, each set left out of the fit", results)

    def evidence(self) -> None:
        rows = [row for row in read_lines(self.data / "wice" / "test.jsonl") if is_true(row)]
        pairs = zip(rows, _judged(self.default, rows), strict=True)
        found = [agreement(row, touched(row, finding.evidence)) for row, (_, finding) in pairs]
        print(
            f"wice: covers a gold set {share([covers for covers, _ in found])}, "
            f"sentence F1 {100 * mean(f1 for _, f1 in found):.0f}"
        )

    def faithful(self) -> None:
        rows = shuffled(read_lines(self.data / "mtrag_answers" / "test.jsonl"))
        marked, verifier = [], self.default
        for row in [row for row in rows if row["faithfulness"] == 4][: self.arguments.answers]:
            sources = [Source(one["text"], title=one["title"] or None) for one in row["sources"]]
            checking = acheck_answer(
                None, row["answer"], sources, question=row["question"], verifier=verifier
            )
            claims = asyncio.run(checking).answer.claims
            marked += [claim.verdict not in ("supported", "no_claim") for claim in claims]
        print(f"mtrag_answers: sentences of faithful answers that are marked {share(marked)}")

    def right_answers(self) -> None:
        """To save time, the model writes from the gold paragraph. The check has all five."""
        arguments = self.arguments
        engine = engine_of(arguments.model, arguments.quantization)
        bench = Bench(engine, self.data, arguments.results / (arguments.quantization or ""))

        async def write(row: Row) -> Row:
            gold = [one for one in row["sources"] if one["id"] == row["gold_source"]]
            return await cite(bench, row | {"sources": gold}, check_support=False, abstain_below=0)

        for name, part in (("xquad_en", 1), ("xquad_de", 2), ("xquad_zh", 2)):
            rows = bench.rows(name)[: arguments.answers // part]
            written = bench.run(f"{name}-unchecked", rows, write)
            kept = []
            for row in (row for row in written if holds_answer(row["text"], row)):
                text = row["text"].replace("[1]", f"[{row['gold_source']}]")
                checking = acheck_answer(
                    None, text, texts_of(row), question=row["question"], verifier=self.default
                )
                kept.append(bool(asyncio.run(checking).answer.markers))
            print(f"{name}: right answers that keep a marker {share(kept)}")

    def seconds(self) -> None:
        """One claim at a time, with nothing saved, after one that loads the models."""
        verifier = EngineVerifier(engine_of(self.arguments.model, self.arguments.quantization))
        _judged(verifier, self._rows(SETS[0])[-2:])
        rows = [row for name in SETS for row in self._rows(name)[:TIMED_ROWS]]
        started = time.perf_counter()
        _judged(verifier, rows)
        print(f"{(time.perf_counter() - started) / len(rows):.2f} s a claim, on {len(rows)}")

    def _rows(self, name: str) -> list[Row]:
        return labelled(self.data, name, "test", self.arguments.rows)

    def _claims(self, title: str, verifier: Verifier) -> None:
        _report(title, {name: _judged(verifier, self._rows(name)) for name in SETS})


def _overlap(row: Row) -> list[float]:
    claim, sources = claim_of(row)
    search = Search(Corpus(sources), claim, shipped().picker)
    return [search.overlap(search.within([1]))]


def _judged(verifier: Verifier, rows: Sequence[Row]) -> list[tuple[bool, Finding]]:
    async def judged(row: Row) -> tuple[bool, Finding]:
        claim, sources = claim_of(row)
        [finding] = await verifier.averify([claim], sources)
        return is_true(row), finding

    return [asyncio.run(judged(row)) for row in rows]


def calibration_error(support: Sequence[float], truth: Sequence[bool]) -> float:
    bins = np.minimum(np.multiply(support, BINS).astype(int), BINS - 1)
    return float(np.abs(np.bincount(bins, np.subtract(support, truth))).sum() / len(truth))


def _report(title: str, results: dict[str, list[tuple[bool, Finding]]]) -> None:
    """A claim passes if it gets no mark, and so also where it is taken for a remark."""
    print(title)
    areas = []
    for name, rows in (*results.items(), ("all", [r for own in results.values() for r in own])):
        truth, support = [true for true, _ in rows], [found.support or 0.0 for _, found in rows]
        false, true = (
            [found.verdict in ("supported", "no_claim") for one, found in rows if one == kind]
            for kind in (False, True)
        )
        areas.append(mean(areas) if name == "all" else roc_auc_score(truth, support))
        print(
            f"  {name}: false claims pass {share(false)}, true ones {share(true)}, "
            f"AUROC {areas[-1]:.3f}, calibration error {calibration_error(support, truth):.3f}",
            flush=True,
        )


PARTS = ("baselines", "claims", "left_out", "evidence", "faithful", "right_answers", "seconds")
ALONE = ("engine_alone", "left_out_alone")


def main() -> None:
    options = parser(__doc__, rows=100)
    options.add_argument("--parts", nargs="+", default=PARTS, choices=[*PARTS, *ALONE])
    options.add_argument("--entailment", default=DEFAULT)
    options.add_argument("--answers", type=int, default=32, help="of a set; half if translated")
    arguments = options.parse_args()
    checks = Checks(arguments)
    for part in arguments.parts:
        getattr(checks, part)()


if __name__ == "__main__":
    main()
