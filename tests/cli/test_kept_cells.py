import csv
import io
import json
from pathlib import Path
from zipfile import ZipFile

import openpyxl
import pytest
import xlsxwriter

from tests.cli.test_classify import LABELS, engine


@pytest.fixture
def tickets(run):
    with xlsxwriter.Workbook("in.xlsx") as book:
        book.add_worksheet("Rates").write(0, 0, 2)
        sheet = book.add_worksheet("Tickets")
        sheet.write(0, 0, "March")
        names = ("text", "zip", "share", "cost", "twice", "unsaved")
        sheet.add_table("A3:F4", {"columns": [{"header": name} for name in names]})
        sheet.write(3, 0, "pay")
        for column, (value, code) in enumerate([(501, "00000"), (0.15, "0%"), (1.256, "0.0")], 1):
            sheet.write(3, column, value, book.add_format({"num_format": code}))
        sheet.write_formula(3, 4, "=B4*Rates!A1", None, 1002)
        sheet.write_formula(3, 5, "=C4+1", None, "")


def test_a_workbook_is_copied_with_the_new_columns_beside_its_own(run, tickets):
    assert run(engine(), "classify", "in.xlsx", *LABELS, "-o", "out.xlsx")[0] == 0
    before, after = (openpyxl.load_workbook(x)["Tickets"] for x in ("in.xlsx", "out.xlsx"))
    for cell in (cell for row in before for cell in row):
        kept = after[cell.coordinate]
        assert (kept.value, kept.number_format) == (cell.value, cell.number_format)
    assert (after["F4"].value, after["G3"].value, after["G4"].value) == (
        *("=C4+1", "predicted", "billing"),
    )
    assert openpyxl.load_workbook("out.xlsx", data_only=True)["Tickets"]["E4"].value == 1002
    [table] = after.tables.values()
    assert (table.ref, table.column_names[-3:]) == ("A3:I4", ["predicted", "confidence", "reason"])
    assert ZipFile("out.xlsx").namelist() == ZipFile("in.xlsx").namelist()


def test_a_number_leaves_a_workbook_as_it_is_shown_unless_that_rounds_it(run, tickets):
    row = run(engine(), "classify", "in.xlsx", *LABELS)[1].splitlines()[1]
    assert row.startswith("pay,00501,15%,1.256,1002,'=C4+1,billing")
    run(engine(), "classify", "in.xlsx", *LABELS, "-o", "out.jsonl")
    row = json.loads(Path("out.jsonl").read_text())
    assert (row["zip"], row["share"]) == ("00501", 0.15)


def test_a_cell_of_csv_stays_as_it_was_unless_it_would_run(run):
    harmless = ["-1.5E-03", "+44 (0)20 7946", "-5%", "@support hello", "- item", "  two", "007"]
    active = ["=1+1", "+1+1", "@SUM(A1)", "-2+3+cmd|' /C calc'!A0"]
    with open("in.csv", "w", newline="") as file:
        csv.writer(file).writerows([["text", "own"], *(["pay", x] for x in harmless + active)])
    _, *rows = csv.reader(io.StringIO(run(engine(), "classify", "in.csv", *LABELS)[1]))
    assert [row[1] for row in rows] == [*harmless, *(f"'{cell}" for cell in active)]


def test_a_number_of_json_keeps_its_digits(run):
    own = '{"text": "pay", "price": 12.50, "ids": [0.12345678901234567890, 1e400]'
    Path("in.jsonl").write_text(own + "}")
    assert run(engine(), "classify", "in.jsonl", *LABELS)[1].startswith(own)
