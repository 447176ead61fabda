"""Sets of conversations, and of answers and claims that people have judged."""

import zlib
from collections.abc import Iterable
from itertools import accumulate, pairwise
from statistics import median_low

from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.data.sources import Built, Sources, numbered
from benchmarks.harness import Row, shuffled

_HISTORY, _PASSAGES = 4, 5


def divided(rows: Iterable[tuple[str, Row]]) -> Built:
    """Two fifths for calibration. Rows with one key, such as a conversation's, stay together."""
    built = Built([])
    for key, row in rows:
        (built.calibration if zlib.crc32(key.encode()) % 5 < 2 else built.test).append(row)
    return Built(shuffled(built.test), shuffled(built.calibration))


def _turn(task: Row, passages: list[Row]) -> Row:
    *before, asked = task["input"]
    roles = {"user": "user", "agent": "assistant"}
    return {
        "history": [
            {"role": roles[m["speaker"]], "content": m["text"]} for m in before[-_HISTORY:]
        ],
        "question": asked["text"],
        "sources": numbered([(passage.get("title"), passage["text"]) for passage in passages]),
    }


def mtrag_turns(sources: Sources) -> Built:
    """The passages nearest to the question are added to the gold ones, as distractors."""
    tasks = sources.lines("mtragun-human/generation_tasks/reference.jsonl")
    pool = list({one["text"]: one for task in tasks for one in task["contexts"]}.values())
    words, rows = TfidfVectorizer(), []
    vectors = words.fit_transform([passage["text"] for passage in pool])
    for task in tasks:
        kind, gold = task["answerability"][0].lower(), [one["text"] for one in task["contexts"]]
        if kind == "underspecified" or len(gold) >= _PASSAGES or sum(map(len, gold)) > 4000:
            continue
        nearness = (vectors @ words.transform([task["input"][-1]["text"]]).T).toarray().ravel()
        others = [pool[at] for at in (-nearness).argsort() if pool[at]["text"] not in gold]
        row = _turn(task, shuffled([*task["contexts"], *others[: max(1, 3 - len(gold))]]))
        row |= {
            "id": task["task_id"],
            "gold_sources": [source["id"] for source in row["sources"] if source["text"] in gold],
            "answerability": kind,
            "reference": task["targets"][0]["text"],
        }
        rows.append((task["conversation_id"], row))
    return divided(rows)


def mtrag_answers(sources: Sources) -> Built:
    found, rows = sources.json("reference_subset_with_human_evaluations.json"), []
    passages = {one["document_id"]: one for one in found["documents"]}
    tasks = {task["task_id"]: task for task in found["tasks"]}
    for judged in found["evaluations"]:
        task, marks = tasks[judged["task_id"]], judged["annotations"]["faithfulness"].values()
        if shown := [passages[one["document_id"]] for one in task["contexts"]]:
            row = _turn(task, shown) | {
                "id": f"{task['task_id']}-{judged['model_id']}",
                "answer": judged["model_response"],
                "faithfulness": median_low(int(mark["value"]) for mark in marks),
            }
            rows.append((task["task_id"].partition("<::>")[0], row))
    return divided(rows)


def wice(sources: Sources) -> Built:
    rows = []
    for split in ("dev", "test"):
        for item in sources.lines(f"entailment_retrieval/claim/{split}.jsonl"):
            starts = [0, *accumulate(len(sentence) + 1 for sentence in item["evidence"])]
            row = {
                "id": item["meta"]["id"],
                "claim": item["claim"],
                "source": "\n".join(item["evidence"]),
                "label": item["label"],
                "sentences": [[a, b - 1] for a, b in pairwise(starts)],
                "gold_evidence": [one for one in item["supporting_sentences"] if one],
            }
            if len(row["source"]) <= 8000:
                rows.append((item["meta"]["claim_title"], row))
    return divided(rows)
