import csv
import io
import json
from pathlib import Path

import pytest

from pickcite.cli import classify
from tests.fakes import FakeEngine, prefers
from tests.samples import tickets

LABELS = ("--labels", "billing,login")


def engine():
    return FakeEngine(
        prefers(lambda text: None if text == "N/A" else "billing" if "pay" in text else "login")
    )


def table(printed):
    return [
        {key.lower(): value for key, value in row.items()}
        for row in csv.DictReader(io.StringIO(printed))
    ]


@pytest.mark.parametrize(
    "content",
    [
        'id,text\n1,"I pay, twice"\n2,Locked out\n',
        "\ufeffID;Text\r\n1;I pay, twice\r\n\r\n;\r\n2;Locked out\r\n",
        "Tickets, March\n\nid\ttext\n1\tI pay, twice\n2\tLocked out",
    ],
)
def test_a_table_gives_the_same_rows_however_it_was_saved(run, content):
    Path("in.csv").write_bytes(content.encode())
    status, printed, _ = run(engine(), "classify", "in.csv", *LABELS)
    assert status == 0
    assert [(r["id"], r["text"], r["predicted"]) for r in table(printed)] == [
        ("1", "I pay, twice", "billing"),
        ("2", "Locked out", "login"),
    ]


def test_json_lines_keep_their_fields_and_a_bad_row_fails_alone(run):
    Path("in.jsonl").write_text('{"text": "", "n": [1]}\n\n{"text": "pay"}\n')
    status, printed, error = run(engine(), "classify", "in.jsonl", *LABELS)
    bad, good = map(json.loads, printed.splitlines())
    assert (status, bad["n"], bad["reason"], good["predicted"]) == (
        1,
        [1],
        "error: the text is empty",
        "billing",
    )
    assert "1 of 2 rows failed" in error


def test_a_formula_stays_text(run):
    Path("in.csv").write_text("text,n\n=1+1,-5\n")
    [row] = table(run(engine(), "classify", "in.csv", *LABELS)[1])
    assert (row["text"], row["n"]) == ("'=1+1", "-5")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("body\nx\n", "--text-column"),
        ("id,text\n1,a,b\n", "line 2"),
        ('text\n"a\n', "line 2"),
        ("text\n", "no rows"),
        ("text,Text\na,b\n", "two columns"),
    ],
)
def test_a_bad_table_names_the_cause(run, content, cause):
    Path("in.csv").write_text(content)
    status, _, error = run(engine(), "classify", "in.csv", *LABELS)
    assert status == 1
    assert cause in error


def test_an_interrupted_run_keeps_the_rows_that_it_finished(run, monkeypatch):
    def interrupted(rows, **_):
        yield from rows[:5]
        raise KeyboardInterrupt

    Path("in.csv").write_text("text\n" + "pay\n" * 20)
    monkeypatch.setattr(classify, "tqdm", interrupted)
    assert run(engine(), "classify", "in.csv", *LABELS, "-o", "out.csv")[0] == 130
    assert len(table(Path("out.csv").read_text())) == 5


def test_fit_reports_plots_and_saves_what_classify_uses(run):
    rows = [
        f"{text},{team.title() if n % 7 == 0 else team}"
        for n, (text, team) in enumerate(zip(*tickets(), strict=True))
    ]
    Path("train.csv").write_text("\n".join(["text,label", *rows]))
    arguments = [
        "train.csv",
        "--max-error=0.1",
        "--max-reads=0",
        "-o",
        "teams.json",
        "--plot=fit.png",
    ]
    status, printed, _ = run(engine(), "fit", *arguments)
    assert status == 0
    assert all(word in printed for word in ("accuracy", "calibration error", "coverage"))
    assert Path("fit.png").read_bytes().startswith(b"\x89PNG")
    Path("in.csv").write_text("text\nThe courier lost my boots\nqwzx plm\n")
    results = table(run(engine(), "classify", "in.csv", "--classifier=teams.json")[1])
    assert [(r["predicted"], r["reason"]) for r in results] == [("delivery", ""), ("", "unsure")]
