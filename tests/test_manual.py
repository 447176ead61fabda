"""The code in the README and the manual, and the links between the pages."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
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


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda p: p.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"`[^`\n]+`", "code", page.read_text("utf-8"))
    for target, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]
