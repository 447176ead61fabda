"""Opening a table by the ending of its name."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from pickcite.errors import InputError
from pickcite.files.tables import delimited, records, workbooks
from pickcite.files.tables.table import KINDS, OTHER_FORMATS, Row, Table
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
    stamp = _stamp(path)
    if kind == "xlsx":
        table = workbooks.read(path, columns, sheet)
    elif kind in ("json", "jsonl"):
        table = records.read(path, columns, encoding)
    else:
        table = delimited.read(path, columns, encoding)
    if not table.count:
        raise InputError(f"{path} has no rows.")

    def rows() -> Iterator[Row]:
        """Rows are read more than once, and results go by their order."""
        for row in chain(table.rows(), [None]):
            if _stamp(path) != stamp:
                raise InputError(f"{path} changed while it was in use. Run the command again.")
            if row:
                yield row

    return replace(table, rows=rows)


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
