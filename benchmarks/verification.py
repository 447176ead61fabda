"""The verifier on labelled claims and answers, beside word overlap and an entailment model."""

from collections.abc import Mapping, Sequence
from functools import partial
from statistics import mean

import regex
from sklearn.metrics import roc_auc_score

from benchmarks.citations import texts_of
from benchmarks.harness import Bench, Row, parser, seconds, share, shuffled
from pickcite import check_answer
from pickcite.chat import acheck_answer
from pickcite.citations.markers import SHAPE
from pickcite.verification import (
    Claim,
    EngineVerifier,
    EntailmentVerifier,
    Finding,
    Source,
    Verifier,
)
from pickcite.verification.evidence import Search
from pickcite.verification.index import Index

ENTAILMENT = "facebook/bart-large-mnli"


class Overlap:
    """No model: support is the share of the claim's words that its nearest evidence holds."""

    async def averify(
        self, claims: Sequence[Claim], sources: Mapping[int, Source]
    ) -> list[Finding]:
        index, findings = Index(sources), []
        for claim in claims:
            search = Search(index, claim)
            chosen = search.nearest()
            findings.append(Finding("supported", search.match(chosen), index.joined(chosen)))
        return findings


def balanced(rows: list[Row], is_true: list[bool], count: int) -> list[Row]:
    """Up to half of the rows from each kind, as one kind is rare."""
    kinds = ([r for r, t in zip(rows, is_true, strict=True) if t == kind] for kind in (True, False))
    return [row for kind in kinds for row in shuffled(kind)[: count // 2]]


async def check_claim(verifier: Verifier, row: Row) -> Row:
    [finding] = await verifier.averify([Claim(row["claim"])], {1: Source(row["source"])})
    touched = [
        number
        for number, (start, end) in enumerate(row["sentences"])
        if any(span.start < end and start < span.end for span in finding.evidence)
    ]
    return {"support": finding.support or 0.0, "verdict": finding.verdict, "touched": touched}


def claims(bench: Bench, name: str, verifier: Verifier, count: int) -> None:
    rows = bench.rows("wice")
    rows = balanced(rows, [row["label"] == "supported" for row in rows], count)
    results = bench.run(f"wice-{name}", rows, partial(check_claim, verifier))
    true = [r["label"] == "supported" for r in results]
    pairs = [
        (set(r["touched"]), list(map(set, r["gold_evidence"])))
        for r in results
        if r["label"] == "supported"
    ]
    covers = [any(gold <= found for gold in sets) for found, sets in pairs]
    f1 = mean(
        max(2 * len(g & found) / (len(g) + len(found)) for g in sets) for found, sets in pairs
    )
    auroc = roc_auc_score(true, [r["support"] for r in results])
    print(
        f"wice, {name}: AUROC {auroc:.2f} on {sum(true)} + {len(true) - sum(true)} claims, "
        f"covers a gold set {share(covers)}, sentence F1 {100 * f1:.0f}, {seconds(results)}"
    )


async def check_whole(verifier: Verifier, row: Row) -> Row:
    """An answer's score is the mean support of its claims."""
    reply = await acheck_answer(
        None, row["answer"], texts_of(row), question=row["question"], verifier=verifier
    )
    found = [claim.support for claim in reply.answer.claims if claim.support is not None]
    return {"support": mean(found or [1.0])}


def answers(bench: Bench, name: str, verifier: Verifier, count: int) -> None:
    rows = [row for row in bench.rows("mtrag_answers") if not 2 < row["faithfulness"] < 4]
    rows = balanced(rows, [row["faithfulness"] == 4 for row in rows], count)
    results = bench.run(f"mtrag_answers-{name}", rows, partial(check_whole, verifier), width=8)
    true = [r["faithfulness"] == 4 for r in results]
    auroc = roc_auc_score(true, [r["support"] for r in results])
    print(f"mtrag_answers, {name}: AUROC {auroc:.2f} on {sum(true)} + {len(true) - sum(true)}")


def unchanged(rows: Sequence[Row]) -> str:
    """Whether checking leaves all but the markers and the quotation marks as they were."""

    def prose(text: str) -> str:
        return regex.sub(rf" ?(?:{SHAPE})|[\"“”'‘’]", "", text)

    checked = (check_answer(None, r["answer"], texts_of(r), verifier=Overlap()) for r in rows)
    pairs = zip(rows, checked, strict=True)
    return share([prose(row["answer"]) == prose(reply.answer.text) for row, reply in pairs])


PARTS = {"claims": claims, "answers": answers}


def main() -> None:
    options = parser(__doc__, rows=50)
    options.add_argument("--parts", nargs="+", default=list(PARTS), choices=PARTS)
    arguments = options.parse_args()
    bench = Bench.open(arguments)
    verifiers: dict[str, Verifier] = {
        "overlap": Overlap(),
        "entailment": EntailmentVerifier(ENTAILMENT),
        "engine": EngineVerifier(bench.engine),
    }
    print(f"Only markers change: {unchanged(bench.rows('mtrag_answers'))}")
    for part in arguments.parts:
        for name, verifier in verifiers.items():
            PARTS[part](bench, name, verifier, arguments.rows)


if __name__ == "__main__":
    main()
