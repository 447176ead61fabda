import io
import json
import re
from functools import cache
from pathlib import Path

import pytest

from benchmarks.sample_files import save_docx, save_pdf
from tests.chat.test_parts import Copying, long_texts
from tests.citations.scripted import literal
from tests.fakes import FakeEngine
from tests.samples import FERRY

FILLER = "Gulls nest on the northern cliffs in spring, and the paths there are closed to walkers."


def test_the_demo_routes_and_cites(run, small_engine):
    status, printed, _ = run(small_engine, "demo", "What are the fares for an adult single?")
    assert status == 0
    assert "Route:   payments" in printed
    assert "[1] Fares, line 1" in printed


def test_ask_prints_the_answer_and_its_evidence(run, small_engine):
    Path("dogs.txt").write_text(FERRY[0])
    Path("times.txt").write_text(f"Timetable\n\n{FERRY[3]}")
    arguments = ["When does the ferry leave?", "--html", "a.html", "dogs.txt", "times.txt"]
    status, printed, _ = run(small_engine, "ask", *arguments)
    assert status == 0
    assert "[2] times.txt, line 3" in printed
    page = Path("a.html").read_text()
    assert "<mark>The ferry leaves at 9.15 every morning.</mark>" in page
    assert "times.txt, line 3" in page


def test_a_folder_longer_than_the_context_is_searched_and_the_page_is_cited(run, small_engine):
    Path("docs").mkdir()
    pages = ["\n".join([FILLER] * 11)] * 60
    save_pdf(Path("docs/guide.pdf"), [*pages[:41], FERRY[3], *pages[41:]])
    save_pdf(Path("docs/scan.pdf"), [""])
    save_docx(Path("docs/pets.docx"), FERRY[0])
    arguments = ["When does the ferry leave?", "docs", "--json", "--passages=2"]
    status, printed, error = run(small_engine, "ask", *arguments)
    found = json.loads(printed)
    assert (status, "9.15" in found["answer"]) == (0, True)
    evidence = found["claims"][0]["evidence"][0]
    assert (evidence["file"], evidence["pages"]) == ("docs/guide.pdf", ["42", "42"])
    assert "docs/scan.pdf has no text" in error


@pytest.mark.parametrize(
    ("question", "note", "last"),
    [
        ("Summarise this.", "reading all 1", "Dogs must stay on a lead [2]."),
        ("When does the ferry leave?", "from the best 1 of 1", "The ferry leaves at 9.15 [1]."),
    ],
)
def test_a_request_about_the_whole_reads_everything(run, question, note, last):
    for name, text in zip(("a.txt", "b.txt"), long_texts(), strict=True):
        Path(name).write_text(text)
    engine = Copying()

    def weigh(prompt, reply):
        if "Summary (" not in prompt:
            return literal(prompt, reply)
        is_whole = re.search("Sum|about", prompt.rpartition("Message:")[2])
        return 999 if (reply == "S") == bool(is_whole) else 1

    engine.weigh = weigh
    status, printed, error = run(
        engine, "ask", question, "a.txt", "b.txt", "--json", "--passages=1"
    )
    assert (status, note in error) == (0, True)
    assert json.loads(printed)["answer"].endswith(last)


def test_without_a_question_it_is_a_conversation(run, small_engine, monkeypatch):
    Path("rhine.md").write_text("The Rhine is 1,230 km long.")
    Path("elbe.md").write_text("The Elbe is 1,094 km long.")
    Path("birds.md").write_text(f"{FILLER}\n\n" * 30)
    monkeypatch.setattr("sys.stdin", io.StringIO("How long is the Rhine?\n\nAnd the Elbe?\n"))
    status, printed, _ = run(small_engine, "ask", ".", "--json", "--passages=2", "--max-tokens=60")
    first, second = map(json.loads, printed.splitlines())
    assert (status, "1,230" in first["answer"], "1,094" in second["answer"]) == (0, True, True)
    assert second["claims"][0]["evidence"][0]["file"] == "elbe.md"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("Why? absent.txt a.txt", "no file or folder absent.txt"),
        ("absent.txt a.txt", "no file absent.txt"),
        ("Why?", "Name one to answer from"),
        ("Why? scan.pdf", "scan.pdf cannot be read"),
        ("Why? --html a.txt b.html", "would overwrite a.txt"),
        ("Why? --html b.html a.txt", "would overwrite b.html"),
        ("Why? . --html b.html", "would overwrite b.html"),
        ("Why? a.txt --html missing/o.html", "missing does not exist"),
        ("Why? a.txt --html o.html --style apx", "Unknown citation style"),
        ("Why? a.txt --max-tokens 0", "max_tokens"),
    ],
)
def test_a_wrong_command_is_refused_before_the_model_loads(refusal, arguments, cause):
    Path("a.txt").write_text(FERRY[0])
    Path("b.html").write_text(f"<p>{FERRY[1]}")
    Path("scan.pdf").write_bytes(b"%PDF\xff\xfe")
    assert cause in refusal("ask", *arguments.split())
    assert (Path("a.txt").read_text(), Path("b.html").read_text()[3:]) == (FERRY[0], FERRY[1])


def test_five_passages_are_shown_and_four_exchanges_are_remembered(run, monkeypatch):
    Path("a.txt").write_text(" ".join(long_texts()))
    monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"Ferry q{n}?\n" for n in range(6))))
    status, _, error = run(engine := Copying(100_000), "ask", "a.txt")
    assert (status, "from the best 5 of" in error) == (0, True)
    assert re.findall(r"Ferry q(\d)", engine.prompts[-1]) == [*"12345"]


@pytest.mark.parametrize(
    ("arguments", "lead"), [(["demo"], "Answer:  "), (["ask", "When?", "a.txt"], "")]
)
def test_loading_the_checker_cuts_into_no_line(run, monkeypatch, arguments, lead):
    Path("a.txt").write_text(FERRY[3])
    monkeypatch.setattr("pickcite.verification.entailment.default", cache(lambda: print("loading")))
    _, printed, _ = run(FakeEngine(literal, ["The ferry leaves at 9.15."]), *arguments)
    assert re.search(rf"(?m)^loading\n{lead}The ferry leaves at 9.15 \[", printed)


def test_an_abstention_does_not_wait_for_the_checker(run, monkeypatch):
    Path("a.txt").write_text(FERRY[3])
    monkeypatch.setattr("pickcite.verification.entailment.default", lambda: print("loading"))
    _, printed, _ = run(
        FakeEngine(literal, ["The sources do not answer this."]), "ask", "Who?", "a.txt"
    )
    assert printed == "The sources do not answer this.\n"
