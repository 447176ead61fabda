"""Opening a table by the ending of its name."""

from collections.abc import Sequence
from pathlib import Path

from pickcite.errors import InputError
from pickcite.files.tables import delimited, records, workbooks
from pickcite.files.tables.table import KINDS, OTHER_FORMATS, Table
from pickcite.files.text import ENCODING


def read_table(
    path: Path, columns: Sequence[str], encoding: str = ENCODING, sheet: str | None = None
) -> Table:
    """Check the whole file, which must have all of `columns`. Its rows are not kept in memory."""
    suffix = path.suffix.lower()
    if suffix in OTHER_FORMATS:
        raise InputError(f"{path}: {suffix} files are not read as tables. Save it as .xlsx or CSV.")
    kind = KINDS.get(suffix, "csv")
    if sheet is not None and kind != "xlsx":
        raise InputError(f"{path} is not an Excel workbook, so it has no --sheet.")
    if kind == "xlsx":
        table = workbooks.read(path, columns, sheet)
    elif kind in ("json", "jsonl"):
        table = records.read(path, columns, encoding)
    else:
        table = delimited.read(path, columns, encoding)
    if not table.count:
        raise InputError(f"{path} has no rows.")
    return table
