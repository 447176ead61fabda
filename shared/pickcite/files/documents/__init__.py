"""Files and folders to answer from, read as their reader sees them."""

from pickcite.files.documents.document import Document
from pickcite.files.documents.folders import find_files, read_all, read_sources

__all__ = ["Document", "find_files", "read_all", "read_sources"]
