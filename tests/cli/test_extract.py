import csv
import datetime
import json
from pathlib import Path

import openpyxl
import pytest

from pickcite import EngineError
from tests.extraction.scripted import Scripted, fields
from tests.extraction.test_values import rent


@pytest.fixture
def leases(run):
    Path("leases").mkdir()
    Path("leases/a.txt").write_text("Lease\n\nThe rent is 900.\n")
    Path("leases/b.txt").write_text("Pets are fine.\n")
    Path("schema.json").write_text(json.dumps(fields(rent={"type": "integer"})))


def table(name):
    return list(csv.DictReader(Path(name).read_text().splitlines()))


def test_each_document_is_a_row_with_places_and_what_to_review(run, leases):
    status, _, said = run(
        Scripted(rent), "extract", "schema.json", "leases", "-o", "out.csv", "--html", "out.html"
    )
    first, second = table("out.csv")
    assert [*first] == ["file", "rent", "rent confidence", "rent place", "review", "error"]
    assert (first["file"], first["rent"], first["rent place"]) == ("leases/a.txt", "900", "line 3")
    assert (first["review"], second["rent"], second["review"]) == ("", "", "rent: missing")
    assert (status, "1 of 2 rows have fields to review" in said) == (0, True)
    assert ">900</mark>" in Path("out.html").read_text()


def test_a_workbook_has_numbers_and_dates_and_runs_no_formula(run):
    Path("a.txt").write_text("=SUM(A1) owes -12.50 by 3 March 2024 for rope and tar.")
    money, day = {"type": "string", "format": "decimal"}, {"type": "string", "format": "date"}
    goods = {"type": "array", "items": {"type": "string"}}
    Path("schema.json").write_text(
        json.dumps(fields(file="string", sum=money, due=day, goods=goods))
    )
    draft = {"file": "=SUM(A1)", "sum": -12.5, "due": "2024-03-03", "goods": ["rope", "tar"]}
    run(
        Scripted(draft, {"2024-03-03": "3 March 2024"}),
        "extract",
        "schema.json",
        "a.txt",
        "-o",
        "t.xlsx",
    )
    header, cells = openpyxl.load_workbook("t.xlsx").active.rows
    row = {
        name.value: (cell.value, cell.data_type) for name, cell in zip(header, cells, strict=True)
    }
    assert (row["file_2"], row["file"]) == (("a.txt", "s"), ("=SUM(A1)", "s"))
    assert (row["sum"], row["due"]) == ((-12.5, "n"), (datetime.datetime(2024, 3, 3), "d"))
    assert (row["goods"][0], row["goods place"][0]) == ('["rope", "tar"]', "line 1")


def test_names_with_descriptions_are_a_schema(run, leases):
    Path("schema.json").write_text('{"type": "The kind of paper"}')
    _, printed, _ = run(Scripted({"type": "Lease"}), "extract", "schema.json", "leases/a.txt")
    assert printed.splitlines()[1].startswith("leases/a.txt,Lease,0.9")


def test_a_file_that_cannot_be_read_keeps_its_row(run, leases):
    Path("leases/a.txt").write_bytes(b"caf\xe9")
    status, _, said = run(Scripted(rent), "extract", "schema.json", "leases", "-o", "out.csv")
    assert (status, "1 of 2 documents failed" in said) == (1, True)
    assert ["not utf-8 text" in row["error"] for row in table("out.csv")] == [True, False]


@pytest.mark.parametrize(("is_changed", "read"), [(False, 1), (True, 2)])
def test_a_run_goes_on_where_the_engine_failed_unless_a_file_changed(run, leases, is_changed, read):
    def failing(text):
        if "Pets" in text:
            raise EngineError("The server is gone.")
        return rent(text)

    command = "extract", "schema.json", "leases", "-o", "out.csv"
    assert run(Scripted(failing), *command)[0] == 1
    if is_changed:
        Path("leases/a.txt").write_text("The rent is 1200.")
    assert run(engine := Scripted(rent), *command)[0] == 0
    assert len(engine.parts) == read
    assert [row["rent"] for row in table("out.csv")] == ["1200" if is_changed else "900", ""]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["schema.json", "leases", "-o", "schema.json"], "would overwrite the input schema.json"),
        (["schema.json", "leases", "-o", "leases/a.txt"], "would overwrite the input leases/a.txt"),
        (["schema.json", "leases", "--html", "leases/b.txt"], "no page that pickcite saved"),
        (["leases/a.txt", "leases"], "leases/a.txt is not valid JSON"),
        (["schema.json", "nowhere"], "There is no file or folder nowhere"),
        (["schema.json", "leases", "-o", "out.pdf"], "Cannot write out.pdf"),
    ],
)
def test_a_bad_command_is_refused_before_the_model_loads(leases, refusal, arguments, cause):
    assert cause in refusal("extract", *arguments)
