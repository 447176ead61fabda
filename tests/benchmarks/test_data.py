"""Building the benchmarks' sets, from small files in their sources' formats."""

import json

import pytest

from benchmarks.data.__main__ import main
from benchmarks.fits.sets import by_domain, described
from benchmarks.harness import read_lines


@pytest.fixture
def build(tmp_path):
    def build(name, files):
        for path, content in files.items():
            (file := tmp_path / "sources" / path).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(content if isinstance(content, str) else json.dumps(content))
        assert main([str(tmp_path / "sources"), str(tmp_path), "--sets", name]) == 0
        return [read_lines(tmp_path / name / f"{split}.jsonl") for split in ("calibration", "test")]

    return build


def lines(*rows):
    return "\n".join(map(json.dumps, rows))


def pairs(rows):
    return {(row["text"], row["label"]) for row in rows}


def test_a_text_is_taken_once_and_not_if_it_has_two_labels(build):
    train = 'text,category\n"Lost, my card",card\nHelp,card\nhelp!,fee\nWhy a fee?,fee'
    files = {
        "banking_data/train.csv": train,
        "banking_data/test.csv": "text,category\nwhy a fee,fee\nNew card,card",
    }
    calibration, test = build("banking77", files)
    assert pairs(calibration) == {("Lost, my card", "card"), ("Why a fee?", "fee")}
    assert pairs(test) == {("New card", "card")}


@pytest.mark.parametrize(("name", "label"), [("clinc150", "alarm"), ("clinc_domains", "utility")])
def test_clinc_keeps_what_is_out_of_scope(build, tmp_path, name, label):
    splits = {"train": [["wake me", "alarm"]], "test": [["ring at six", "alarm"]]}
    splits |= {"oos_train": [], "oos_test": [["who is that", "oos"]]}
    _, test = build(name, {"data_full.json": splits, "domains.json": {"utility": ["alarm"]}})
    assert pairs(test) == {("ring at six", label), ("who is that", "oos")}
    assert bool(described(tmp_path, name)[label]) == (name == "clinc_domains")


def test_the_fits_find_each_intents_domain(build, tmp_path):
    splits = {"train": [["wake me", "alarm"]], "test": [], "oos_train": [], "oos_test": []}
    build("clinc150", {"data_full.json": splits, "domains.json": {"utility": ["alarm"]}})
    assert pairs(by_domain(tmp_path)) == {("wake me", "utility")}


def test_snips_joins_a_querys_parts(build):
    def rows(what):
        return {"Play": [{"data": [{"text": "play "}, {"text": what, "entity": "genre"}]}]}

    folder = "2017-06-custom-intent-engines/Play/"
    files = {
        f"{folder}train_Play_full.json": rows("jazz"),
        f"{folder}validate_Play.json": rows("ska"),
    }
    assert list(map(pairs, build("snips", files))) == [
        {("play jazz", "Play")},
        {("play ska", "Play")},
    ]


def test_boolq_and_stars(build):
    asked = {"title": "Tea", "passage": "Tea is hot.", "question": "is tea hot", "answer": True}
    calibration, _ = build("boolq", {"boolq/dev.jsonl": lines(asked)})
    assert pairs(calibration) == {("Passage: Tea is hot.\nQuestion: is tea hot", "yes")}
    reviews = [("Fine soup", True, "4"), ("Edited", False, "2"), ("Odd", True, "no majority")]
    rows = [
        dict(zip(("description", "is_original", "review_majority"), r, strict=True))
        for r in reviews
    ]
    files = {
        "CEBaB-v1.1/train_inclusive.json": [],
        "CEBaB-v1.1/dev.json": rows,
        "CEBaB-v1.1/test.json": [],
    }
    assert pairs(build("cebab_stars", files)[1]) == {("Fine soup", "4")}


@pytest.mark.parametrize(
    ("name", "file"), [("xquad_de", "xquad.de.json"), ("squad2", "dev-v2.0.json")]
)
def test_the_gold_source_holds_the_answer(build, name, file):
    def paragraph(n):
        asked = {"id": str(n), "question": "Where?", "answers": [{"text": f"pier {n}"}] * (n > 0)}
        return {"context": f"It is at pier {n}.", "qas": [asked]}

    _, test = build(
        name, {file: {"data": [{"title": "A", "paragraphs": [*map(paragraph, range(7))]}]}}
    )
    assert sorted(len(row["sources"]) for row in test) == [5] * 7
    for row in test:
        gold = [s["text"] for s in row["sources"] if s["id"] == row["gold_source"]]
        assert gold == [f"It is at {answer}." for answer in row["answers"]]


def test_hotpotqa_names_every_source_that_is_needed(build):
    context = [
        ["Ferry", ["It sails", " from the port."]],
        ["Cats", ["They purr."]],
        ["Port", ["In Oban."]],
    ]
    item = {"_id": "a", "question": "Where?", "answer": "Oban", "context": context}
    item["supporting_facts"] = [["Ferry", 1], ["Port", 0]]
    _, [row] = build("hotpotqa", {"hotpot_dev_distractor_v1.json": [item]})
    assert (row["gold_source"], row["gold_sources"]) == ("3", ["1", "3"])


def task(key, passage):
    said = [("user", "Hello"), ("agent", "Hi"), ("user", "When is the ferry?")]
    return {
        "task_id": f"{key}<::>2",
        "conversation_id": key,
        "contexts": [{"document_id": key, "text": passage}],
        "input": [{"speaker": speaker, "text": text} for speaker, text in said],
        "targets": [{"text": "At nine."}],
        "answerability": ["ANSWERABLE"],
    }


def test_a_turn_gets_a_distractor(build):
    tasks = lines(task("a", "The ferry is at nine."), task("b", "The ferry is blue."))
    calibration, test = build(
        "mtrag_turns", {"mtragun-human/generation_tasks/reference.jsonl": tasks}
    )
    [row] = [row for row in calibration + test if row["id"] == "a<::>2"]
    gold = {source["text"]: source["id"] in row["gold_sources"] for source in row["sources"]}
    assert gold == {"The ferry is at nine.": True, "The ferry is blue.": False}
    assert row["history"][-1] == {"role": "assistant", "content": "Hi"}


def test_an_answer_gets_its_judges_median(build):
    marks = {str(judge): {"value": value} for judge, value in enumerate("143")}
    judged = {"task_id": "a<::>2", "model_id": "m", "model_response": "At ten."}
    found = {"documents": [{"document_id": "a", "text": "At nine."}], "tasks": [task("a", "")]}
    found["evaluations"] = [judged | {"annotations": {"faithfulness": marks}}]
    calibration, test = build(
        "mtrag_answers", {"reference_subset_with_human_evaluations.json": found}
    )
    [row] = calibration + test
    assert (row["faithfulness"], row["sources"][0]["text"]) == (3, "At nine.")


def test_a_claims_sentences_slice_its_source(build):
    item = {"label": "supported", "claim": "It sails.", "supporting_sentences": [[1]]}
    item |= {"evidence": ["Menu", "The boat sails."], "meta": {"id": "1", "claim_title": "Boat"}}
    folder = "entailment_retrieval/claim/"
    calibration, test = build(
        "wice", {f"{folder}dev.jsonl": lines(item), f"{folder}test.jsonl": ""}
    )
    [row] = calibration + test
    assert [row["source"][start:end] for start, end in row["sentences"]] == item["evidence"]


def test_a_request_comes_once_and_its_tools_get_json_schemas_types(build):
    properties = {"type": {"type": "float"}}
    tool = {
        "name": "a.b",
        "description": "",
        "parameters": {"type": "dict", "properties": properties},
    }
    item = {"id": "1", "question": [[{"role": "user", "content": "Go"}]], "function": [tool]}
    files = {
        f"data/BFCL_v4_{name}.json": ""
        for name in ("live_multiple", "irrelevance", "live_irrelevance")
    }
    files["data/BFCL_v4_multiple.json"] = lines(item, item)
    files["data/possible_answer/BFCL_v4_live_multiple.json"] = ""
    files["data/possible_answer/BFCL_v4_multiple.json"] = lines(
        {"id": "1", "ground_truth": [{"a.b": {}}]}
    )
    _, [row] = build("bfcl_tools", files)
    assert row["label"] == "a.b"
    assert row["tools"][0]["parameters"] == {
        "type": "object",
        "properties": {"type": {"type": "number"}},
    }


def test_a_missing_source_is_named(tmp_path, capsys):
    assert main([str(tmp_path), str(tmp_path), "--sets", "squad2"]) == 1
    assert "squad2 is not built: there is no dev-v2.0.json" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("squad2", "dev-v2.0.json"),
        ("snips", "2017-06-custom-intent-engines/PlayMusic/train_PlayMusic_full.json"),
        ("summedits", "summedits_news.json"),
        ("sgd_slots", "test/dialogues_001.json"),
    ],
)
def test_a_download_that_was_cut_short_is_named(name, file, tmp_path, capsys):
    for path, text in (("test/schema.json", "[]"), (file, '{"data": [{"tit')):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    assert main([str(tmp_path), str(tmp_path), "--sets", name]) == 1
    assert f"{file} is not whole JSON" in capsys.readouterr().err


def claims(parts):
    return {(row["claim"], row["label"]) for part in parts for row in part}


TRUE, FALSE = "The ferry leaves at nine each day.", "The ferry is painted a bright green."
BOTH = {(TRUE, "supported"), (FALSE, "not_supported")}


def test_a_sentence_of_ragtruth_is_unsupported_where_a_span_touches_it(build):
    answer = {
        "response": f"{TRUE} {FALSE} Bye.",
        "model": "m",
        "labels": [{"start": 60, "end": 65}],
    }
    item = {
        "source_id": 1,
        "source": {"question": "When?", "passages": TRUE},
        "responses": [answer],
    }
    files = {"ragtruth_qa.jsonl": lines(item), "ragtruth_summary.jsonl": ""}
    assert claims(build("ragtruth", files)) == BOTH


def test_summedits_takes_the_one_sentence_that_was_edited(build):
    summaries = [(f"Hello. {TRUE}", 1), (f"Hello. {FALSE}", 0), ("Hi. It flies.", 0)]
    items = [
        {"id": at, "doc": TRUE, "summary": text, "label": label, "original_summary": "Hello. Go."}
        for at, (text, label) in enumerate(summaries)
    ]
    assert claims(build("summedits", {"summedits_news.json": items})) == BOTH


def test_fever_is_detokenised(build):
    rows = [
        {
            "id": label,
            "claim": claim.replace(".", " ."),
            "evidence": "A -LRB- b -RRB- .",
            "label": label,
        }
        for claim, label in ((TRUE, "SUPPORTS"), (FALSE, "REFUTES"))
    ]
    files = {"fever_symmetric_dev.jsonl": lines(*rows), "fever_symmetric_test.jsonl": ""}
    parts = build("fever_symmetric", files)
    assert claims(parts) == BOTH
    assert {row["source"] for part in parts for row in part} == {"A (b)."}


def test_sgd_has_none_for_what_is_not_said_and_leaves_out_a_field_with_two_values(build):
    def turn(speaker, text, **slots):
        spans = [
            {"slot": name, "start": text.index(said), "exclusive_end": text.index(said) + len(said)}
            for name, said in slots.items()
        ]
        return {"speaker": speaker, "utterance": text, "frames": [{"slots": spans}]}

    names = ("city", "day", "hour", "price")
    slots = [{"name": name, "description": name.title(), "is_categorical": False} for name in names]
    turns = [
        turn("USER", "Bergen, Monday at 9?", city="Bergen", day="Monday", hour="9"),
        turn("SYSTEM", "At 10.", hour="10"),
    ]
    files = {
        "test/schema.json": [{"service_name": name, "slots": slots} for name in "AB"],
        "test/dialogues_001.json": [
            {"dialogue_id": services, "services": [*services], "turns": turns}
            for services in ("A", "B", "AB")
        ],
    }
    [calibration], [test] = build("sgd_slots", files)
    assert (test["id"], calibration["id"]) == ("A", "B")
    assert test["source"] == "User: Bergen, Monday at 9?\nAssistant: At 10."
    assert test["gold"] == {"city": "Bergen", "day": "Monday", "price": None}
