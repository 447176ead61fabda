"""Version 1 of `pickcite.classifier`, as the version 2 that gives the same answers."""

import re
from typing import Any

from pickcite.decisions.fitting.budget import CONFIDENCE_LEVEL, MAX_READS
from pickcite.decisions.fitting.pool import EMBEDDINGS, NAMES, NGRAMS

# Only the report's notes say what was asked of the fit.
_PROMISED = re.compile(r"With (\d+)% confidence, at most ([\d.]+)% of them")
_REFUSED = re.compile(r"certified for max_error=(\S+),")


def migrated(body: dict[str, Any]) -> dict[str, Any]:
    if not (old := body["fit"]):
        return body
    name, rows = EMBEDDINGS if old["vectors"] else NGRAMS, list(range(len(old["texts"])))
    size, report = len(body["labels"]) + old["with_no_match"], old["report"]
    vectors = {"texts": rows, "rows": {"rows": len(rows), "values": old["vectors"]}}
    full = dict(zip((name, NAMES), old["pooled_weights"], strict=True)) if old["strategy"] else {}
    fit = {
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
        **_budget(" ".join(report["notes"])),
    }
    return body | {"fit": fit}


def _budget(notes: str) -> dict[str, Any]:
    max_error, level = None, CONFIDENCE_LEVEL
    if found := _PROMISED.search(notes):
        max_error, level = float(found[2]) / 100, min(int(found[1]) / 100, 0.999)
    elif found := _REFUSED.search(notes):
        max_error = float(found[1])
    reads = 0 if "max_reads=0 " in notes else MAX_READS
    return {"max_error": max_error, "confidence_level": level, "max_reads": reads}
