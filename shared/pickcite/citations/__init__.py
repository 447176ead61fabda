"""Sources, the citation grammar, evidence and support."""

from pickcite.citations.options import CitationOptions
from pickcite.citations.results import Citation, CitedText
from pickcite.citations.sources import Source

__all__ = ["Citation", "CitationOptions", "CitedText", "Source"]
