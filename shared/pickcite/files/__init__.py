"""People's own files: tables to label, and documents to answer from."""
