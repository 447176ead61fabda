"""Routers on conversations, negations and unrelated inputs, and the test for drift."""

import random
import tomllib
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from benchmarks import conversations
from benchmarks.harness import Bench, MiniLM, Row, encoder, parser, share, shuffled
from benchmarks.routing import OUT_OF_SCOPE, accuracy, classify, examples_of, labels_of
from langchain_pickcite import Classifier

DOMAINS = "clinc_domains"
TRIALS, BATCH, NEW = 100, 200, 40


def rows_of(bench: Bench, name: str, split: str) -> list[Row]:
    return [row for row in shuffled(bench.rows(name, split)) if row["label"] != OUT_OF_SCOPE]


def fitted(
    bench: Bench, labels: dict[str, str | None], examples: Sequence[Row], **more
) -> Classifier:
    own = [row for row in examples if row["label"] in labels]
    classifier = Classifier(engine=bench.engine, labels=labels, embeddings=MiniLM(), **more)
    return classifier.fit(
        [row["text"] for row in own], [row["label"] for row in own], progress=False
    )


def chats(bench: Bench, split: str, count: int) -> None:
    labels, rows = labels_of(bench, DOMAINS), rows_of(bench, DOMAINS, split)
    classifier = Classifier(engine=bench.engine, labels=labels, embeddings=MiniLM())
    for build in (conversations.changing, conversations.replying):
        made, task = build(rows, split)[:count], f"{split}-{build.__name__}"
        whole = bench.run(task, made, partial(classify, classifier))
        lone = [row | {"text": row["alone"]} for row in made]
        alone = bench.run(f"{task}-alone", lone, partial(classify, classifier))
        pairs = list(zip(whole, alone, strict=True))
        kept = [one["top"] == one["label"] for one, bare in pairs if bare["top"] == bare["label"]]
        print(f"{build.__name__}: right {accuracy(whole)}, the message alone {accuracy(alone)}")
        print(f"  right where the message alone is: {share(kept)}")


def negations(bench: Bench, split: str, count: int) -> None:
    routers = tomllib.loads(Path(__file__).with_name("negations.toml").read_text("utf-8"))[split]
    found: list[Row] = []
    for name, router in routers.items():
        fields = ("label", "ruled_out", "text")
        rows = [
            dict(zip(fields, map(str.strip, line.split("|")), strict=True), id=at)
            for at, line in enumerate(router["messages"].strip("\n").split("\n"))
        ]
        options = {"labels": router["routes"], "embeddings": MiniLM(), "none_of_these": True}
        classifier = Classifier(engine=bench.engine, **options)
        found += bench.run(f"{split}-negations-{name}", rows, partial(classify, classifier))
    kinds = {
        "one ruled out, another wanted": (True, True),
        "one ruled out, none wanted": (False, True),
        "none ruled out": (True, False),
    }
    for kind, given in kinds.items():
        rows = [row for row in found if (bool(row["label"]), bool(row["ruled_out"])) == given]
        routes = [(row["top"] if row["answered"] else "", row) for row in rows]
        right = share([route == row["label"] for route, row in routes])
        taken = share([route == row["ruled_out"] != "" for route, row in routes])
        print(f"{kind}: right {right}, the ruled-out route {taken}")


def default(bench: Bench, split: str, count: int) -> None:
    """Three routers of three domains each. Half of the unrelated inputs are of other domains."""
    labels, rows = labels_of(bench, DOMAINS), rows_of(bench, DOMAINS, split)
    outside = [
        r
        for name in (DOMAINS, "clinc150")
        for r in bench.rows(name, split)
        if r["label"] == OUT_OF_SCOPE
    ]
    names, each = random.Random(0).sample(sorted(labels), 9), -(-count // 3)
    found: dict[str, list[bool]] = {"good": [], "out of scope": [], "of other domains": []}
    for number in range(3):
        own = {name: labels[name] for name in names[number::3]}
        router = fitted(bench, own, examples_of(bench, DOMAINS), none_of_these=True)
        start = number * each // 2
        inputs = (
            [row for row in rows if row["label"] in own][:each],
            (outside * 2)[start : start + each // 2],
            [row for row in rows if row["label"] not in own][start : start + each - each // 2],
        )
        for kind, some in zip(found, inputs, strict=True):
            results = bench.run(f"{split}-default-{number}", some, partial(classify, router))
            found[kind] += [not result["answered"] for result in results]
    found["unrelated"] = found["out of scope"] + found["of other domains"]
    print(
        "the default is taken by:", *(f"{k} {share(one)}" for k, one in found.items()), sep="\n  "
    )


def drift(bench: Bench, split: str, count: int) -> None:
    """Each trial holds other labels back as the new kind. The language model has no part in it."""
    embed = cache(lambda text: encoder().encode(text, show_progress_bar=False))
    for name, held, each in ((DOMAINS, 1, 20), (DOMAINS, 1, 10), ("banking77", 7, 10)):
        labels, rows, chance = labels_of(bench, name), rows_of(bench, name, split), random.Random(0)
        alarms: dict[str, list[bool]] = {"a fifth is new": [], "familiar": [], "another mix": []}
        for _ in range(TRIALS if name == DOMAINS else TRIALS // 5):
            new = chance.sample(sorted(labels), held)
            known = {label: about for label, about in labels.items() if label not in new}
            pool = chance.sample(given := rows_of(bench, name, "calibration"), len(given))
            examples = [r for one in known for r in [r for r in pool if r["label"] == one][:each]]
            classifier = Classifier(
                model="none", labels=known, embeddings=lambda texts: list(map(embed, texts))
            ).fit([r["text"] for r in examples], [r["label"] for r in examples], max_reads=0)
            usual = [row for row in chance.sample(rows, len(rows)) if row["label"] in known]
            odd = chance.sample(some := [r for r in rows if r["label"] in new], min(NEW, len(some)))
            common = chance.sample(sorted(known), len(known) // 3)
            skewed = sorted(usual, key=lambda row: row["label"] not in common)
            batches = (usual[: BATCH - len(odd)] + odd, usual[:BATCH], skewed[:BATCH])
            for kind, batch in zip(alarms, batches, strict=True):
                alarms[kind].append(classifier.drift([row["text"] for row in batch]).alarm)
        print(
            f"drift, {name}, {each} examples a label:",
            *(f"{k} {share(one)}" for k, one in alarms.items()),
            sep="\n  ",
        )


def main() -> None:
    parts = {part.__name__: part for part in (chats, negations, default, drift)}
    options = parser(__doc__, rows=200)
    options.add_argument("--parts", nargs="+", default=[*parts], choices=parts)
    options.add_argument("--split", default="test", choices=["calibration", "test"])
    arguments = options.parse_args()
    bench = Bench.open(arguments).keeping_reads()
    for part in arguments.parts:
        parts[part](bench, arguments.split, arguments.rows)


if __name__ == "__main__":
    main()
