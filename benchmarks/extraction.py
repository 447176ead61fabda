"""Extraction, beside plain structured output from the same model with a good prompt."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path
from statistics import mean
from typing import Any

import regex
from sklearn.metrics import roc_auc_score

from benchmarks.harness import Bench, Row, parser, read_lines, share, shuffled
from langchain_pickcite import ChatPickcite
from pickcite import SchemaExtractor, Source
from pickcite.engines import Usage
from pickcite.extraction import Extraction
from pickcite.extraction.guesses import ANY_MODEL, Guess, lessons, shipped_scales
from pickcite.extraction.merging import Merger
from pickcite.extraction.schema import Schema
from pickcite.text.terms import flowed
from pickcite.verification import Span
from pickcite.verification.corpus import Corpus

NAME, WIDTH = "sgd_slots", 10
PROMPT = (
    "Extract the fields from the user's text. Copy each value word for word from it. Use null for "
    "any field that the text does not state, and never guess."
)


def schema_of(row: Row) -> dict[str, Any]:
    optional = {"type": ["string", "null"]}
    fields = {name: optional | {"description": text} for name, text in row["fields"].items()}
    return {"title": "Fields", "type": "object", "properties": fields, "required": [*fields]}


def _words(text: str | None) -> str:
    found = regex.findall(r"\w+", (text or "").casefold())
    return " ".join(word for word in found if word not in ("a", "an", "the"))


def is_exact(value: str | None, gold: str | None) -> bool:
    return value is gold if None in (value, gold) else _words(value) == _words(gold)


def is_right(value: str | None, gold: str | None) -> bool:
    """One holds the other: the data has "79" where a reader would take "79 degrees" too."""
    if value is None or gold is None:
        return value is gold
    shorter, longer = sorted((_words(value), _words(gold)), key=len)
    return bool(shorter) and f" {shorter} " in f" {longer} "


def read(bench: Bench, name: str, rows: Sequence[Row]) -> list[Row]:
    async def measure(row: Row) -> Row:
        _, [tree] = await SchemaExtractor(bench.engine, schema_of(row)).guesses(row["source"])
        return {"guesses": {key: asdict(guess) for key, guess in tree.items()}}

    return bench.run(name, rows, measure, WIDTH)


def guesses_of(result: Row) -> dict[str, Guess]:
    return {
        key: Guess(**one | {"spans": (*(Span(**span) for span in one["spans"]),)})
        for key, one in result["guesses"].items()
    }


def settled(result: Row, model: str) -> Extraction:
    merger = Merger(Corpus({1: Source(result["source"])}), shipped_scales(model))
    return merger.extraction(Schema(schema_of(result)), [guesses_of(result)], Usage())


def plain(bench: Bench, rows: Sequence[Row]) -> list[Row]:
    llm = ChatPickcite(engine=bench.engine)

    async def measure(row: Row) -> Row:
        chain = llm.with_structured_output(schema_of(row), include_raw=True)
        found = await chain.ainvoke([("system", PROMPT), ("user", row["source"])])
        return {"values": found["parsed"] or dict.fromkeys(row["fields"])}

    return bench.run(f"{NAME}-plain", rows, measure, WIDTH)


def _report(title: str, results: Sequence[Row]) -> None:
    pairs = [(r["values"][key], gold) for r in results for key, gold in r["gold"].items()]
    stated = [pair for pair in pairs if pair[1] is not None]
    absent = [value for value, gold in pairs if gold is None]
    print(f"{title}: {mean(r['seconds'] for r in results):.2f} s a row")
    print(f"  stated values that are right {share([is_right(*pair) for pair in stated])}")
    print(f"  word for word {share([is_exact(*pair) for pair in stated])}")
    print(f"  absent fields that get a value {share([value is not None for value in absent])}")
    invented = [value is not None and _words(value) not in ("", "null", "none") for value in absent]
    print(f'  not counting "null" and "None" {share(invented)}')


def quality(bench: Bench, count: int) -> None:
    rows, ours, theirs = shuffled(bench.rows(NAME))[:count], [], []
    for at in range(0, len(rows), WIDTH):  # In turns, so that both meet the same machine.
        ours += read(bench, NAME, rows[at : at + WIDTH])
        theirs += plain(bench, rows[at : at + WIDTH])
    found = [settled(result, bench.engine.model) for result in ours]
    _report("Plain", theirs)
    _report("Extraction", [r | {"values": one.data} for r, one in zip(ours, found, strict=True)])
    fields = [
        (field, row, key)
        for row, one in zip(rows, found, strict=True)
        for key, field in one.fields.items()
    ]
    given = [one for one in fields if one[0].value is not None]
    inside = [field.value in flowed(field.citations[0].evidence) for field, *_ in given]
    print(f"  values that are in their evidence {share(inside)}")
    for title, some in (("all fields", fields), ("those with a value", given)):
        for how in (is_right, is_exact):
            truth = [how(field.value, row["gold"][key]) for field, row, key in some]
            area = roc_auc_score(truth, [field.confidence for field, *_ in some])
            print(f"  AUROC of {title}, by {how.__name__}: {area:.3f}")
    passed = [one for one in fields if not one[0].needs_review]
    wrong = [not is_right(field.value, row["gold"][key]) for field, row, key in passed]
    print(
        f"  {len(passed)} of {len(fields)} fields need no review, and are wrong in {share(wrong)}"
    )


def fit(data: Path, results: Path) -> None:
    """Weights for each model whose calibration rows are saved, and from them all for any other."""
    gold = {row["id"]: row["gold"] for row in read_lines(data / NAME / "calibration.jsonl")}
    rows: dict[str, list[tuple[Guess, bool]]] = {}
    for path in sorted(results.glob(f"**/{NAME}-calibration.jsonl")):
        for result in read_lines(path):
            for key, guess in guesses_of(result).items():
                wanted = gold[result["id"]][key]
                taught = lessons(guess, is_right(guess.value, wanted), wanted is None)
                for model in (ANY_MODEL, path.parent.name.replace("--", "/")):
                    rows.setdefault(model, []).extend(taught)
    usual = shipped_scales(ANY_MODEL)
    text = json.dumps({m: usual.refitted(own, near=False).weights for m, own in rows.items()})
    Path(str(files("pickcite.extraction") / "shipped.json")).write_text(f"{text}\n", "utf-8")
    shipped_scales.cache_clear()
    print(text)


def main() -> None:
    options = parser(__doc__, rows=150)
    options.add_argument("--parts", nargs="+", default=["quality"], choices=["fit", "quality"])
    arguments = options.parse_args()
    bench = Bench.open(arguments)
    if "fit" in arguments.parts:
        rows = shuffled(bench.rows(NAME, "calibration"))[: arguments.rows]
        read(bench, f"{NAME}-calibration", rows)
        fit(arguments.data, arguments.results)
    if "quality" in arguments.parts:
        quality(bench, arguments.rows)


if __name__ == "__main__":
    main()
