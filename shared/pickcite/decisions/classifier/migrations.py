"""The files of earlier releases, as today's files that give the same answers."""

import base64
import hashlib
import re
from typing import Any

import numpy as np

from pickcite.decisions.classifier.budget import CONFIDENCE_LEVEL, MAX_READS
from pickcite.decisions.classifier.examples import key_of
from pickcite.decisions.classifier.gate import CONSTANT, FITS
from pickcite.decisions.classifier.labels import Labels, label_text
from pickcite.decisions.classifier.shortlist import NEAREST
from pickcite.decisions.classifier.signals import (
    EMBEDDINGS,
    NAMES,
    NGRAMS,
    SIMILARITY,
    TOKENS,
    ngrams,
)
from pickcite.decisions.classifier.task import Form, Settings, Task
from pickcite.engines.loading import EngineSource
from pickcite.text.embeddings import Vectors, unit

Body = dict[str, Any]

_FORM = {"tokens": 256, "literal": True}
# What the gate of version 2 held in its code.
_SHARPNESS, _MODEL_WEIGHT, _USUALLY_FITS, _SETTLED, _NEIGHBOURS = 20.0, 0.7, -2.0, 5.0, 3
_PRECISIONS = (None, "float32", "bfloat16", "float16", "int8")
# In version 1, only the report's notes say what was asked of the fit.
_PROMISED = re.compile(r"With (\d+)% confidence, at most ([\d.]+)% of them")
_REFUSED = re.compile(r"certified for max_error=(\S+),")


def migrated(body: Body, version: int, several: bool) -> Body:
    settings = Settings(**{name: body[name] for name in Settings.model_fields if name in body})
    labels = Labels(dict(body["labels"]))
    task = Task(EngineSource(model=body["model"]), labels, settings, several=several)
    if fit := body["fit"]:
        fit = _version_1_as_2(fit, len(labels.options)) if version == 1 and not several else fit
        fit = _multi_label(fit, task) if several else _version_2(fit, task)
    return {"model": body["model"], "labels": body["labels"], "settings": settings, "fit": fit}


def _version_1_as_2(old: Body, labels: int) -> Body:
    name, rows = EMBEDDINGS if old["vectors"] else NGRAMS, list(range(len(old["texts"])))
    size, report = labels + old["with_no_match"], old["report"]
    vectors = {"texts": rows, "rows": {"rows": len(rows), "values": old["vectors"]}}
    full = dict(zip((name, NAMES), old["pooled_weights"], strict=True)) if old["strategy"] else {}
    notes, max_error, level = " ".join(report["notes"]), None, CONFIDENCE_LEVEL
    if found := _PROMISED.search(notes):
        max_error, level = float(found[2]) / 100, min(int(found[1]) / 100, 0.999)
    elif found := _REFUSED.search(notes):
        max_error = float(found[1])
    return {
        **{key: old[key] for key in ("texts", "truth", "with_no_match", "candidate_floor")},
        "examples": rows,
        "unlabelled": [],
        "reads": {},
        "vectors": vectors if old["vectors"] else None,
        "strategy": old["strategy"] or "names",
        "skip_above": old["sure_above"],
        "pool": {
            "size": size,
            "heads": {name: {"rows": size, "values": old["head"]}},
            "quick": {name: old["head_weight"]},
            "full": full,
        },
        "promise": {"pool": None, "threshold": old["threshold"]} if report["held_out"] else None,
        "report": report,
        "max_error": max_error,
        "confidence_level": level,
        "max_reads": 0 if "max_reads=0 " in notes else MAX_READS,
    }


def _version_2(old: Body, task: Task) -> Body:
    """It names each text by its place in `texts`."""
    texts, names = old["texts"], [option.name for option in task.options(with_none=True)]

    def by_text(saved: Body) -> dict[str, Vectors]:
        return {
            texts[at]: row for at, row in zip(saved["texts"], _array(saved["rows"]), strict=True)
        }

    def pool_of(saved: Body) -> Body:
        heads = {name: {"weights": _array(one)} for name, one in saved["heads"].items()}
        heads.pop(SIMILARITY, None)
        gate = saved.get("gate")
        return {
            **{key: saved[key] for key in ("size", "quick", "full")},
            "labels": len(task.labels.options),
            "heads": heads | _token_head(saved.get("tokens")),
            "gate": gate and _gate(gate, saved, [texts[at] for at in gate["texts"]], vectors),
        }

    vectors = by_text(old["vectors"]) if old["vectors"] else {}
    similarity = old["pool"]["heads"].get(SIMILARITY)
    form = Form.model_validate(
        {
            "offers_none": old["with_no_match"],
            "similarity": similarity and {"weights": _array(similarity)},
            "strategy": old["strategy"],
            **_FORM,
        }
    )
    keys = _keys(task, form, old.get("precision")) if old["reads"] else {}
    kept = {keys[key]: by_text(saved) for key, saved in old["reads"].items() if key in keys}
    if promise := old["promise"]:
        promise = promise | {"pool": promise["pool"] and pool_of(promise["pool"])}
    return {
        **{key: old.get(key) for key in ("skip_above", "candidate_floor", "precision", "report")},
        "form": form,
        "pool": pool_of(old["pool"]),
        "promise": promise,
        "budget": {key: old[key] for key in ("max_error", "confidence_level", "max_reads")},
        "probes": dict(list(vectors.items())[:3]),
        "examples": {
            "texts": [texts[at] for at in old["examples"]],
            "labels": [[names[label]] for label in old["truth"]],
            "unlabelled": [texts[at] for at in old["unlabelled"]],
            "kept": kept | ({EMBEDDINGS: vectors} if vectors else {}),
        },
    }


def _gate(old: Body, pool: Body, texts: list[str], vectors: dict[str, Vectors]) -> Body:
    line, near = {CONSTANT: _USUALLY_FITS if old["asks"] or not old["space"] else 0.0}, {}
    if old["space"]:
        if old["space"] == "tokens":
            name, points = TOKENS, _array(old["points"])
        elif vectors:
            name, points = EMBEDDINGS, unit(np.array([vectors[text] for text in texts]))
        else:
            name, points = NGRAMS, ngrams(texts)
        weights = np.column_stack([points, np.full(len(points), -old["floor"])])
        near[name] = {
            "weights": weights / max(1 - old["floor"], 1e-3),
            "owners": old["owners"],
            "best": _NEIGHBOURS,
            "by_direction": True,
        }
        line = {CONSTANT: line[CONSTANT] + _SHARPNESS * old["boundary"], name: -_SHARPNESS}
    full = dict(line)
    if NAMES in pool["full"]:
        full |= {CONSTANT: line[CONSTANT] - _MODEL_WEIGHT * old["usual_none"], NAMES: _MODEL_WEIGHT}
    return {
        "near": near,
        "quick": line if old["space"] == "vectors" else None,
        "full": full,
        "asked": full | {FITS: -_MODEL_WEIGHT} if old["asks"] else None,
        "settled": _SETTLED,
        "least_none": old["usual_none"],
        "learnt": not old["asks"],
    }


def _keys(task: Task, form: Form, precision: str | None) -> dict[str, str]:
    """Version 2 keyed reads by the `repr` of its classes, which is spelt out here."""
    instructions, options = task.settings.instructions, task.options(form.offers_none)
    listed = ", ".join(
        f"Option(name={one.name!r}, description={one.description!r}, catch_all={one.catch_all})"
        for one in options
    )
    listed += "," * (len(options) == 1)
    question = f"Question(kind='choice', instructions={instructions!r}, options=({listed}))"
    hows = {TOKENS: repr(instructions), NAMES: f"({question}, {form.strategy!r})"}
    signals, keys = task.signals(form.but(strategy=None) if form.strategy == NEAREST else form), {}
    for name, how in hows.items():
        # A fit that read nothing kept the earlier reads, but not their precision.
        for one in (precision, *_PRECISIONS):
            old = hashlib.sha256(f"({how}, {one!r})".encode()).hexdigest()[:16]
            keys[old] = key_of(str(signals[name].asks), one)
    return keys


def _multi_label(old: Body, task: Task) -> Body:
    """Its version 1 holds no examples."""
    weights, count = dict(old["weights"]), len(task.labels.options)
    weights[CONSTANT] = weights.pop("more") - weights.pop("fewer")
    name, probes = EMBEDDINGS if old["label_vectors"] else NGRAMS, {}
    if old["label_vectors"]:
        probes = dict(
            zip(map(label_text, task.labels.options), _array(old["label_vectors"]), strict=True)
        )
    reads_model = TOKENS in weights or NAMES in weights
    return {
        "form": _FORM,
        "pool": {
            "labels": count,
            "size": count,
            "several": True,
            "heads": {name: {"weights": _array(old["head"])}, **_token_head(old["tokens"])},
            "full" if reads_model else "quick": weights,
        },
        "report": old["report"],
        "probes": dict(list(probes.items())[:3]),
        "examples": None,
    }


def _token_head(old: Body | None) -> Body:
    if old is None:
        return {}
    mean, turn, weights = (_array(old[key]) for key in ("mean", "turn", "head"))
    return {TOKENS: {"weights": weights, "mean": mean[0], "turn": turn, "by_direction": True}}


def _array(matrix: Body) -> Vectors:
    return np.frombuffer(base64.b64decode(matrix["values"]), "<f4").reshape(matrix["rows"], -1)
