"""Files and folders to answer from: text, Markdown, HTML, PDF and Word."""

from pickcite.files.documents.document import Document, Excerpt
from pickcite.files.documents.folders import find_files, read_all

__all__ = ["Document", "Excerpt", "find_files", "read_all"]
