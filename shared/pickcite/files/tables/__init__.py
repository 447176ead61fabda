"""Tables as people and spreadsheets save them: CSV, TSV, JSON and Excel."""

from pickcite.files.tables.reading import read_table
from pickcite.files.tables.table import Form, Row, Table, fold

__all__ = ["Form", "Row", "Table", "fold", "read_table"]
