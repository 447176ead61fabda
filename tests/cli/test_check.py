import io
import json
from pathlib import Path

import pytest

from benchmarks.sample_files import save_pdf
from tests.citations.scripted import literal
from tests.fakes import FakeEngine

TIMES = "The ferry leaves at 9.15 every morning."


def test_the_status_says_whether_every_claim_is_supported(run, small_engine, monkeypatch):
    save_pdf(Path("guide.pdf"), ["Dogs must stay on a lead.", TIMES], Author="Ana Silva")
    Path("answer.md").write_text("The ferry leaves at 9.15.")
    arguments = ["answer.md", ".", "--html=a.html", "--style=apa"]
    status, printed, _ = run(small_engine, "check", *arguments)
    assert (status, printed[:9]) == (0, "SUPPORTED")
    assert f"[1] guide.pdf, p. 2\n        {TIMES}" in printed
    assert "(Silva, n.d., p. 2)" in Path("a.html").read_text()

    monkeypatch.setattr("sys.stdin", io.StringIO(f"{TIMES} The captain is called Maria."))
    status, printed, _ = run(small_engine, "check", "-", "guide.pdf", "--json")
    found = json.loads(printed)
    assert (status, found["passed"]) == (1, False)
    assert [claim["verdict"] == "supported" for claim in found["claims"]] == [True, False]


def test_an_unsupported_claim_is_shown_with_its_words_and_no_number(run):
    Path("a.txt").write_text(TIMES)
    arguments = ["The ferry leaves at 11.30 [1].", "a.txt", "--html=a.html"]
    status, printed, _ = run(FakeEngine(literal), "check", *arguments)
    assert (status, "[1]" in printed) == (1, False)
    assert f"Not borne out: 11.30\n    Nearest text: a.txt, line 1\n        {TIMES}" in printed
    assert "a.txt, line 1" in Path("a.html").read_text()


def test_an_answer_with_no_claim_does_not_pass(run):
    Path("a.txt").write_text(TIMES)
    status, printed, _ = run(FakeEngine(literal), "check", "Hope this helps!", "a.txt")
    assert (status, printed) == (1, "Claims: none, so nothing is supported.\n")


@pytest.mark.parametrize("has_sources", [True, False])
def test_a_verifier_is_fitted_to_a_table_and_then_used(run, has_sources):
    Path("a.txt").write_text(TIMES)
    # The model believes the first claim, which by these labels is mostly false.
    rows = [("Claim", "Label"), *[("The ferry leaves.", "No")] * 9, ("The ferry leaves.", "TRUE")]
    rows += [("Cats fly.", "not_supported")] * 3
    cells = [(*row, TIMES if at else "Source")[: 2 + has_sources] for at, row in enumerate(rows)]
    Path("claims.csv").write_text("My claims\n\n" + "\n".join(map(";".join, cells)))
    engine, files = FakeEngine(literal), [] if has_sources else ["a.txt"]
    status, printed, _ = run(engine, "check", "--fit", "claims.csv", "-o", "v.json", *files)
    assert (status, printed) == (0, "Fitted on 13 claims.\n")
    assert run(engine, "check", "The ferry leaves.", "a.txt")[0] == 0
    assert run(engine, "check", "The ferry leaves.", "a.txt", "--verifier", "v.json")[0] == 1


def test_a_marker_means_its_file_though_an_earlier_one_is_unreadable(run):
    save_pdf(Path("scan.pdf"), [""])
    for name in ("a.txt", "b.txt"):
        Path(name).write_text(TIMES)
    answer = "The ferry leaves at 9.15 [3]."
    _, printed, error = run(
        FakeEngine(literal), "check", answer, "scan.pdf", "a.txt", "b.txt", "--json"
    )
    found = json.loads(printed)
    assert (found["answer"], found["claims"][0]["evidence"][0]["file"]) == (answer, "b.txt")
    assert "scan.pdf has no text" in error


def test_long_sources_are_searched_for_each_sentence(run):
    filler = "Gulls nest on the northern cliffs in spring.\n\n" * 6000
    Path("a.txt").write_text(f"{filler}{TIMES}\n\n{filler}Dogs must stay on a lead.")
    _, printed, error = run(FakeEngine(), "check", f"Dogs stay on a lead. {TIMES}", ".", "--json")
    lines = [claim["evidence"][0]["lines"] for claim in json.loads(printed)["claims"]]
    assert lines == [[24003, 24003], [12001, 12001]]
    assert "checking against the best" in error


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.md a.txt", "no file absent.md"),
        ("out/answer a.txt", "no file out/answer"),
        ("empty.md a.txt", "empty.md has no text"),
        ("a.txt absent", "no file or folder absent"),
        ("a.txt empty.md --html a.txt", "overwrite the input a.txt"),
        ("a.txt a.txt --min-support 2", "min_support"),
        ("a.txt", "Name an answer, and the files"),
        ("a.txt a.txt --verifier v.json", "no file v.json"),
        ("a.txt a.txt --verifier a.txt", "a.txt is damaged"),
        ("a.txt a.txt --max-error 0.1", "--max-error goes with --fit"),
        ("--fit c.csv a.txt", "needs -o"),
        ("--fit c.csv -o v.json", "a column 'source'"),
        ("--fit c.csv -o v.json a.txt", "at least 10 claims"),
        ("--fit d.csv -o v.json a.txt", "line 2: the label 'maybe'"),
    ],
)
def test_an_error_has_a_status_of_its_own(refusal, arguments, cause):
    Path("a.txt").write_text(TIMES)
    Path("empty.md").touch()
    Path("c.csv").write_text("claim,label\nCats fly.,no")
    Path("d.csv").write_text("claim,label\nCats fly.,maybe")
    assert cause in refusal("check", *arguments.split(), status=2)
