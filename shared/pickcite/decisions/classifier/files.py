"""A classifier to its file, and back."""

import os
from typing import Any, TypeAlias

import numpy as np
from pydantic import Field

from pickcite import saving
from pickcite.decisions.classifier.fitted import Fitted
from pickcite.decisions.classifier.heads import Stored
from pickcite.decisions.classifier.labels import Labels, name_of
from pickcite.decisions.classifier.migrations import migrated
from pickcite.decisions.classifier.signals import Signal
from pickcite.decisions.classifier.task import Settings, Task
from pickcite.engines.loading import EngineSource
from pickcite.errors import InputError
from pickcite.text.embeddings import Embedder

FilePath: TypeAlias = str | os.PathLike[str]

# By whether an input gets several labels: the format, and its newest version.
_FORMATS = {False: ("pickcite.classifier", 3), True: ("pickcite.multi_label_classifier", 2)}
# Another build of one model gives vectors that differ by less.
_SAME_EMBEDDINGS = 0.1


class SavedClassifier(Stored):
    model: str
    labels: list[tuple[str | bool | int, str | None]]
    settings: Settings
    signals: list[str] = Field(default_factory=list)
    """The names of the user's own."""
    fit: Fitted | None


def save(path: FilePath, task: Task, fitted: Fitted | None, texts: bool) -> None:
    if not isinstance(task.settings.strategy, str | None):
        raise InputError(
            "A classifier with a strategy of your own cannot be saved, as the file holds no code."
        )
    if fitted and not texts:
        if fitted.form.literal and fitted.examples and fitted.examples.texts:
            raise InputError(
                "This classifier is from an older file, which compares inputs with its examples. "
                "Call update([], []) before saving it without them."
            )
        fitted = fitted.without_texts()
    described = task.labels.described.items()
    saved = SavedClassifier(
        model=task.source.model,
        labels=[(one if type(one) in (int, bool) else name_of(one), why) for one, why in described],
        settings=task.settings,
        signals=[signal.name for signal in task.own],
        fit=fitted,
    )
    private = bool(fitted and fitted.examples)
    saving.write(path, *_FORMATS[task.several], saved.model_dump(mode="json"), private=private)


def load(
    path: FilePath,
    source: EngineSource,
    embedder: Embedder | None,
    given_labels: Any,
    own: tuple[Signal, ...],
    several: bool,
) -> tuple[Task, Fitted | None]:
    version, body = saving.read(path, *_FORMATS[several])
    if body["model"] not in source.names:
        raise InputError(f"{path} was saved for the model {body['model']}, not {source.model}.")
    if version < _FORMATS[several][1]:
        body = migrated(body, version, several)
    saved = SavedClassifier.model_validate(body)
    labels = Labels(dict(saved.labels))
    if given_labels is not None:
        if (values := Labels(given_labels).values).keys() != labels.values.keys():
            raise InputError(f"{path} has other labels: {', '.join(labels.values):.300}.")
        labels.values = values
    task = Task(source, labels, saved.settings, embedder, own, several)
    if sorted(saved.signals) != sorted(signal.name for signal in own):
        raise InputError(f"{path} was saved with signals={saved.signals}: pass the same ones.")
    if saved.fit and (saved.fit.has_learnt or saved.fit.probes):
        _check_embeddings(path, saved.fit, embedder)
    return task, saved.fit


def engine_of(path: FilePath) -> tuple[str, str | None]:
    """The model that it was fitted with, and its precision."""
    body = saving.read(path, *_FORMATS[False])[1]
    return str(body["model"]), (body.get("fit") or body).get("precision")


def _check_embeddings(path: FilePath, fitted: Fitted, embedder: Embedder | None) -> None:
    if bool(fitted.probes) != (embedder is not None):
        needs = (
            "without embeddings: pass none" if embedder else "with embeddings: pass the same ones"
        )
        raise InputError(f"{path} was fitted {needs}.")
    if embedder:
        then = np.array([*fitted.probes.values()])
        now = (embedder.plain if fitted.form.literal else embedder.queries)([*fitted.probes])
        if now.shape != then.shape or np.linalg.norm(now - then, axis=1).max() > _SAME_EMBEDDINGS:
            raise InputError(f"{path} was fitted with different embeddings from those passed.")
