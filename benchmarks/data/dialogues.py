"""The set of dialogues, each with the fields that it states and those that it does not."""

from collections.abc import Mapping

from benchmarks.data.sources import Built, Sources, read_json
from benchmarks.harness import Row, shuffled

_TURNS, _ROWS = 6, 150
_SPEAKERS = {"USER": "User", "SYSTEM": "Assistant"}


def _row(dialogue: Row, descriptions: Mapping[str, str]) -> Row:
    """A field with several values has no one right answer, and is left out."""
    turns, values = dialogue["turns"][:_TURNS], {name: set[str]() for name in descriptions}
    for turn in turns:
        for slot in (slot for frame in turn["frames"] for slot in frame["slots"]):
            if slot["slot"] in values:
                values[slot["slot"]].add(turn["utterance"][slot["start"] : slot["exclusive_end"]])
    gold = {name: next(iter(own), None) for name, own in values.items() if len(own) < 2}
    return {
        "id": dialogue["dialogue_id"],
        "source": "\n".join(f"{_SPEAKERS[one['speaker']]}: {one['utterance']}" for one in turns),
        "fields": {name: descriptions[name] for name in gold},
        "gold": gold,
    }


def sgd_slots(sources: Sources) -> Built:
    """Divided by service, so that no field is both fitted and tested on."""
    described = {
        service["service_name"]: {
            one["name"]: one["description"] for one in service["slots"] if not one["is_categorical"]
        }
        for service in sources.json("test/schema.json")
    }
    rows: dict[str, list[Row]] = {}
    for path in sources.all("test/dialogues_*.json"):
        for dialogue in read_json(path):
            service, *others = dialogue["services"]
            row = _row(dialogue, described[service])
            if not others and 2 <= sum(map(bool, row["gold"].values())) < len(row["gold"]):
                rows.setdefault(service, []).append(row)
    halves = (sorted(rows)[start::2] for start in (0, 1))
    test, calibration = (shuffled([row for one in half for row in rows[one]]) for half in halves)
    return Built(test[:_ROWS], calibration[:_ROWS])
