"""The calibration rows of the decision sets, as a classifier's fit would hold them."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.harness import Row, encoder, read_lines, shuffled
from benchmarks.routing import OUT_OF_SCOPE
from pickcite.decisions.classifier.examples import Examples, Rows
from pickcite.decisions.classifier.gate import UNRELATED, floor_of
from pickcite.decisions.classifier.labels import Labels
from pickcite.decisions.classifier.signals import EMBEDDINGS
from pickcite.text.embeddings import Vectors

_vectors: dict[str, Vectors] = {}


def described(data: Path, name: str) -> dict[str, str | None]:
    """Sorted, as a classifier's are."""
    labels = json.loads((data / name / "labels.json").read_text(encoding="utf-8"))
    return {label: labels[label] for label in sorted(labels) if label != OUT_OF_SCOPE}


def calibration(data: Path, name: str, in_scope: bool = True) -> list[Row]:
    rows = shuffled(read_lines(data / name / "calibration.jsonl"))
    return [row for row in rows if (row["label"] != OUT_OF_SCOPE) == in_scope]


def by_domain(data: Path) -> list[Row]:
    """The rows of clinc150 with the labels of clinc_domains, which has few of its own."""
    domains = json.loads((data / "clinc150" / "domains.json").read_text(encoding="utf-8"))
    of = {intent: domain for domain, intents in domains.items() for intent in intents}
    return [row | {"label": of[row["label"]]} for row in calibration(data, "clinc150")]


def embedded(texts: Sequence[str]) -> Vectors:
    if new := [text for text in dict.fromkeys(texts) if text not in _vectors]:
        _vectors.update(zip(new, encoder().encode(new, show_progress_bar=False), strict=True))
    return np.array([_vectors[text] for text in texts])


@cache
def floor() -> float:
    return floor_of(embedded(UNRELATED))


def rows_of(labels: Mapping[str, str | None], examples: Sequence[Row] = ()) -> Rows:
    held = Examples(texts=[e["text"] for e in examples], labels=[[e["label"]] for e in examples])
    rows = Rows.of(held, Labels(labels).options, several=False)
    rows.measures[EMBEDDINGS] = embedded(rows.texts)
    return rows


def split(rows: Sequence[Row], labels: Sequence[str], each: int) -> tuple[list[Row], list[Row]]:
    """The first rows of each label, and its others."""
    by_label = [[row for row in rows if row["label"] == label] for label in labels]
    first = [row for some in by_label for row in some[:each]]
    return first, shuffled([row for some in by_label for row in some[each:]])
