"""Routing through a running llama.cpp or Ollama, beside generating the label; and checking."""

import argparse
import json
from functools import partial
from statistics import mean

import httpx
from sklearn.metrics import roc_auc_score

import pickcite
from benchmarks.harness import Bench, MiniLM, Row, parser, share, shuffled
from benchmarks.judges import SETS, claim_of, is_true, labelled
from benchmarks.routing import OUT_OF_SCOPE, accuracy, classify, labels_of
from langchain_pickcite import Classifier
from pickcite.decisions import Question, Reader
from pickcite.decisions.classifier.task import INSTRUCTIONS
from pickcite.decisions.reads.glimpses import schema_of
from pickcite.decisions.reads.strategies import Names
from pickcite.engines import Read
from pickcite.verification import EngineVerifier

_WARM_UP = "Where is my parcel?"


def rows_of(bench: Bench, name: str, arguments: argparse.Namespace) -> list[Row]:
    rows = shuffled(bench.rows(name, arguments.split))
    return [row for row in rows if row["label"] != OUT_OF_SCOPE][: arguments.rows]


def report(what: str, results: list[Row]) -> None:
    print(f"{what}: {accuracy(results)}, {mean(r['seconds'] for r in results):.3f} s a row")


def routed(bench: Bench, engine: pickcite.Engine, name: str, arguments: argparse.Namespace) -> None:
    """One input at a time, with the question's prefix already cached."""
    labels = labels_of(bench, name)
    embeddings = MiniLM() if len(labels) > 20 else None
    classifier = Classifier(engine=engine, labels=labels, embeddings=embeddings)
    classifier.invoke(_WARM_UP)
    task = f"{name}-{arguments.split}-{'exact' if engine.takes_ids else 'top'}"
    report(task, bench.run(task, rows_of(bench, name, arguments), partial(classify, classifier), 1))


def generated(bench: Bench, name: str, arguments: argparse.Namespace) -> None:
    """With our own prompt and no client library, through the server's chat route."""
    question = Question.choice(INSTRUCTIONS, labels_of(bench, name))

    def label(text: str) -> str:
        layout = Names().layouts(text, question, False)[0]
        schema = {"name": "reply", "schema": schema_of(layout)}
        body = {
            "model": bench.engine.model,
            "messages": [{"role": "user", "content": layout.content}],
            "temperature": 0,
            "chat_template_kwargs": {"enable_thinking": False},
            "response_format": {"type": "json_schema", "json_schema": schema},
        }
        [choice] = client.post("/v1/chat/completions", json=body).json()["choices"]
        return str(json.loads(choice["message"]["content"])["option"])

    async def measure(row: Row) -> Row:
        return {"top": label(row["text"])}

    with httpx.Client(base_url=arguments.server, timeout=600) as client:
        label(_WARM_UP)
        task = f"{name}-{arguments.split}-generated"
        report(task, bench.run(task, rows_of(bench, name, arguments), measure, 1))


def logprobs(bench: Bench, name: str, arguments: argparse.Namespace) -> None:
    """Of the tokens that routing reads, against `--model` in this process in float32."""
    question = Question.choice(INSTRUCTIONS, labels_of(bench, name))
    reader, reads = Reader(bench.engine, "names_raw"), list[Read]()
    for row in rows_of(bench, name, arguments):
        [plan] = reader._plan_all(row["text"], [question], None)[1]
        reads += plan.reads
    served = bench.engine.read(reads)
    with pickcite.load(arguments.model, dtype="float32", max_model_len=2048) as local:
        pairs = zip(served, local.read(reads), strict=True)
        gaps = [abs(a - b) for x, y in pairs for a, b in zip(x.logprobs, y.logprobs, strict=True)]
    print(f"{len(gaps)} log-probabilities: mean gap {mean(gaps):.4f}, largest {max(gaps):.4f}")


def checking(bench: Bench, arguments: argparse.Namespace) -> None:
    """By the model alone, as without torch. The second way finds each prompt cached."""
    ways = {"exact": bench.engine, "top": pickcite.connect(arguments.server, protocol="messages")}
    verifiers = {way: EngineVerifier(engine, entailment=None) for way, engine in ways.items()}

    async def measure(row: Row) -> Row:
        (claim, sources), found = claim_of(row), {}
        for way, verifier in verifiers.items():
            [finding] = await verifier.averify([claim], sources)
            found[way] = [finding.verdict in ("supported", "no_claim"), finding.support or 0.0]
        return found

    split, count = arguments.split, arguments.rows // len(SETS)
    sets = [
        bench.run(f"{name}-{split}-checked", labelled(bench.data, name, split, count), measure, 1)
        for name in SETS
    ]
    for way in ways:
        false, true = (
            [r[way][0] for rows in sets for r in rows if is_true(r) == kind] for kind in (0, 1)
        )
        area = mean(roc_auc_score([*map(is_true, s)], [r[way][1] for r in s]) for s in sets)
        print(f"{way}: false claims pass {share(false)}, true {share(true)}, AUROC {area:.3f}")


def main() -> None:
    parts = ["exact", "generated", "top"]
    options = parser(__doc__, rows=200)
    options.add_argument("--server", required=True, metavar="URL")
    options.add_argument("--sets", nargs="+", default=["clinc_domains", "banking77"])
    options.add_argument(
        "--parts", nargs="+", default=parts, choices=[*parts, "logprobs", "checking"]
    )
    options.add_argument("--split", default="test", choices=["test", "calibration"])
    arguments = options.parse_args()
    bench = Bench(pickcite.connect(arguments.server), arguments.data, arguments.results)
    if "checking" in arguments.parts:
        checking(bench, arguments)
    for name in arguments.sets:
        if "logprobs" in arguments.parts:
            logprobs(bench, name, arguments)
        if "exact" in arguments.parts:
            routed(bench, bench.engine, name, arguments)
        if "generated" in arguments.parts:
            generated(bench, name, arguments)
        if "top" in arguments.parts:
            routed(bench, pickcite.connect(arguments.server, protocol="messages"), name, arguments)


if __name__ == "__main__":
    main()
