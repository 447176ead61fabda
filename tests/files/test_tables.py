import csv
import datetime
import json
import tracemalloc

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pickcite import InputError
from pickcite.files.tables import TableForm, read_table, writing

CLEAN = ["I pay, twice", "Locked out"]


def texts(path, **options):
    return [row.get("text") for row in read_table(path, ["text"], **options).rows()]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", '"Ticket\nnumber",text\n1,"I pay, twice"\n2,Locked out\n', CLEAN),
        ("a.csv", 'text,"Ticket\r\nnumber"\r\n"I pay, twice",1\r\nLocked out,2\r\n', CLEAN),
        ("a.csv", 'sep=;\n"An export\nid;text\r1;I pay, twice\rid;text\r2;Locked out', CLEAN),
        ("a.csv", 'text\nI pay, twice\n"Locked out"\ntext\n', [*CLEAN, "text"]),
        ("a.tsv", 'id\ttext\n1\t"broken\n2\tit is 27"\n', ['"broken', 'it is 27"']),
        ("a.tsv", 'id\ttext\n1\t"Help" she said\n2\tx\n', ['"Help" she said', "x"]),
        ("a.tsv", 'id\ttext\n1\t"two\nlines ""here"""\n2\tx\n', ['two\nlines "here"', "x"]),
        ("a.json", '[\n {"text": "I pay, twice"},\n {\n"Text": "Locked out"}\n]', CLEAN),
        ("a.json", '{"text": "I pay, twice"}\n{"text": "Locked out"}', CLEAN),
        ("a.json", '\ufeff["I pay, twice", "Locked out"]', CLEAN),
        ("a.jsonl", '{"id": 1}\n{"text": "x"}', [None, "x"]),
    ],
)
def test_a_table_is_read_as_it_was_meant(tmp_path, name, content, expected):
    (tmp_path / name).write_bytes(content.encode())
    assert texts(tmp_path / name) == expected


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b"Text\nid,text\n1,a\n", "could be line 1 or line 2"),
        ("a.csv", b'id,text\n1,a\n2,"Help" she said\n', 'line 3: a cell starts with "'),
        ("a.csv", b"text\n" + b"a\n" * 9000 + b"caf\xe9\n", "line 9002: not utf-8.*--encoding"),
        ("a.csv", b"", "is empty"),
        ("a.jsonl", b'{"text": "a"}\n{"text": "b"\n{"text": "c"}\n', "line 2: not valid JSON"),
        ("a.json", b'[{"text": "a"},\n{"text": "b"}', "line 2: not valid JSON"),
        ("a.json", b'{"data": [{"text": "a"}]}', r"they have \['data'\]"),
        ("a.json", b"[" * 100_000, "nested too deeply"),
        ("a.xlsx", b"text\na\n", "not an Excel workbook"),
        ("a.xls", b"\xd0\xcf", "Save it as .xlsx"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_ambiguous_or_damaged_file_names_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        texts(tmp_path / name)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named(tmp_path, encoding):
    (tmp_path / "a.txt").write_bytes("id\ttext\r\n1\tcafé €5\r\n".encode(encoding))
    assert texts(tmp_path / "a.txt", encoding=encoding) == ["café €5"]


def test_a_workbook_is_read_from_the_sheet_that_has_the_table(tmp_path):
    rows = [["March"], [], [None, "ID", "Text "], [None, 1, CLEAN[0]], [], [None, 2, CLEAN[1]]]
    path = workbook(tmp_path / "a.xlsx", Notes=[["Read me"]], March=rows)
    assert [(row.line, row.fields) for row in read_table(path, ["text"]).rows()] == [
        (4, {"ID": 1, "Text": CLEAN[0]}),
        (6, {"ID": 2, "Text": CLEAN[1]}),
    ]
    workbook(path, March=rows, April=[["text"], ["later"]])
    with pytest.raises(InputError, match=r"'March', 'April'.*--sheet"):
        texts(path)
    assert texts(path, sheet="april") == ["later"]


def test_excel_gets_text_as_text_and_keeps_numbers_and_dates(tmp_path):
    day = datetime.datetime(2024, 3, 1)
    values = ["=1+1", "#N/A", "007", "<r>a & b</r>", "bell\x07", 2.5, True, day, 10**18 + 1]
    with writing.file_writer(tmp_path / "o.xlsx", TableForm("xlsx"), {"text": "text"}) as write:
        for value in values:
            write({"text": value})
    assert texts(tmp_path / "o.xlsx") == [*values[:-1], "1000000000000000001"]
    assert openpyxl.load_workbook(tmp_path / "o.xlsx").active["A2"].data_type == "s"


def test_a_cell_that_excel_would_cut_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("text\nshort\n" + "x" * 40_000)
    with pytest.raises(InputError, match="line 3: a cell is over Excel's limit"):
        writing.form_for(tmp_path / "o.xlsx", read_table(tmp_path / "a.csv", ["text"]))


CELLS = st.text('ab",;\n é', max_size=8).map(lambda text: text.strip() or "x")


@settings(max_examples=40)
@given(st.lists(CELLS, min_size=1, max_size=4), st.sampled_from(",;\t|"), st.booleans())
def test_what_a_spreadsheet_saves_is_read_back(tmp_path_factory, cells, separator, text_first):
    path, order = tmp_path_factory.getbasetemp() / "saved.csv", 1 if text_first else -1
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = [["text", "id"], *([cell, n] for n, cell in enumerate(cells))]
        csv.writer(file, delimiter=separator).writerows(row[::order] for row in rows)
    assert texts(path) == cells


@pytest.mark.parametrize("name", ["a.csv", "a.json"])
def test_memory_does_not_grow_with_the_file(tmp_path, name):
    cells = [f"{n} " + "é" * 997 for n in range(1500)]
    content = json.dumps([{"text": cell} for cell in cells])
    (tmp_path / name).write_text("\n".join(["text", *cells]) if "csv" in name else content, "utf-8")
    tracemalloc.start()
    rows = read_table(tmp_path / name, ["text"]).rows()
    same = all(row.get("text") == cell for row, cell in zip(rows, cells, strict=True))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert same
    assert peak < (tmp_path / name).stat().st_size / 5
