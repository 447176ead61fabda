import io
import json
from pathlib import Path

import pytest

from benchmarks.sample_files import save_pdf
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


def test_a_marker_means_its_file_though_an_earlier_one_is_unreadable(run):
    save_pdf(Path("scan.pdf"), [""])
    for name in ("a.txt", "b.txt"):
        Path(name).write_text(TIMES)
    answer = "The ferry leaves at 9.15 [3]."
    _, printed, error = run(FakeEngine(), "check", answer, "scan.pdf", "a.txt", "b.txt", "--json")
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
    ],
)
def test_an_error_has_a_status_of_its_own(refusal, arguments, cause):
    Path("a.txt").write_text(TIMES)
    Path("empty.md").touch()
    assert cause in refusal("check", *arguments.split(), status=2)
