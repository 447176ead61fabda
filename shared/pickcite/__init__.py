"""Typed decisions and cited answers from an open-weights model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pickcite.engines import Engine, Sampling, connect, load
from pickcite.errors import (
    ContextOverflowError,
    EngineClosedError,
    EngineError,
    InputError,
    PickciteError,
    UnsupportedError,
)
from pickcite.prompts import TokenizedPrompt
from pickcite.tokens import TokenProducer

if TYPE_CHECKING:
    from pickcite.chat.direct import check_answer, citation_grammar
    from pickcite.citations import Citation, CitedText, Source
    from pickcite.decisions import Classification, Classifier, MultiLabelClassifier
    from pickcite.extraction import Extraction, FreeText, SchemaExtractor, aextract, extract
    from pickcite.files.documents import read_sources

__all__ = [
    "Citation",
    "CitedText",
    "Classification",
    "Classifier",
    "ContextOverflowError",
    "Engine",
    "EngineClosedError",
    "EngineError",
    "Extraction",
    "FreeText",
    "InputError",
    "MultiLabelClassifier",
    "PickciteError",
    "Sampling",
    "SchemaExtractor",
    "Source",
    "TokenProducer",
    "TokenizedPrompt",
    "UnsupportedError",
    "aextract",
    "check_answer",
    "citation_grammar",
    "connect",
    "extract",
    "load",
    "read_sources",
]

# Imported on use, to keep `import pickcite` quick.
_HOMES = {
    "chat.direct": ("check_answer", "citation_grammar"),
    "citations": ("Citation", "CitedText", "Source"),
    "decisions": ("Classification", "Classifier", "MultiLabelClassifier"),
    "extraction": ("Extraction", "FreeText", "SchemaExtractor", "aextract", "extract"),
    "files.documents": ("read_sources",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"pickcite.{module}"), name)
    raise AttributeError(f"module 'pickcite' has no attribute {name!r}")
