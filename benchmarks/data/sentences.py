"""Sets of single sentences that their source supports, or does not."""

from collections.abc import Iterable, Iterator

import regex

from benchmarks.data.judged import divided
from benchmarks.data.sources import Built, Sources, read_json
from benchmarks.harness import Row, shuffled
from pickcite.text.passages import passages

_MAX_SOURCE, _MIN_WORDS, _EACH_KIND = 3000, 6, 75
_BRACKETS = {"-LRB- ": "(", " -RRB-": ")", "-LSB- ": "[", " -RSB-": "]"}


def _row(name: str, claim: str, source: str, is_true: bool, **more: str) -> Row:
    label = "supported" if is_true else "not_supported"
    return {"id": name, "claim": claim, "source": source, "label": label, **more}


def _balanced(rows: Iterable[tuple[str, Row]]) -> Built:
    def sample(own: list[Row]) -> list[Row]:
        kinds = ([r for r in own if (r["label"] == "supported") == kind] for kind in (True, False))
        pairs = list(zip(*kinds, strict=False))[:_EACH_KIND]
        return shuffled([row for pair in pairs for row in pair])

    built = divided((key, row) for key, row in rows if len(row["source"]) <= _MAX_SOURCE)
    return Built(sample(built.test), sample(built.calibration))


def _sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in passages(text)]


def ragtruth(sources: Sources) -> Built:
    """A sentence is unsupported if an annotator's span touches it."""

    def rows(item: Row) -> Iterator[tuple[str, Row]]:
        given, key = item["source"], str(item["source_id"])
        given = {"passages": given, "question": ""} if isinstance(given, str) else given
        for answer in item["responses"]:
            text = answer["response"]
            for at, (start, end) in enumerate(passages(text)):
                claim = text[start:end]
                if len(claim.split()) >= _MIN_WORDS and not claim.endswith(":"):
                    is_true = not any(
                        x["start"] < end and start < x["end"] for x in answer["labels"]
                    )
                    row = _row(f"{key}-{answer['model']}-{at}", claim, given["passages"], is_true)
                    yield key, row | {"question": given["question"], "context": text[:start]}

    items = (*sources.lines("ragtruth_qa.jsonl"), *sources.lines("ragtruth_summary.jsonl"))
    return _balanced(row for item in items for row in rows(item))


def summedits(sources: Sources) -> Built:
    """The one sentence in which a summary differs from its original. SAMSum is non-commercial."""
    rows = []
    for path in (path for path in sources.all("summedits_*.json") if "samsum" not in path.name):
        for item in read_json(path):
            new, old = _sentences(item["summary"]), _sentences(item["original_summary"])
            changed = [
                at for at, pair in enumerate(zip(new, old, strict=False)) if len({*pair}) > 1
            ]
            if len(new) == len(old) and len(changed) == 1:
                [at] = changed
                row = _row(f"{path.stem}-{item['id']}", new[at], item["doc"], item["label"] == 1)
                rows.append((item["doc"], row | {"context": " ".join(new[:at])}))
    return _balanced(rows)


def fever_symmetric(sources: Sources) -> Built:
    """The files name no page, so a claim's first word keeps a subject in one part."""

    def detokenised(text: str) -> str:
        for token, bracket in _BRACKETS.items():
            text = text.replace(token, bracket)
        return regex.sub(r" (?=[,.;:?!]|'s\b)", "", text)

    rows = []
    for split in ("dev", "test"):
        for item in sources.lines(f"fever_symmetric_{split}.jsonl"):
            claim, source = detokenised(item["claim"]), detokenised(item["evidence"])
            row = _row(f"{split}-{item['id']}", claim, source, item["label"] == "SUPPORTS")
            rows.append((claim.split()[0], row))
    return _balanced(rows)
