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
NOTEBOOKS = {
    "1_triage": "<- Why do leaves turn red",
    "2_fit": "Fitted on 100 examples",
    "3_cited_rag": "Abstained:",
    "4_llamaindex_router": ", probability ",
    "5_agent": "human: Good morning!",
    "6_servers": "as the server's own: True",
    "7_conversation": "The checkpointer holds 12 messages.",
    "8_check": "Dropped:",
    "9_long_document": "long sources are read part by part",
    "10_extraction": "To review:",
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
    assert NOTEBOOKS[name] in printed_by(notebook)
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")


@pytest.mark.model
@pytest.mark.parametrize("path", sorted(ROOT.glob("cookbook/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_on_the_smallest_model(path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    notebook = nbformat.reads(path.read_text("utf-8").replace(THINKING, TINY), as_version=4)
    nbclient.execute(notebook, cwd=path.parent, timeout=900)
    assert NOTEBOOKS[path.stem] in printed_by(notebook)


def printed_by(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    return "".join(output.get("text", "") for output in outputs)


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda p: p.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"`[^`\n]+`", "code", page.read_text("utf-8"))
    for target, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]
