"""Sets of texts with one label each, drawn evenly across the labels."""

import csv
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

import regex

from benchmarks.data.sources import Built, Sources, read_json
from benchmarks.harness import Row, shuffled

Pairs = Iterable[tuple[str, str]]

# The sources only name their labels. These descriptions are model-written.
_DESCRIPTIONS = {
    "auto_and_commute": "Looking after a car, its fuel and tyres, and getting from place to place.",
    "banking": "Money in an account: paying, moving and checking it, and its security.",
    "credit_cards": "Getting, replacing and using a credit card, its points, and credit ratings.",
    "home": "Running a household: to-do and shopping lists, the calendar, songs and appliances.",
    "kitchen_and_dining": "Preparing food, what is in it, and eating out.",
    "meta": "Steering the assistant: its voice, name and language, or a bare yes, no or stop.",
    "small_talk": "Chat with the assistant: hello, thanks, a joke, or who it is.",
    "travel": "Trips abroad: bookings, baggage, entry rules, exchange rates and foreign words.",
    "utility": "Everyday tools: the clock, the forecast, the phone, sums, units and spelling.",
    "work": "A job's salary, leave, insurance, tax forms and appointments.",
    "AddToPlaylist": "Put some music on one of the user's lists.",
    "BookRestaurant": "Reserve seats somewhere to eat.",
    "GetWeather": "Say what the weather is or will be.",
    "PlayMusic": "Start a track, a record or an artist's songs.",
    "RateBook": "Score a book out of so many points.",
    "SearchCreativeWork": "Look up a named novel, record, programme or game.",
    "SearchScreeningEvent": "Say where and when a film is on.",
    "yes": "The passage answers the question with yes.",
    "no": "The passage answers the question with no.",
}
_MOODS = ("very negative", "negative", "mixed or neutral", "positive", "very positive")


def evenly(
    train: Pairs,
    test: Pairs,
    each: int,
    tests: int,
    oos: tuple[int, int] = (0, 0),
    descriptions: Mapping[str, str] | None = None,
) -> Built:
    """`each` examples a label, and about `tests` test rows. `oos` is the same for that label.

    No text is taken twice, and none that has two labels.
    """
    train, test, labels_of, taken = list(train), list(test), defaultdict(set), set()
    for text, label in (*train, *test):
        labels_of[_key(text)].add(label)
    labels = sorted({label for _, label in (*train, *test)})

    def drawn(pairs: list[tuple[str, str]], most: int, most_oos: int) -> list[Row]:
        rows, counts = [], Counter[str]()
        for row in shuffled([{"text": text, "label": label} for text, label in pairs]):
            key, label = _key(row["text"]), row["label"]
            room = counts[label] < (most_oos if label == "oos" else most)
            if room and key not in taken and len(labels_of[key]) == 1:
                counts[label] += 1
                taken.add(key)
                rows.append({"id": str(len(taken)), **row})
        return rows

    calibration = drawn(train, each, oos[0])
    in_scope = len(set(labels) - {"oos"})
    described = {label: (descriptions or {}).get(label) for label in labels}
    return Built(drawn(test, tests // in_scope, oos[1]), calibration, {"labels.json": described})


def _key(text: str) -> str:
    return " ".join(regex.findall(r"\w+", text.casefold()))


def banking77(sources: Sources) -> Built:
    def read(split: str) -> Pairs:
        with sources.all(f"banking_data/{split}.csv")[0].open(encoding="utf-8", newline="") as file:
            return [(row["text"].strip(), row["category"]) for row in csv.DictReader(file)]

    return evenly(read("train"), read("test"), 19, 500)


def _clinc(sources: Sources, split: str, renamed: Mapping[str, str]) -> Pairs:
    found = sources.json("data_full.json")
    return [(text, renamed.get(name, name)) for text, name in found[split] + found[f"oos_{split}"]]


def clinc150(sources: Sources) -> Built:
    built = evenly(_clinc(sources, "train", {}), _clinc(sources, "test", {}), 9, 450, (80, 50))
    return replace(built, files=built.files | {"domains.json": sources.json("domains.json")})


def clinc_domains(sources: Sources) -> Built:
    domains = sources.json("domains.json")
    renamed = {intent: domain for domain, intents in domains.items() for intent in intents}
    train, test = (_clinc(sources, split, renamed) for split in ("train", "test"))
    return evenly(train, test, 20, 450, (20, 45), _DESCRIPTIONS)


def snips(sources: Sources) -> Built:
    def read(pattern: str) -> Pairs:
        for path in sources.all(f"2017-06-custom-intent-engines/*/{pattern}"):
            # A few of its rows are not valid UTF-8, and are left out.
            [(intent, rows)] = read_json(path, errors="replace").items()
            texts = ("".join(part["text"] for part in row["data"]).strip() for row in rows)
            yield from ((text, intent) for text in texts if "\ufffd" not in text)

    train, test = read("train_*_full.json"), read("validate_*.json")
    return evenly(train, test, 20, 420, descriptions=_DESCRIPTIONS)


def boolq(sources: Sources) -> Built:
    rows = {row["title"]: row for row in sources.lines("boolq*/dev.jsonl")}.values()
    pairs = [
        (
            f"Passage: {row['passage']}\nQuestion: {row['question']}",
            "yes" if row["answer"] else "no",
        )
        for row in rows
    ]
    return evenly(pairs, pairs, 20, 500, descriptions=_DESCRIPTIONS)


def cebab_stars(sources: Sources) -> Built:
    def read(*splits: str) -> Pairs:
        rows = (row for split in splits for row in sources.json(f"CEBaB-v*/{split}.json"))
        rated = (row for row in rows if row["is_original"] and row["review_majority"].isdigit())
        return [(row["description"], row["review_majority"]) for row in rated]

    train, test = read("train_inclusive"), read("dev", "test", "train_inclusive")
    moods = {str(stars): f"{stars}: {mood}" for stars, mood in enumerate(_MOODS, 1)}
    return evenly(train, test, 20, 450, descriptions=moods)
