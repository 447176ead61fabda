"""What the benchmarks of routing share."""

import json
from collections import Counter
from collections.abc import Sequence

from benchmarks.harness import Bench, Row, share, shuffled
from langchain_pickcite import Classifier

OUT_OF_SCOPE = "oos"
EXAMPLES_PER_CLASS = 10


def labels_of(bench: Bench, name: str) -> dict[str, str | None]:
    labels = json.loads((bench.data / name / "labels.json").read_text(encoding="utf-8"))
    return {label: about for label, about in labels.items() if label != OUT_OF_SCOPE}


def examples_of(bench: Bench, name: str) -> list[Row]:
    seen = Counter[str]()
    examples = []
    for row in shuffled(bench.rows(name, "calibration")):
        seen[row["label"]] += 1
        if row["label"] != OUT_OF_SCOPE and seen[row["label"]] <= EXAMPLES_PER_CLASS:
            examples.append(row)
    return examples


async def classify(classifier: Classifier, row: Row) -> Row:
    result = await classifier.ainvoke(row["text"])
    return {
        "top": max(result.probabilities, key=result.probabilities.__getitem__),
        "answered": result.label is not None,
        "confidence": result.confidence,
        "candidates": result.candidates,
        "used_model": result.used_model,
    }


def accuracy(results: Sequence[Row]) -> str:
    return share([result["top"] == result["label"] for result in results])
