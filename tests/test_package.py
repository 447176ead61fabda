import importlib
import subprocess
import sys

import pytest

PUBLIC = {
    "pickcite": "Citation CitedText Classification Classifier ContextOverflowError Engine "
    "EngineClosedError EngineError Extraction FreeText InputError MultiLabelClassifier "
    "PickciteError Sampling SchemaExtractor Source TokenProducer TokenizedPrompt "
    "UnsupportedError aextract check_answer citation_grammar connect extract load read_sources",
    "pickcite.adapters": "INSTRUCTIONS NONE_ABOVE PLACEMENT SHORTLIST UNKNOWN_CONTEXT "
    "Arguments Call ChatRequest Checking"
    " Conversation DecisionEngine EngineFields EngineSource Event Group Location Numbering"
    " Reranker Tool"
    " ToolSelector Turn Writer as_engine check_input check_size continue_text count_fitting "
    "file_in finish_of first_in from_flat from_records "
    "gather image_url iterate joined missing_extra "
    "model_schema name_of read_call respond run schema_error search_query to_flat to_records "
    "tool_choice_of with_searches",
    "pickcite.chat": "ChatSettings End Reply Thought ToolCall acheck_answer agenerate_cited "
    "check_answer generate_cited",
    "pickcite.citations": "CheckedClaim Citation CitationOptions CitedText Evidence Marker Source",
    "pickcite.decisions": "Answer Classification Classifier Comparison Drift DriftGroup "
    "Evaluation Explanation FitReport Input Layout Mistake MultiLabelClassification "
    "MultiLabelClassifier Neighbour Option Outcome Question ReadStrategy Reader Signal",
    "pickcite.engines": "Delta Engine Read Reading Sampling Scheduling Usage connect load",
    "pickcite.extraction": "ExtractedField Extraction FieldCitation FieldVerdict FreeText Rival "
    "SchemaExtractor aextract extract",
    "pickcite.prompts": "Feature Message Renderer TokenizedPrompt",
    "pickcite.tokens": "TokenProducer",
    "pickcite.verification": "Claim EngineVerifier EntailmentVerifier Finding Source Span "
    "Verdict Verifier",
    "pickcite.cli": "main",
    "langchain_pickcite": "ChatPickcite CitationChecker CitationMiddleware CitedAnswer "
    "CitedChat Classifier DecisionCompressor DecisionResponse DecisionToolRetriever "
    "Extractor LengthRouter MultiLabelClassifier NoRouteError PickciteDecisions Route Router "
    "TokenProducer ToolRouterMiddleware read_citations to_documents",
    "llama_index_pickcite": "CitationEvaluator CitedChatEngine CitedExtractor CitedQueryEngine "
    "CitedResponse CitedRouterQueryEngine CitedSynthesizer DecisionRerank DecisionSelector "
    "DecisionToolRetriever Pickcite to_nodes",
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


@pytest.mark.parametrize(
    ("package", "missing", "extra"),
    [
        ("langchain_pickcite", "langchain_core", "langchain"),
        ("llama_index_pickcite", "llama_index", "llama-index"),
    ],
)
def test_a_missing_extra_gives_the_command_that_installs_it(package, missing, extra):
    code = f"import sys; sys.modules[{missing!r}] = None; import {package}"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stderr.endswith(f"uv pip install '.[{extra}]'\n")
