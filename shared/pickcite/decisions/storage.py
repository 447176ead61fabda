"""The saved classifier: versioned JSON. Every version that was released must keep loading."""

import base64
import hashlib
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from pickcite.decisions.classifier import Classifier
from pickcite.decisions.fitting.examples import Examples
from pickcite.decisions.fitting.fitted import Fitted
from pickcite.decisions.fitting.head import Embed, Head, Vectors, vectorize
from pickcite.decisions.fitting.report import FitReport
from pickcite.decisions.labels import Labels
from pickcite.engines.loading import EngineSource
from pickcite.errors import InputError
from pickcite.saving import replacing

FORMAT = "pickcite.classifier"
VERSION = 1


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _Fit(_Strict):
    with_no_match: bool
    texts: list[str]
    truth: list[int]
    vectors: str | None
    """Base64 of little-endian float32 rows, as is `head`. N-grams are recomputed, not stored."""
    head: str
    head_weight: float
    strategy: str | None
    pooled_weights: tuple[float, float]
    sure_above: float
    threshold: float | None
    candidate_floor: float
    report: FitReport


class _Saved(_Strict):
    model: str
    labels: list[tuple[str | bool | int, str | None]]
    instructions: str
    strategy: str | None
    threshold: float
    none_of_these: bool
    fit: _Fit | None


_SETTINGS = ("instructions", "strategy", "threshold", "none_of_these")
_LEARNT = (
    "head_weight",
    "strategy",
    "pooled_weights",
    "sure_above",
    "threshold",
    "candidate_floor",
)


def save(classifier: Classifier, path: str | os.PathLike[str]) -> None:
    descriptions = {option.name: option.description for option in classifier.labels.options}
    body = _Saved(
        model=classifier.source.model,
        labels=[
            (value if type(value) in (int, bool) else name, descriptions[name])
            for name, value in classifier.labels.values.items()
        ],
        fit=_fit_of(classifier),
        **{name: getattr(classifier, name) for name in _SETTINGS},
    ).model_dump(mode="json")
    document = {"format": FORMAT, "version": VERSION, "sha256": _digest(body), "classifier": body}
    try:
        with replacing(path) as file:
            file.write(json.dumps(document, ensure_ascii=False).encode())
    except OSError as error:
        raise InputError(f"Cannot save the classifier to {path}: {error.strerror}.") from error


def load(
    path: str | os.PathLike[str],
    source: EngineSource,
    embed: Embed | None = None,
    labels: Any = None,
) -> Classifier:
    saved = _read(path)
    if saved.model not in source.names:
        raise InputError(f"{path} was saved for the model {saved.model}, not {source.model}.")
    classifier = Classifier(
        source,
        Labels(dict(saved.labels)),
        embed=embed,
        **{name: getattr(saved, name) for name in _SETTINGS},
    )
    if labels is not None:
        values = Labels(labels).values
        if values.keys() != classifier.labels.values.keys():
            raise InputError(
                f"{path} has other labels: {', '.join(classifier.labels.values):.300}."
            )
        classifier.labels.values = values
    if fit := saved.fit:
        question = classifier.question(with_no_match=fit.with_no_match)
        examples = Examples(fit.texts, np.array(fit.truth), _vectors(fit, embed, path))
        head = Head(_decode(fit.head, len(question.options)))
        learnt = {name: getattr(fit, name) for name in _LEARNT}
        classifier.fitted = Fitted(question, examples, head, **learnt)
        classifier.report = fit.report
    return classifier


def model_of(path: str | os.PathLike[str]) -> str:
    return _read(path).model


def _fit_of(classifier: Classifier) -> _Fit | None:
    fitted = classifier.fitted
    if fitted is None or classifier.report is None:
        return None
    return _Fit(
        with_no_match=len(fitted.question.options) > len(classifier.labels.options),
        texts=fitted.examples.texts,
        truth=fitted.examples.truth.tolist(),
        vectors=_encode(fitted.examples.vectors) if classifier.embed else None,
        head=_encode(fitted.head.weights),
        report=classifier.report,
        **{name: getattr(fitted, name) for name in _LEARNT},
    )


def _read(path: str | os.PathLike[str]) -> _Saved:
    try:
        document = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: it is not valid JSON ({error}).") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{path} is not a saved pickcite classifier.")
    if document.get("version") != VERSION:
        raise InputError(
            f"{path} has format version {document.get('version')!r}, and this pickcite reads "
            f"version {VERSION}. Upgrade pickcite."
        )
    if document.get("sha256") != _digest(document.get("classifier")):
        raise InputError(f"{path} is damaged or was edited: its checksum does not match.")
    return _Saved.model_validate(document["classifier"])


def _vectors(fit: _Fit, embed: Embed | None, path: object) -> Vectors:
    if (fit.vectors is None) != (embed is None):
        needs = "without embeddings: pass none" if embed else "with embeddings: pass the same ones"
        raise InputError(f"{path} was fitted {needs}.")
    if fit.vectors is None:
        return vectorize(fit.texts, None)
    vectors, probes = _decode(fit.vectors, len(fit.texts)), vectorize(fit.texts[:3], embed)
    if (
        probes.shape != vectors[:3].shape
        or np.linalg.norm(probes - vectors[:3], axis=1).max() > 0.1
    ):
        raise InputError(f"{path} was fitted with different embeddings from those passed.")
    return vectors


def _encode(array: Vectors) -> str:
    return base64.b64encode(array.astype("<f4").tobytes()).decode()


def _decode(text: str, rows: int) -> Vectors:
    return np.frombuffer(base64.b64decode(text), "<f4").reshape(rows, -1)


def _digest(body: object) -> str:
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()
