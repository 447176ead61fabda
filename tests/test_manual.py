"""The README's code, the cookbook's notebooks and the links between the pages."""

import ast
import os
import re
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest

from tests.models import THINKING, TINY

ROOT = Path(__file__).parents[1]
# Patterns for what each notebook must find: with any model, and with the default model alone.
NOTEBOOKS = {
    "1_triage": (
        [r"sailings +<- When does the winter timetable"],
        [r"payments +1\.00 +0\.\d +You charged", r"front desk +<- Why do leaves turn red"],
    ),
    "2_fit": (
        [r"Accuracy: [7-9]\d\.\d%", r"accessibility, with confidence 0\.9", r"Hamlet\? +None"],
        [r"my coat on the boat\. +lost_property", r"charged twice\? +payments"],
    ),
    "3_cited_rag": (
        [r"(\[unverified\]|do not answer this)\. Abstained"],
        [r"9\.15 \[1\]\.\s+timetable\.txt", r"13 euros \[\d\]\.\s+fares\.txt", "Abstained: True"],
    ),
    "4_llamaindex_router": (
        [r"paid leave do I get\?\s+-> staff_handbook", r"\[1\] leave\.txt: Crew members have 28"],
        [r"café\?\s+-> passenger_guide", r"\[1\] on_board\.txt: Dogs must stay on a lead"],
    ),
    "5_agent": (
        [r"tool: The wind at North Quay is force 4", r"tool: The refund for K4471 was approved"],
        [r"tool: Sailing S14 has 23 free seats", r"Bikes travel free.* \[\d\]"],
    ),
    "6_servers": (
        [r"as the server's own: True", r"killed:\n.*\n.*9\.15.*\nThe same ids: True"],
        [r"'sailings': 0\.9", r"9\.15 \[2\]"],
    ),
    # Its sources are the manual, so the smallest model's words change with any edit there.
    "7_conversation": (
        [r"\[unverified\]|do not answer this", r"holds 12 messages"],
        [r"0\.25 s.*? \[1\]", r"`ContextOverflowError` \[\d\]", r"--port 8002\n[^`]*```\n\[\d\]"],
    ),
    "8_check": (
        [r"leaves at 9\.15 \[5\]", r"contradicted +\| Monthly pass", r"Dropped: .*a cinema"],
        [r"partly_supported +Dogs must stay"],
    ),
    "9_long_document": (
        [r"context holds 1536", r"int8.* \[(1|unverified)\]"],
        [r"half the memory.*? \[1\]", r"Characters \d+ to \d+: .*needs half the memory"],
    ),
    "10_extraction": (
        [r"'27\.00' in 'Total: 27\.00 euros", r"32\.00 \['mail\.txt'\]"],
        [r"seller='North Quay Chandlers'.*iban=None", r"To review: \['total'"],
    ),
}
PAGES = sorted(ROOT.glob("docs/*.md"))


def examples_of(page):
    return re.findall(
        r"```python\n([^`]*(?:`[^`]+`[^`]*)*)```\n\n```text\n([^`]*)```", page.read_text("utf-8")
    )


def test_the_readmes_code_runs(small_engine, monkeypatch, capsys):
    monkeypatch.setattr("pickcite.load", lambda model: small_engine)
    names = {}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S):
        exec(code, names)
    printed = capsys.readouterr().out
    assert printed.startswith("billing ")
    assert "The ferry leaves at 9.15." in printed


@pytest.mark.parametrize("page", [p for p in PAGES if examples_of(p)], ids=lambda p: p.name)
def test_an_example_prints_what_its_page_shows(page, small_engine, monkeypatch, tmp_path, capsys):
    for name in ("load", "connect"):
        monkeypatch.setattr(f"pickcite.{name}", lambda _: small_engine)
    monkeypatch.chdir(tmp_path)
    names = {}
    for code, shown in examples_of(page):
        exec(code, names)
        assert capsys.readouterr().out == shown


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_a_fragment_is_python_and_what_it_imports_exists(page):
    for code in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S):
        imports = [node for node in ast.parse(code).body if isinstance(node, ast.ImportFrom)]
        exec(compile(ast.Module(imports, []), page.name, "exec"), {})


def test_each_message_in_the_table_of_symptoms_is_one_that_we_give():
    files = [*ROOT.glob("shared/**/*.py"), *ROOT.glob("integrations/**/*.py")]
    nodes = (node for file in files for node in ast.walk(ast.parse(file.read_text("utf-8"))))
    said = "\n".join(str(node.value) for node in nodes if isinstance(node, ast.Constant))
    table = (ROOT / "docs/troubleshooting.md").read_text("utf-8")
    parts = [part for quoted in re.findall(r'(?m)^\| "(.*?)"', table) for part in quoted.split("…")]
    assert len(parts) > 10
    assert [part for part in parts if part.strip() not in said] == []


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_is_saved_with_its_outputs(name):
    notebook = nbformat.read(ROOT / "cookbook" / f"{name}.ipynb", as_version=4)
    assert not_printed(notebook, [*NOTEBOOKS[name][0], *NOTEBOOKS[name][1]]) == []
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")


@pytest.mark.model
@pytest.mark.parametrize("path", sorted(ROOT.glob("cookbook/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_on_the_smallest_model(path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    notebook = nbformat.reads(path.read_text("utf-8").replace(THINKING, TINY), as_version=4)
    nbclient.execute(notebook, cwd=path.parent, timeout=900)
    assert not_printed(notebook, NOTEBOOKS[path.stem][0]) == []


def not_printed(notebook, patterns):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    printed = "".join(
        one.get("text") or one.get("data", {}).get("text/markdown", "")
        for one in outputs
        if one.get("name") != "stderr"
    )
    return [pattern for pattern in patterns if not re.search(pattern, printed)]


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda p: p.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"`[^`\n]+`", "code", page.read_text("utf-8"))
    for target, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]
