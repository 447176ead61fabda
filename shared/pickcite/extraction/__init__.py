"""A schema and sources in, values with their evidence out."""

from pickcite.extraction.extractor import SchemaExtractor, aextract, extract
from pickcite.extraction.records import ExtractedField, FieldCitation, FieldVerdict, Rival
from pickcite.extraction.results import Extraction
from pickcite.extraction.schema import FreeText

__all__ = [
    "ExtractedField",
    "Extraction",
    "FieldCitation",
    "FieldVerdict",
    "FreeText",
    "Rival",
    "SchemaExtractor",
    "aextract",
    "extract",
]
