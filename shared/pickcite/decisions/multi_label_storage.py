"""A multi-label classifier to its file, and back. The file holds none of the examples."""

from typing import Any

from pickcite import saving
from pickcite.decisions.fitting.head import Head, label_text, vectorize
from pickcite.decisions.fitting.multi import MultiFitted
from pickcite.decisions.fitting.report import FitReport
from pickcite.decisions.formats import documents
from pickcite.decisions.formats.documents import FilePath, Matrix, SavedTokenHead
from pickcite.decisions.multi_label import MultiLabelClassifier
from pickcite.engines.loading import EngineSource
from pickcite.text.embeddings import Embed

FORMAT = "pickcite.multi_label_classifier"
VERSION = 1


class _Fit(documents.Strict):
    label_vectors: Matrix | None
    """By which the embeddings are recognised."""
    head: Matrix
    tokens: SavedTokenHead | None
    weights: dict[str, float]
    report: FitReport


class _Saved(documents.Settings):
    fit: _Fit | None


def save(classifier: MultiLabelClassifier, path: FilePath) -> None:
    fit, embed = None, classifier.embed
    if (fitted := classifier.fitted) and classifier.report:
        fit = _Fit(
            label_vectors=Matrix.of(vectorize(_texts(classifier), embed)) if embed else None,
            head=Matrix.of(fitted.head.weights),
            tokens=SavedTokenHead.of(fitted.tokens),
            weights=dict(fitted.weights),
            report=classifier.report,
        )
    saved = _Saved(
        model=classifier.source.model,
        labels=documents.listed(classifier.labels),
        instructions=classifier.instructions,
        threshold=classifier.threshold,
        fit=fit,
    )
    saving.write(path, FORMAT, VERSION, saved.model_dump(mode="json"))


def load(
    path: FilePath, source: EngineSource, embed: Embed | None = None, labels: Any = None
) -> MultiLabelClassifier:
    saved = _Saved.model_validate(saving.read(path, FORMAT, VERSION)[1])
    known = saved.restored_labels(path, source, labels)
    classifier = MultiLabelClassifier(source, known, saved.instructions, saved.threshold, embed)
    if fit := saved.fit:
        vectors = fit.label_vectors.array() if fit.label_vectors else ()
        documents.check_embeddings(
            path, dict(zip(_texts(classifier), vectors, strict=False)), embed
        )
        tokens = fit.tokens.restored() if fit.tokens else None
        classifier.fitted = MultiFitted(Head(fit.head.array()), tokens, fit.weights)
        classifier.report = fit.report
    return classifier


def _texts(classifier: MultiLabelClassifier) -> list[str]:
    return list(map(label_text, classifier.labels.options))
