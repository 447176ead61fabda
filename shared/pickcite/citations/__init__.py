"""Sources, the citation grammar, markers and display."""

from pickcite.citations.options import CitationOptions
from pickcite.citations.results import CheckedClaim, Citation, CitedText, Evidence, Marker
from pickcite.citations.sources import Source

__all__ = [
    "CheckedClaim",
    "Citation",
    "CitationOptions",
    "CitedText",
    "Evidence",
    "Marker",
    "Source",
]
