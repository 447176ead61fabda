"""The embedding routers that decisions are compared with."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from semantic_router import IndexedRouter, Route
from semantic_router.encoders import DenseEncoder
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from benchmarks.harness import MiniLM, Row, encoder
from pickcite.decisions import Option
from pickcite.decisions.classifier.labels import label_text


class _Encoder(DenseEncoder):
    def __call__(self, docs: list[str]) -> list[list[float]]:
        return MiniLM().embed_documents(docs)


def nearest(described: Mapping[str, str | None], texts: Sequence[str]) -> list[list[str]]:
    """For each text, the names by falling cosine similarity of their name and description."""
    names = list(described)
    vectors = encoder().encode([label_text(Option(*item)) for item in described.items()])
    similarity = encoder().encode(list(texts)) @ vectors.T
    return [[names[index] for index in (-row).argsort()] for row in similarity]


def route_by_labels(labels: Mapping[str, str | None], rows: Sequence[Row]) -> dict[str, list[str]]:
    utterances = {name: [label_text(Option(name, about))] for name, about in labels.items()}
    return {
        "MiniLM": [ranked[0] for ranked in nearest(labels, [row["text"] for row in rows])],
        "semantic-router": _semantic_router(utterances, rows),
    }


def route_by_examples(examples: Sequence[Row], rows: Sequence[Row]) -> dict[str, list[str]]:
    utterances = defaultdict(list)
    for example in examples:
        utterances[example["label"]].append(example["text"])
    search = GridSearchCV(LogisticRegression(max_iter=500), {"C": [1, 10, 100]}, cv=3)
    search.fit(encoder().encode([e["text"] for e in examples]), [e["label"] for e in examples])
    return {
        "MiniLM with logistic regression": list(
            search.predict(encoder().encode([r["text"] for r in rows]))
        ),
        "semantic-router": _semantic_router(utterances, rows),
    }


def _semantic_router(utterances: Mapping[str, list[str]], rows: Sequence[Row]) -> list[str]:
    """With no threshold, so that it always answers."""
    routes = [Route(name=name, utterances=texts) for name, texts in utterances.items()]
    router = IndexedRouter(_Encoder(name="MiniLM"), routes, confidence_threshold=-1.0)
    return [router(row["text"]).name for row in rows]
