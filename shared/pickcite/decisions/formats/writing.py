"""A classifier, written to its file."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from typing import Protocol

from pickcite import saving
from pickcite.decisions.fitting.budget import Budget
from pickcite.decisions.fitting.fitted import Fitted
from pickcite.decisions.fitting.pool import Pool
from pickcite.decisions.fitting.reads import Kept
from pickcite.decisions.fitting.report import FitReport
from pickcite.decisions.formats import documents, schema
from pickcite.decisions.formats.documents import FilePath, Matrix, SavedTokenHead
from pickcite.decisions.labels import Labels
from pickcite.decisions.reads.strategies import ReadStrategy
from pickcite.engines.loading import EngineSource
from pickcite.errors import InputError
from pickcite.text.embeddings import Vectors


class Savable(Protocol):
    source: EngineSource
    labels: Labels
    strategy: str | ReadStrategy | None
    budget: Budget
    fitted: Fitted | None
    kept: Kept | None
    report: FitReport | None


def save(classifier: Savable, path: FilePath) -> None:
    if not isinstance(classifier.strategy, str | None):
        raise InputError(
            "A classifier with a strategy of your own cannot be saved, as the file holds no code."
        )
    saved = schema.Saved(
        model=classifier.source.model,
        labels=documents.listed(classifier.labels),
        fit=_saved_fit(classifier),
        **{name: getattr(classifier, name) for name in schema.SETTINGS},
    )
    saving.write(path, schema.FORMAT, schema.VERSION, saved.model_dump(mode="json"))


def _saved_fit(classifier: Savable) -> schema.SavedFit | None:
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
        precision=fitted.precision,
        report=classifier.report,
        **asdict(classifier.budget),
        texts=list(places),
    )


def _saved_pool(pool: Pool, numbered: Callable[[Iterable[str]], list[int]]) -> schema.SavedPool:
    gate = pool.gate and schema.SavedGate(
        texts=numbered(pool.gate.texts),
        owners=list(pool.gate.owners),
        points=Matrix.of(pool.gate.points) if pool.gate.space == "tokens" else None,
        **{name: getattr(pool.gate, name) for name in schema.GATE},
    )
    return schema.SavedPool(
        size=pool.size,
        heads={name: Matrix.of(head.weights) for name, head in pool.heads.items()},
        tokens=SavedTokenHead.of(pool.tokens),
        quick=dict(pool.quick),
        full=dict(pool.full),
        gate=gate,
    )
