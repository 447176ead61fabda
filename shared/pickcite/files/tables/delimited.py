"""CSV and TSV."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, tee, zip_longest
from pathlib import Path

from pickcite.errors import InputError
from pickcite.files import text
from pickcite.files.tables import grids
from pickcite.files.tables.grids import HEADER_WITHIN, Header, Record
from pickcite.files.tables.table import KINDS, Table, TableForm, holds

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"


def read(path: Path, columns: Sequence[str], encoding: str) -> Table:
    csv.field_size_limit(text.MAX_LINE)
    # Twice as many, as a cell of the header may hold line breaks.
    head = list(islice(text.lines(path, encoding), 2 * HEADER_WITHIN))
    if not (candidates := list(_headers(head, columns))):
        raise grids.no_header(path, columns, "".join(head).strip().partition("\n")[0])
    header = grids.choose_header(path, candidates, columns)
    named_tsv = KINDS.get(path.suffix.lower()) == "tsv"
    separator = "\t" if named_tsv and len(header.names) == 1 else header.separator
    is_padded = head[header.line - 1].count(f"{separator} ") >= len(header.names) - 1 > 0
    body = _Body(
        path, encoding, header, separator if len(header.names) > 1 else _NO_SEPARATOR, is_padded
    )
    quoted, note = _tabs_are_quoted(body) if separator == "\t" else (True, None)
    with path.open(encoding=encoding, errors="replace", newline="") as file:
        first = file.readline()
    form = TableForm(
        "tsv" if named_tsv else "csv",
        separator,
        "\r\n" if first.endswith("\r\n") else "\n",
        marked=first.startswith(text.BYTE_ORDER_MARK) or encoding != text.ENCODING,
    )
    table = grids.table_of(path, form, header, body.quoted if quoted else body.plain)
    table.notes.extend([note] if note else [])
    return table


def _headers(head: list[str], columns: Sequence[str]) -> Iterator[Header]:
    for index in range(min(len(head), HEADER_WITHIN)):
        for separator in _SEPARATORS:
            reader = csv.reader(head[index:], delimiter=separator, skipinitialspace=True)
            with suppress(csv.Error):
                if holds(cells := next(reader), columns):
                    names = [cell.strip() for cell in cells]
                    yield Header(index + 1, names, index + reader.line_num, separator)


@dataclass(frozen=True)
class _Body:
    """The lines below the header."""

    path: Path
    encoding: str
    header: Header
    separator: str
    is_padded: bool
    """Whether a blank follows each separator. Otherwise one that starts a cell is the cell's."""

    def _lines(self) -> Iterator[str]:
        return islice(text.lines(self.path, self.encoding), self.header.last_line, None)

    def plain(self) -> Iterator[Record]:
        for number, line in enumerate(self._lines(), self.header.last_line + 1):
            yield number, line.removesuffix("\n").split(self.separator)

    def quoted(self) -> Iterator[Record]:
        lines, again = tee(self._lines())
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        line = first = self.header.last_line + 1
        try:
            for cells in reader:
                if any(cell.strip() for cell in cells[len(self.header.names) :]):
                    raise InputError(
                        f"{self.path}, line {line}: more cells than the header. "
                        f"Put quotes round text that holds {self.separator!r}."
                    )
                own = list(islice(again, first + reader.line_num - line))
                yield line, cells if self.is_padded else self._with_blanks(own, cells)
                line = first + reader.line_num
        except csv.Error:
            raise InputError(
                f'{self.path}, line {line}: a cell starts with " and does not end with one. '
                "Put quotes round the whole cell, and double those inside it."
            ) from None

    def _with_blanks(self, lines: list[str], cells: list[str]) -> list[str]:
        """A blank before a cell's opening quote is only skipped."""
        if not any(f"{self.separator} " in line or line.startswith(" ") for line in lines):
            return cells
        exact = next(csv.reader(lines, delimiter=self.separator), [])
        pairs = zip_longest(cells, exact[: len(cells)], fillvalue="")
        return [own if own.lstrip(" ") == cell else cell for cell, own in pairs]


def _tabs_are_quoted(body: _Body) -> tuple[bool, str | None]:
    """Spreadsheets quote the cells of a TSV file. To databases and scripts, a quote is text."""
    width = len(body.header.names)
    whole_rows = all(len(cells) == width or not "".join(cells).strip() for _, cells in body.plain())
    doubtful = None
    try:
        for line, cells in body.quoted():
            if any("\n" in cell and (whole_rows or "\t" in cell) for cell in cells):
                doubtful = doubtful or f'{body.path}, line {line}: a cell starts with ", '
    except InputError:
        return not whole_rows, None
    if not doubtful:
        return True, None
    if whole_rows and width > 1:  # Any line fits a single column, so there that says nothing.
        return False, doubtful + "which is read as text, because every line is a whole row"
    return True, doubtful + "and is read with the lines up to the closing quote"
