"""Routing through a running llama.cpp or Ollama, beside generating the label there."""

import argparse
import json
from functools import partial
from statistics import mean

import httpx

import pickcite
from benchmarks.harness import Bench, MiniLM, Row, parser, shuffled
from benchmarks.routing import OUT_OF_SCOPE, accuracy, classify, labels_of
from langchain_pickcite import Classifier
from pickcite.decisions import Question, Reader
from pickcite.decisions.classifier import INSTRUCTIONS
from pickcite.decisions.glimpses import schema_of
from pickcite.decisions.strategies import Names
from pickcite.engines import Read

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
    with pickcite.load(arguments.model, dtype="float32", max_model_len=2048) as local:
        reads: list[Read] = []
        for row in rows_of(bench, name, arguments):
            [plan] = Reader(local, "names_raw")._plan_all(row["text"], [question], None)[1]
            reads += plan.reads
        pairs = zip(bench.engine.read(reads), local.read(reads), strict=True)
        gaps = [abs(a - b) for x, y in pairs for a, b in zip(x.logprobs, y.logprobs, strict=True)]
    print(f"{len(gaps)} log-probabilities: mean gap {mean(gaps):.4f}, largest {max(gaps):.4f}")


def main() -> None:
    parts = ["exact", "generated", "top"]
    options = parser(__doc__, rows=200)
    options.add_argument("--server", required=True, metavar="URL")
    options.add_argument("--sets", nargs="+", default=["clinc_domains", "banking77"])
    options.add_argument("--parts", nargs="+", default=parts, choices=[*parts, "logprobs"])
    options.add_argument("--split", default="test", choices=["test", "calibration"])
    arguments = options.parse_args()
    bench = Bench(pickcite.connect(arguments.server), arguments.data, arguments.results)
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
