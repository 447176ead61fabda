"""A classifier, read from its file."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize

from pickcite import saving
from pickcite.decisions.classifier import Classifier
from pickcite.decisions.fitting.budget import Budget
from pickcite.decisions.fitting.examples import Examples
from pickcite.decisions.fitting.fitted import Fitted, Promise
from pickcite.decisions.fitting.gate import Gate
from pickcite.decisions.fitting.head import Head
from pickcite.decisions.fitting.pool import Pool
from pickcite.decisions.fitting.reads import Kept
from pickcite.decisions.formats import documents, schema, version_1
from pickcite.decisions.formats.documents import FilePath
from pickcite.decisions.formats.schema import FORMAT, VERSION
from pickcite.decisions.formats.writing import save
from pickcite.engines.loading import EngineSource
from pickcite.text.embeddings import Embed, Vectors

__all__ = ["FORMAT", "VERSION", "load", "model_of", "save"]


def load(
    path: FilePath, source: EngineSource, embed: Embed | None = None, labels: Any = None
) -> Classifier:
    saved = _read(path)
    classifier = Classifier(
        source,
        saved.restored_labels(path, source, labels),
        embed=embed,
        **{name: getattr(saved, name) for name in schema.SETTINGS},
    )
    if fit := saved.fit:
        reads = {key: _unshelved(shelf, fit.texts) for key, shelf in fit.reads.items()}
        classifier.kept = kept = Kept(_unshelved(fit.vectors, fit.texts), reads)
        if fit.examples or kept.vectors:
            documents.check_embeddings(path, kept.vectors, embed)
        classifier.fitted = _fitted(fit, classifier, lambda texts: kept.vectorized(texts, embed))
        classifier.budget = Budget(fit.max_error, fit.confidence_level, fit.max_reads)
        classifier.report = fit.report
    return classifier


def model_of(path: FilePath) -> str:
    return _read(path).model


def _read(path: FilePath) -> schema.Saved:
    version, body = saving.read(path, FORMAT, VERSION)
    return schema.Saved.model_validate(version_1.migrated(body) if version == 1 else body)


def _fitted(
    fit: schema.SavedFit, classifier: Classifier, vectorized: Callable[[list[str]], Vectors]
) -> Fitted:
    def restored(saved: schema.SavedPool) -> Pool:
        gate = None
        if given := saved.gate:
            texts = [fit.texts[at] for at in given.texts]
            points = given.points.array() if given.points else None
            if given.space == "vectors":
                points = normalize(vectorized(texts))
            settings = {name: getattr(given, name) for name in schema.GATE}
            gate = Gate(texts=(*texts,), owners=(*given.owners,), points=points, **settings)
        heads = {name: Head(weights.array()) for name, weights in saved.heads.items()}
        tokens, count = (
            saved.tokens.restored() if saved.tokens else None,
            len(classifier.labels.options),
        )
        return Pool(count, saved.size, heads, tokens, saved.quick, saved.full, gate)

    pool, texts, promise = restored(fit.pool), [fit.texts[at] for at in fit.examples], None
    if fit.promise:
        own = restored(fit.promise.pool) if fit.promise.pool else pool
        promise = Promise(own, fit.promise.threshold)
    return Fitted(
        classifier.question(with_no_match=fit.with_no_match),
        pool,
        fit.strategy,
        fit.skip_above,
        Examples(texts, np.array(fit.truth), vectorized(texts)) if texts else None,
        tuple(fit.texts[at] for at in fit.unlabelled),
        promise,
        fit.candidate_floor,
        fit.precision,
    )


def _unshelved(shelf: schema.Shelf | None, texts: list[str]) -> dict[str, Vectors]:
    rows = zip(shelf.texts, shelf.rows.array(), strict=True) if shelf else ()
    return {texts[at]: row for at, row in rows}
