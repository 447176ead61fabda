"""Tables as people and spreadsheets save them: CSV, TSV, JSON and Excel."""

from pickcite.files.tables.reading import read_table
from pickcite.files.tables.table import Row, Table, TableForm, fold

__all__ = ["Row", "Table", "TableForm", "fold", "read_table"]
