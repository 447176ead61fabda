"""Sets of questions with their sources."""

import random

from benchmarks.data.sources import Built, Sources, numbered
from benchmarks.harness import Row, shuffled

_SOURCES = 5


def _squad(document: Row) -> list[Row]:
    """Each question, with its paragraph among up to four others of the article."""
    rows, generator = [], random.Random(0)
    for article in document["data"]:
        texts = [paragraph["context"].lstrip("\ufeff") for paragraph in article["paragraphs"]]
        title = article["title"].replace("_", " ")
        for own, paragraph in enumerate(article["paragraphs"]):
            for asked in paragraph["qas"]:
                others = [at for at in range(len(texts)) if at != own]
                shown = [own, *generator.sample(others, min(len(others), _SOURCES - 1))]
                generator.shuffle(shown)
                answers = list(dict.fromkeys(answer["text"] for answer in asked["answers"]))
                rows.append(
                    {
                        "id": asked["id"],
                        "question": asked["question"].strip(),
                        "sources": numbered([(title, texts[at]) for at in shown]),
                        "gold_source": str(shown.index(own) + 1) if answers else None,
                        "answers": answers,
                    }
                )
    return shuffled(rows)


def xquad(sources: Sources, language: str) -> Built:
    return Built(_squad(sources.json(f"xquad.{language}.json"))[: 300 if language == "en" else 50])


def squad2(sources: Sources) -> Built:
    rows = _squad(sources.json("dev-v2.0.json"))
    halves = ([row for row in rows if bool(row["answers"]) == has][:150] for has in (True, False))
    return Built(shuffled([row for half in halves for row in half]))


def hotpotqa(sources: Sources) -> Built:
    rows = []
    for item in shuffled(sources.json("hotpot_dev_distractor_v1.json")):
        shown = numbered([(title, "".join(sentences)) for title, sentences in item["context"]])
        needed = {title for title, _ in item["supporting_facts"]}
        gold = [source for source in shown if source["title"] in needed]
        holding = [source["id"] for source in gold if item["answer"] in source["text"]]
        if holding and item["answer"] not in ("yes", "no"):
            rows.append(
                {
                    "id": item["_id"],
                    "question": item["question"],
                    "sources": shown,
                    "gold_source": holding[0],
                    "gold_sources": [source["id"] for source in gold],
                    "answers": [item["answer"]],
                }
            )
    return Built(rows[:60])
