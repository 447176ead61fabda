"""Sources, the citation grammar, markers and display."""

from pickcite.citations.options import CitationOptions
from pickcite.citations.records import CheckedClaim, Citation, Evidence, Marker
from pickcite.citations.results import CitedText
from pickcite.verification import Source

__all__ = [
    "CheckedClaim",
    "Citation",
    "CitationOptions",
    "CitedText",
    "Evidence",
    "Marker",
    "Source",
]
