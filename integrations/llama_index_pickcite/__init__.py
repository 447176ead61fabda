"""pickcite for LlamaIndex."""

from importlib.util import find_spec

from pickcite.adapters import missing_extra

if find_spec("llama_index") is None:
    raise ImportError(missing_extra("llama-index", "llama_index_pickcite"))

from llama_index_pickcite.chat_engines import CitedChatEngine
from llama_index_pickcite.evaluators import CitationEvaluator
from llama_index_pickcite.extractors import CitedExtractor
from llama_index_pickcite.llms import Pickcite
from llama_index_pickcite.nodes import to_nodes
from llama_index_pickcite.postprocessors import DecisionRerank
from llama_index_pickcite.query_engines import CitedQueryEngine
from llama_index_pickcite.responses import CitedResponse
from llama_index_pickcite.routers import CitedRouterQueryEngine
from llama_index_pickcite.selectors import DecisionSelector
from llama_index_pickcite.synthesizers import CitedSynthesizer
from llama_index_pickcite.tool_retrievers import DecisionToolRetriever

__all__ = [
    "CitationEvaluator",
    "CitedChatEngine",
    "CitedExtractor",
    "CitedQueryEngine",
    "CitedResponse",
    "CitedRouterQueryEngine",
    "CitedSynthesizer",
    "DecisionRerank",
    "DecisionSelector",
    "DecisionToolRetriever",
    "Pickcite",
    "to_nodes",
]
