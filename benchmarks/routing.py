"""What the benchmarks of routing share."""

import json
from collections.abc import Sequence

from benchmarks.harness import Bench, Row, share
from langchain_pickcite import Classifier

OUT_OF_SCOPE = "oos"


def labels_of(bench: Bench, name: str) -> dict[str, str | None]:
    labels = json.loads((bench.data / name / "labels.json").read_text(encoding="utf-8"))
    return {label: about for label, about in labels.items() if label != OUT_OF_SCOPE}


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
