"""pickcite for LangChain."""

from importlib.util import find_spec

from pickcite.adapters import missing_extra

if find_spec("langchain_core") is None:
    raise ImportError(missing_extra("langchain", "langchain_pickcite"))

from langchain_pickcite import hosted  # noqa: F401 (it registers itself)
from langchain_pickcite.chat_models import ChatPickcite
from langchain_pickcite.checking import CitationChecker, CitationMiddleware
from langchain_pickcite.citations import CitedAnswer, read_citations
from langchain_pickcite.classifiers import Classifier, MultiLabelClassifier
from langchain_pickcite.compressors import DecisionCompressor
from langchain_pickcite.conversations import CitedChat
from langchain_pickcite.decisions import DecisionResponse, PickciteDecisions
from langchain_pickcite.documents import to_documents
from langchain_pickcite.extractors import Extractor
from langchain_pickcite.middleware import DecisionToolRetriever, ToolRouterMiddleware
from langchain_pickcite.routers import LengthRouter, NoRouteError, Route, Router
from langchain_pickcite.tokens import TokenProducer

__all__ = [
    "ChatPickcite",
    "CitationChecker",
    "CitationMiddleware",
    "CitedAnswer",
    "CitedChat",
    "Classifier",
    "DecisionCompressor",
    "DecisionResponse",
    "DecisionToolRetriever",
    "Extractor",
    "LengthRouter",
    "MultiLabelClassifier",
    "NoRouteError",
    "PickciteDecisions",
    "Route",
    "Router",
    "TokenProducer",
    "ToolRouterMiddleware",
    "read_citations",
    "to_documents",
]
