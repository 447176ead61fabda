"""The set of requests, each with tools of which one or none is right."""

from typing import Any

from benchmarks.data.sources import Built, Sources
from benchmarks.harness import shuffled

_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}


def _schema(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            key: _TYPES.get(item, item)
            if key == "type" and isinstance(item, str)
            else _schema(item)
            for key, item in value.items()
        }
    return list(map(_schema, value)) if isinstance(value, list) else value


def bfcl_tools(sources: Sources) -> Built:
    rows = []
    for subset in ("multiple", "live_multiple", "irrelevance", "live_irrelevance"):
        name, right = f"BFCL_v4_{subset}.json", {}
        if subset.endswith("multiple"):
            answers = sources.lines(f"possible_answer/{name}")
            right = {one["id"]: next(iter(one["ground_truth"][0])) for one in answers}
        for item in sources.lines(f"data/{name}"):
            [messages], fewest = item["question"], 2 if subset == "live_irrelevance" else 1
            if len(messages) == 1 and len(item["function"]) >= fewest:
                rows.append(
                    {
                        "id": item["id"],
                        "request": messages[0]["content"],
                        "tools": shuffled(_schema(item["function"])),
                        "label": right.get(item["id"]),
                        "subset": subset,
                    }
                )
    # Some requests come with several lists of tools, and must not be both fitted and tested on.
    rows = [*{row["request"]: row for row in shuffled(rows)}.values()]
    return Built(rows[:500], rows[500:600])
