"""A table that was checked once, and can be read again row by row."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

Kind: TypeAlias = Literal["csv", "tsv", "jsonl", "json", "xlsx"]

KINDS: dict[str, Kind] = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
}
OTHER_FORMATS = {".xls", ".xlsb", ".ods", ".numbers", ".parquet", ".pdf", ".doc", ".docx"}
"""Not text, and not read or written."""


@dataclass(frozen=True)
class TableForm:
    """How a table is saved."""

    kind: Kind = "csv"
    separator: str = ","
    line_end: str = "\n"
    marked: bool = False
    """Whether it starts with a byte-order mark, by which Excel knows UTF-8."""


@dataclass(frozen=True)
class Sheet:
    """Where in a workbook a table is."""

    name: str
    header: int
    """The number of that row."""
    width: int
    """The number of the last column that holds anything."""


class Written(float):
    """A number, and how the file writes it: 00501, 15% or 1.10."""

    text: str

    def __new__(cls, text: str, value: float | None = None) -> Self:
        number = super().__new__(cls, text if value is None else value)
        number.text = text
        return number


@dataclass(frozen=True)
class Row:
    line: int
    fields: dict[str, Any]

    def get(self, column: str) -> Any:
        """The value in a column of any letter case, trimmed. None if it is empty."""
        if column in self.fields:
            value = self.fields[column]
        else:
            same = (cell for name, cell in self.fields.items() if fold(name) == fold(column))
            value = next(same, None)
        if isinstance(value, str):
            return unicodedata.normalize("NFC", value).replace("\xa0", " ").strip() or None
        return value


@dataclass(frozen=True)
class Table:
    path: Path
    form: TableForm
    header: Mapping[str, str]
    """Each column's name by its key in a row. They differ where two columns have one name."""
    count: int
    rows: Callable[[], Iterator[Row]]
    """The rows that are not empty."""
    notes: list[str] = field(default_factory=list)
    """What the reader should be told about how the file was understood."""
    sheet: Sheet | None = None


def fold(name: str) -> str:
    """A column's or a label's name, without what people vary in typing it."""
    return " ".join(unicodedata.normalize("NFKC", name).split()).removesuffix(".").casefold()


def holds(names: Iterable[object], columns: Iterable[str]) -> bool:
    return set(map(fold, columns)) <= {fold(name) for name in names if isinstance(name, str)}


def unused(name: str, taken: Mapping[str, object]) -> str:
    """`name`, or the first of `name_2`, `name_3` that is free."""
    free, number = name, 1
    while free in taken:
        free = f"{name}_{(number := number + 1)}"
    return free
