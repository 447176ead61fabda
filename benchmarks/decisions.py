"""Routing accuracy, calibration and abstention, beside letters, MiniLM and semantic-router."""

from collections.abc import Sequence
from functools import partial
from statistics import mean, stdev

from langchain_core.decisions import Noul, Score

from benchmarks import peers
from benchmarks.harness import Bench, MiniLM, Row, parser, share, shuffled
from benchmarks.routing import OUT_OF_SCOPE, accuracy, classify, examples_of, labels_of
from langchain_pickcite import Classifier, PickciteDecisions
from pickcite.decisions.classifier.budget import MAX_READS
from pickcite.decisions.classifier.report import Outcome, calibration_error

SETS = ("snips", "clinc_domains", "banking77", "clinc150")
LETTER_ROWS = 70
MAX_ERROR = 0.1


def in_scope(bench: Bench, name: str, count: int) -> list[Row]:
    return [row for row in shuffled(bench.rows(name)) if row["label"] != OUT_OF_SCOPE][:count]


def out_of_scope(bench: Bench, name: str) -> list[Row]:
    return [row for row in bench.rows(name) if row["label"] == OUT_OF_SCOPE]


def calibration(results: Sequence[Row]) -> str:
    outcomes = [
        Outcome(label=r["label"], predicted=r["top"], confidence=r["confidence"]) for r in results
    ]
    return f"calibration error {calibration_error(outcomes):.3f}"


def unfitted(bench: Bench, name: str, count: int) -> None:
    labels, rows = labels_of(bench, name), in_scope(bench, name, count)
    others = [row["text"] for row in bench.rows(name, "calibration")]
    ways = {
        "the model alone": Classifier(engine=bench.engine, labels=labels),
        "with MiniLM": Classifier(engine=bench.engine, labels=labels, embeddings=MiniLM()),
        "with unlabelled inputs": Classifier(
            engine=bench.engine, labels=labels, embeddings=MiniLM()
        ).fit(unlabelled=others, progress=False),
    }
    for way, classifier in ways.items():
        results = bench.run(f"{name}-{way}", rows, partial(classify, classifier))
        print(f"{name}, {way}: {accuracy(results)}, {calibration(results)}")
    for peer, predicted in peers.route_by_labels(labels, rows).items():
        print(f"  {peer}: {share([p == r['label'] for p, r in zip(predicted, rows, strict=True)])}")


def letters(bench: Bench, name: str, count: int) -> None:
    labels = labels_of(bench, name)
    if len(labels) > 26:
        print(f"{name}, letters: over 26 options")
        return
    classifier = Classifier(engine=bench.engine, labels=labels, strategy="letters")
    rows = in_scope(bench, name, min(count, LETTER_ROWS))
    results = bench.run(f"{name}-letters", rows, partial(classify, classifier))
    print(f"{name}, letters: {accuracy(results)}")


def fit(
    bench: Bench, name: str, max_reads: int, max_error: float | None, none_of_these: bool = False
) -> tuple[str, Classifier]:
    task = f"{name}-fitted-{max_reads}-{max_error}-{none_of_these}"
    path, examples = bench.path(f"{task}.json"), examples_of(bench, name)
    if not path.exists():
        classifier = Classifier(
            engine=bench.engine,
            labels=labels_of(bench, name),
            embeddings=MiniLM(),
            none_of_these=none_of_these,
        )
        texts, truth = [row["text"] for row in examples], [row["label"] for row in examples]
        classifier.fit(texts, truth, max_error=max_error, max_reads=max_reads, progress=False)
        classifier.save(path)
    return task, Classifier.load(path, engine=bench.engine, embeddings=MiniLM())


def fitted(bench: Bench, name: str, count: int, max_reads: int) -> None:
    rows = in_scope(bench, name, count)
    task, classifier = fit(bench, name, max_reads, None)
    results = bench.run(task, rows, partial(classify, classifier))
    assert classifier.report is not None
    print(
        f"{name}, fitted: {accuracy(results)}, {calibration(results)}, {classifier.report.chosen}"
    )
    print(f"  model read for {share([r['used_model'] for r in results])}")
    print(
        f"  true label among candidates: {share([r['label'] in r['candidates'] for r in results])}"
    )
    for peer, predicted in peers.route_by_examples(examples_of(bench, name), rows).items():
        print(f"  {peer}: {share([p == r['label'] for p, r in zip(predicted, rows, strict=True)])}")


def promise(bench: Bench, name: str, count: int, max_reads: int) -> None:
    task, classifier = fit(bench, name, max_reads, MAX_ERROR)
    results = bench.run(task, in_scope(bench, name, count), partial(classify, classifier))
    wrong = [r["top"] != r["label"] for r in results if r["answered"]]
    print(
        f"{name}, max_error={MAX_ERROR}: answers {share([r['answered'] for r in results])}, "
        f"wrong among them {share(wrong)}, top label right {accuracy(results)}"
    )


def no_match(bench: Bench, name: str, count: int) -> None:
    labels = labels_of(bench, name)
    classifier = Classifier(
        engine=bench.engine, labels=labels, embeddings=MiniLM(), none_of_these=True
    )
    abstentions(bench, name, count, f"{name}-none", classifier)


def fitted_no_match(bench: Bench, name: str, count: int, max_reads: int) -> None:
    if out_of_scope(bench, name):
        abstentions(bench, name, count, *fit(bench, name, max_reads, None, none_of_these=True))


def abstentions(bench: Bench, name: str, count: int, task: str, classifier: Classifier) -> None:
    if outside := out_of_scope(bench, name):
        should, should_not = (
            [not r["answered"] for r in bench.run(task, rows, partial(classify, classifier))]
            for rows in (outside, in_scope(bench, name, count))
        )
        print(f"{task}: abstains out of scope {share(should)}, in scope {share(should_not)}")


def boolq(bench: Bench, count: int) -> None:
    decisions = PickciteDecisions(engine=bench.engine)

    async def measure(row: Row) -> Row:
        passage, _, question = row["text"].rpartition("\nQuestion: ")
        asked = {"state": passage, "questions": {"q": Noul(instructions=f"{question}?")}}
        return {"top": "yes" if (await decisions.ainvoke(asked)).nouls["q"].noul > 0.5 else "no"}

    print(f"boolq: {accuracy(bench.run('boolq', in_scope(bench, 'boolq', count), measure))}")


def stars(bench: Bench, count: int) -> None:
    decisions, labels = PickciteDecisions(engine=bench.engine), labels_of(bench, "cebab_stars")
    levels = [str(about).partition(": ")[2] for about in labels.values()]
    question = Score(instructions="How does the reviewer rate it?", criteria=levels)

    async def measure(row: Row) -> Row:
        response = await decisions.ainvoke({"state": row["text"], "questions": {"q": question}})
        return {"error": abs(response.scores["q"].score - list(labels).index(row["label"]))}

    errors = [
        r["error"] for r in bench.run("stars", in_scope(bench, "cebab_stars", count), measure)
    ]
    margin = 1.96 * stdev(errors) / len(errors) ** 0.5
    print(f"cebab_stars: mean error {mean(errors):.2f} ± {margin:.2f} stars (n={len(errors)})")


def main() -> None:
    parts = [
        "unfitted",
        "letters",
        "no_match",
        "fitted",
        "fitted_no_match",
        "promise",
        "boolq",
        "stars",
    ]
    options = parser(__doc__, rows=200)
    options.add_argument("--sets", nargs="+", default=SETS)
    options.add_argument("--parts", nargs="+", default=parts, choices=parts)
    options.add_argument("--max-reads", type=int, default=MAX_READS)
    arguments = options.parse_args()
    bench = Bench.open(arguments).keeping_reads()
    for name in arguments.sets:
        for plain in (unfitted, letters, no_match):
            if plain.__name__ in arguments.parts:
                plain(bench, name, arguments.rows)
        for trained in (fitted, fitted_no_match, promise):
            if trained.__name__ in arguments.parts:
                trained(bench, name, arguments.rows, arguments.max_reads)
    for other in (boolq, stars):
        if other.__name__ in arguments.parts:
            other(bench, arguments.rows)


if __name__ == "__main__":
    main()
