import csv
import io
import json
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

import pytest

from pickcite import EngineError
from pickcite.cli import journal
from pickcite.files.tables import read_table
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


def saved(name):
    return [
        {key: row.get(key) for key in (*row.fields, "right")}
        for row in read_table(Path(name), ["text"]).rows()
    ]


@pytest.fixture
def interrupt_after(monkeypatch):
    @contextmanager
    def interrupt_after(count):
        def interrupted(*arguments):
            outcomes = chain.from_iterable(in_order(*arguments))
            yield from ([outcome] for outcome in islice(outcomes, count))
            raise KeyboardInterrupt

        in_order = journal.in_order
        with monkeypatch.context() as patch:
            patch.setattr(journal, "in_order", interrupted)
            yield

    return interrupt_after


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


@pytest.mark.parametrize("name", ["out.csv", "out.json", "out.xlsx"])
def test_an_interrupted_run_goes_on_where_it_stopped(run, interrupt_after, name):
    Path("in.csv").write_text("text\n" + "".join(f"pay {n}\nlocked {n}\n" for n in range(10)))
    with interrupt_after(5):
        status, _, error = run(engine(), "classify", "in.csv", *LABELS, "-o", name)
    assert (status, "the same command will go on" in error) == (130, True)
    if name != "out.xlsx":
        assert len(saved(name)) == 5
    second = engine()
    status, _, error = run(second, "classify", "in.csv", *LABELS, "-o", name)
    assert (status, "resuming after 5 of 20 rows" in error) == (0, True)
    assert [row["predicted"] for row in saved(name)] == ["billing", "login"] * 10
    read = "".join(second.read_prompts)
    assert ("pay 2" in read, "locked 2" in read) == (False, True)
    assert sorted(path.name for path in Path().iterdir()) == ["in.csv", name]


def test_a_changed_input_is_not_resumed(run, interrupt_after):
    Path("in.csv").write_text("text\n" + "pay\n" * 9)
    with interrupt_after(5):
        run(engine(), "classify", "in.csv", *LABELS, "-o", "out.csv")
    Path("in.csv").write_text("text\n" + "out\n" * 9)
    assert "starts afresh" in run(engine(), "classify", "in.csv", *LABELS, "-o", "out.csv")[2]
    assert {row["predicted"] for row in saved("out.csv")} == {"login"}


def test_a_run_stops_where_its_engine_fails_and_goes_on_from_there(run):
    def failing(prompt, reply):
        if "locked" in prompt:
            raise EngineError("the server went away")
        return engine().weigh(prompt, reply)

    Path("in.csv").write_text("text\npay\n" + "".join(f"locked {n}\n" for n in range(999)))
    status, _, error = run(
        dying := FakeEngine(failing), "classify", "in.csv", *LABELS, "-o", "o.csv"
    )
    assert (status, "Stopped at line 3 of in.csv: the server went away" in error) == (1, True)
    assert "locked 500" not in "".join(dying.read_prompts)
    status, _, error = run(engine(), "classify", "in.csv", *LABELS, "-o", "o.csv")
    assert (status, "resuming after 1 of 1,000" in error) == (0, True)
    assert [row["predicted"] for row in saved("o.csv")] == ["billing"] + ["login"] * 999


def test_a_second_run_on_one_output_is_refused_before_it_writes(run, refusal):
    Path("in.csv").write_text("text\npay\n")
    Path("out.csv").write_text("the first run's")
    Path("link.csv").symlink_to("out.csv")
    with journal.resumed(Path("out.csv"), "job", 1, "row", lambda done: (x for x in [1])):
        error = refusal("classify", "in.csv", *LABELS, "-o", "link.csv")
    assert "Another run is writing" in error
    assert Path("out.csv").read_text() == "the first run's"


def test_results_that_two_runs_kept_in_turn_are_not_put_on_other_rows(run, interrupt_after):
    Path("in.csv").write_text("text\n" + "pay\nlocked\n" * 5)
    with interrupt_after(5):
        run(engine(), "classify", "in.csv", *LABELS, "-o", "out.csv")
    job, first, *rest = Path(".out.csv.resume").read_text().splitlines(keepends=True)
    Path(".out.csv.resume").write_text("".join([job, first, first, *rest]))
    assert run(engine(), "classify", "in.csv", *LABELS, "-o", "out.csv")[0] == 0
    assert [row["predicted"] for row in saved("out.csv")] == ["billing", "login"] * 5


def test_an_input_that_changes_during_a_run_stops_it(run):
    def editing(prompt, reply):
        Path("in.csv").write_text("text\nlocked out\npay\n")
        return engine().weigh(prompt, reply)

    Path("in.csv").write_text("text\npay\nlocked\n")
    status, _, error = run(FakeEngine(editing), "classify", "in.csv", *LABELS, "-o", "out.csv")
    assert (status, "in.csv changed while it was in use" in error) == (1, True)


def test_the_output_has_the_form_that_was_named_or_given(run):
    Path("in.csv").write_bytes("\ufeffid;text\r\n1;I pay, café\r\n".encode())
    for name in ("o.csv", "o.tsv", "o.jsonl", "o.json", "o.xlsx"):
        assert run(engine(), "classify", "in.csv", *LABELS, "-o", name)[0] == 0
        assert [(r["text"], r["predicted"]) for r in saved(name)] == [("I pay, café", "billing")]
    header = "\ufeffid;text;predicted;confidence;reason\r\n"
    assert Path("o.csv").read_bytes().decode().startswith(header + "1;I pay, café;billing;")
    assert Path("o.tsv").read_bytes().decode().startswith(header.replace(";", "\t"))
    assert json.loads(Path("o.json").read_bytes())[0]["id"] == "1"


def test_the_users_columns_keep_their_names(run):
    Path("in.csv").write_text("note,text,reason,note\na,pay,late,b\n")
    header, row = run(engine(), "classify", "in.csv", *LABELS)[1].splitlines()
    assert header == "note,text,reason,note,predicted,confidence,reason_2"
    assert row.startswith("a,pay,late,b,billing,")


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.xlsx"])
def test_a_row_with_half_an_emoji_fails_alone(run, name):
    Path("in.jsonl").write_text('{"text": "cut \\ud83d"}\n{"text": "pay"}\n')
    status, _, error = run(engine(), "classify", "in.jsonl", *LABELS, "-o", name)
    bad, good = saved(name)
    assert (status, good["predicted"]) == (1, "billing")
    assert "lone surrogate" in bad["reason"]
    assert "line 1" in error


@pytest.mark.parametrize(
    ("value", "content"),
    [
        ("billing;login", None),
        (" billing , login,", None),
        ("labels.txt", "billing\r\n\r\nlogin\r\n"),
        ("labels.txt", "billing, login\n"),
        ("labels.csv", "Label;Description\nbilling;Fees, refunds\nlogin;\n"),
        ("labels.json", '{"billing": "Fees", "login": null}'),
    ],
)
def test_labels_are_read_as_they_are_typed_or_saved(run, value, content):
    Path("in.csv").write_text("text\npay\nlocked\n")
    if content:
        Path(value).write_text(content)
    printed = run(engine(), "classify", "in.csv", "--labels", value)[1]
    assert [row["predicted"] for row in table(printed)] == ["billing", "login"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("classify in.csv --classifier l.json -o l.json", "overwrite the input l.json"),
        ("classify in.csv --labels a,b -o link.csv", "overwrite the input in.csv"),
        ("evaluate in.csv --labels l.json -o l.json", "overwrite the input l.json"),
        ("fit in.csv --labels l.json -o l.json", "overwrite the input l.json"),
        ("classify in.csv --labels a,b -o missing/o.csv", "missing does not exist"),
        ("classify in.csv --labels a,b -o o.xls", "Name a .csv"),
        ("classify in.csv --labels absent.txt", "no file absent.txt"),
        ("classify in.csv --labels billing", "one label"),
        ("classify in.csv --labels a,b --threshold 2", "between 0 and 1"),
        ("classify absent.csv --labels a,b", "absent.csv: No such file"),
        ("evaluate in.csv --labels a,c", "line 3: the label 'b' is not one of: a, c"),
        ("fit in.csv --update l.json -o l.json", "overwrite the input l.json"),
        ("fit in.csv -o .", "is a folder"),
        ("fit in.csv --plot p.docx", "Name a .png"),
        ("fit in.csv --plot p.png -o p.png", "two outputs"),
        ("fit in.csv --max-error 0.01", "needs at least"),
    ],
)
def test_a_wrong_command_is_refused_before_the_model_loads(refusal, command, cause):
    Path("in.csv").write_text("text,label\n" + "x,a\ny,b\n" * 3)
    Path("l.json").write_text('["a", "b"]')
    Path("link.csv").symlink_to("in.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in refusal(*command.split())
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_evaluate_gives_accuracy_the_share_answered_and_the_mistakes(run):
    rows = ["I pay,Billing", "Locked out,login", "pay \x1b[2J to log in,login", "N/A,login"]
    Path("in.csv").write_text("\n".join(["text,label", *rows]))
    arguments = ["evaluate", "in.csv", *LABELS, "--threshold=0.9"]
    status, printed, _ = run(engine(), *arguments, "-o", "out.xlsx")
    assert status == 0
    assert printed.startswith("Answered: 75.0% (3 of 4 rows)\nAccuracy: 66.7% (2 of 3 answers)")
    assert "line 4: login taken for billing" in printed
    assert "pay \\u001b[2J to log in" in printed
    assert [row["right"] for row in saved("out.xlsx")] == [True, True, False, None]
    report = json.loads(run(engine(), *arguments, "--json")[1])
    assert (report["coverage"], report["misjudged"][0]["line"]) == (0.75, 4)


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
    assert "learnt from" in run(engine(), "evaluate", "train.csv", "--classifier=teams.json")[1]


def test_a_saved_classifier_is_updated_explained_and_given_a_threshold(run):
    rows = [f"{text},{team}" for text, team in zip(*tickets(slice(3)), strict=True)]
    Path("train.csv").write_text("\n".join(["text,label", *rows]))
    Path("in.csv").write_text("text\nWill it rain in Bern\nqwzx plm\n")
    more = "Will it rain in Oslo,weather\nWill it rain in Lima,Weather\nRefund it,Billing"
    Path("more.csv").write_text(f"text,label\n{more}")
    run(engine(), "fit", "train.csv", "--max-reads=0", "-o", "a.json")
    update = ["more.csv", "--update=a.json", "--unlabelled=in.csv", "-o", "b.json"]
    printed = run(engine(), "fit", *update)[1]
    for line in ("Fitted on 39 examples with 0 model", "New labels: weather.", '"qwzx plm"'):
        assert line in printed
    options = ["--classifier=b.json", "--explain", "--threshold=0.8"]
    rain, odd = table(run(engine(), "classify", "in.csv", *options)[1])
    assert (rain["predicted"], odd["reason"]) == ("weather", "unsure")
    assert 'weather: "Will it rain in' in rain["explanation"]


def test_classify_says_at_its_end_whether_the_inputs_have_drifted(run):
    texts, teams = tickets()
    Path("train.csv").write_text(
        "\n".join(["text,label", *map(",".join, zip(texts, teams, strict=True))])
    )
    run(engine(), "fit", "train.csv", "--max-reads=0", "--without-texts", "-o", "teams.json")
    assert "kettle" not in Path("teams.json").read_text()
    Path("old.csv").write_text("\n".join(["text", *texts[::2]]))
    Path("new.csv").write_text(
        "\n".join(["text", *texts[::2], *(f"Will it rain in town {n}?" for n in range(20))])
    )
    assert "No drift" in run(engine(), "classify", "old.csv", "--classifier=teams.json")[2]
    status, printed, said = run(engine(), "classify", "new.csv", "--classifier=teams.json")
    assert (status, len(table(printed))) == (0, 80)
    assert "not like the examples" in said
    assert "Will it rain" in said
