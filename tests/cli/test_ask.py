from pathlib import Path

from tests.fakes import FakeEngine
from tests.samples import FERRY


def test_the_demo_routes_and_cites(run, small_engine):
    status, printed, _ = run(small_engine, "demo", "What are the fares for an adult single?")
    assert status == 0
    assert "Route:   payments" in printed
    assert "[1] Fares, line 1" in printed


def test_ask_prints_the_answer_and_its_evidence(run, small_engine):
    Path("dogs.txt").write_text(FERRY[0])
    Path("times.txt").write_text(f"Timetable\n\n{FERRY[3]}")
    arguments = ["When does the ferry leave?", "dogs.txt", "times.txt", "--html", "a.html"]
    status, printed, _ = run(small_engine, "ask", *arguments)
    assert status == 0
    assert "[2] times.txt, line 3" in printed
    assert "<mark>The ferry leaves at 9.15 every morning.</mark>" in Path("a.html").read_text()


def test_a_missing_or_binary_file_is_named(run):
    Path("scan.pdf").write_bytes(b"%PDF\xff\xfe")
    for name in ("scan.pdf", "absent.txt"):
        status, _, error = run(FakeEngine(), "ask", "?", name)
        assert status == 1
        assert name in error
