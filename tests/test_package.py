import importlib
import subprocess
import sys
from pathlib import Path

import pytest

PUBLIC = {
    "pickcite": "ContextOverflowError Engine EngineClosedError EngineError InputError "
    "PickciteError Sampling TokenProducer TokenizedPrompt UnsupportedError connect load",
    "pickcite.chat": "Reply acheck_answer agenerate_cited check_answer generate_cited",
    "pickcite.citations": "Citation CitationOptions CitedText Source",
    "pickcite.decisions": "Answer Layout Option Question ReadStrategy Reader",
    "langchain_pickcite": "ChatPickcite CitedAnswer Classifier DecisionCompressor DecisionResponse "
    "DecisionToolRetriever LengthRouter MultiLabelClassifier NoRouteError PickciteDecisions "
    "Route Router TokenProducer ToolRouterMiddleware read_citations",
    "llama_index_pickcite": "CitedQueryEngine CitedResponse CitedSynthesizer DecisionRerank "
    "DecisionSelector DecisionToolRetriever Pickcite",
}


@pytest.mark.parametrize("package", PUBLIC)
def test_public_names_are_pinned(package):
    assert importlib.import_module(package).__all__ == PUBLIC[package].split()


@pytest.mark.parametrize(
    ("package", "unwanted"),
    [
        ("pickcite.cli", ["torch", "vllm", "sklearn", "langchain_core", "llama_index"]),
        ("langchain_pickcite", ["vllm", "llama_index"]),
        ("llama_index_pickcite", ["vllm", "langchain_core"]),
    ],
)
def test_importing_loads_nothing_else_that_is_heavy(package, unwanted):
    code = f"import sys, {package}; print([name for name in {unwanted} if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_the_readmes_example_runs(small_engine, monkeypatch, capsys):
    readme = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
    monkeypatch.setattr("pickcite.load", lambda model: small_engine)
    exec(readme.partition("```python")[2].partition("```")[0], {})
    printed = capsys.readouterr().out
    assert printed.startswith("billing ")
    assert "['The ferry leaves at 9.15.']" in printed
