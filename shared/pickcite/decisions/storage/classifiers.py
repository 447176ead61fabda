"""A classifier to its file, and back."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize

from pickcite.decisions.classifier import Classifier
from pickcite.decisions.fitting.budget import Budget
from pickcite.decisions.fitting.examples import Examples
from pickcite.decisions.fitting.fitted import Fitted, Promise
from pickcite.decisions.fitting.gate import Gate
from pickcite.decisions.fitting.head import Head, Vectors
from pickcite.decisions.fitting.pool import Pool
from pickcite.decisions.fitting.reads import Kept
from pickcite.decisions.storage import documents, schema, version_1
from pickcite.decisions.storage.documents import FilePath, Matrix, SavedTokenHead
from pickcite.embeddings import Embed
from pickcite.engines.loading import EngineSource
from pickcite.errors import InputError

FORMAT = "pickcite.classifier"
VERSION = 2

_SETTINGS = ("instructions", "strategy", "threshold", "none_of_these", "skip_model_above")
_GATE = ("space", "floor", "boundary", "usual_none", "asks")


def save(classifier: Classifier, path: FilePath) -> None:
    if not isinstance(classifier.strategy, str | None):
        raise InputError(
            "A classifier with a strategy of your own cannot be saved, as the file holds no code."
        )
    saved = schema.Saved(
        model=classifier.source.model,
        labels=documents.listed(classifier.labels),
        fit=_saved_fit(classifier),
        **{name: getattr(classifier, name) for name in _SETTINGS},
    )
    documents.write(path, FORMAT, VERSION, saved)


def load(
    path: FilePath, source: EngineSource, embed: Embed | None = None, labels: Any = None
) -> Classifier:
    saved = _read(path)
    classifier = Classifier(
        source,
        saved.restored_labels(path, source, labels),
        embed=embed,
        **{name: getattr(saved, name) for name in _SETTINGS},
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
    version, body = documents.read(path, FORMAT, VERSION)
    return schema.Saved.model_validate(version_1.migrated(body) if version == 1 else body)


def _saved_fit(classifier: Classifier) -> schema.SavedFit | None:
    fitted, kept, places = classifier.fitted, classifier.kept, dict[str, int]()
    if fitted is None or kept is None or classifier.report is None:
        return None

    def numbered(texts: Iterable[str]) -> list[int]:
        return [places.setdefault(text, len(places)) for text in texts]

    def shelved(rows: Mapping[str, Vectors]) -> schema.Shelf:
        return schema.Shelf(texts=numbered(rows), rows=Matrix.of(list(rows.values())))

    examples, promise = fitted.examples, None
    if fitted.promise:
        own = fitted.promise.pool
        pool = None if own is fitted.pool else _saved_pool(own, numbered)
        promise = schema.SavedPromise(pool=pool, threshold=fitted.promise.threshold)
    return schema.SavedFit(
        examples=numbered(examples.texts if examples else ()),
        truth=examples.truth.tolist() if examples else [],
        unlabelled=numbered(fitted.unlabelled),
        vectors=shelved(kept.vectors) if kept.vectors else None,
        reads={key: shelved(rows) for key, rows in kept.reads.items() if rows},
        with_no_match=len(fitted.question.options) > fitted.pool.labels,
        strategy=str(fitted.strategy),
        skip_above=fitted.skip_above,
        pool=_saved_pool(fitted.pool, numbered),
        promise=promise,
        candidate_floor=fitted.candidate_floor,
        report=classifier.report,
        **asdict(classifier.budget),
        texts=list(places),
    )


def _saved_pool(pool: Pool, numbered: Callable[[Iterable[str]], list[int]]) -> schema.SavedPool:
    gate = pool.gate and schema.SavedGate(
        texts=numbered(pool.gate.texts),
        owners=list(pool.gate.owners),
        points=Matrix.of(pool.gate.points) if pool.gate.space == "tokens" else None,
        **{name: getattr(pool.gate, name) for name in _GATE},
    )
    return schema.SavedPool(
        size=pool.size,
        heads={name: Matrix.of(head.weights) for name, head in pool.heads.items()},
        tokens=SavedTokenHead.of(pool.tokens),
        quick=dict(pool.quick),
        full=dict(pool.full),
        gate=gate,
    )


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
            settings = {name: getattr(given, name) for name in _GATE}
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
    )


def _unshelved(shelf: schema.Shelf | None, texts: list[str]) -> dict[str, Vectors]:
    rows = zip(shelf.texts, shelf.rows.array(), strict=True) if shelf else ()
    return {texts[at]: row for at, row in rows}
