"""A cited answer for a reader: as Markdown or HTML, with markers or in a CSL style."""
