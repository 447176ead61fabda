"""Reading users' files: text, CSV and JSON Lines."""

import csv
import io
import json
import sys
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pickcite.errors import InputError
from pickcite.prompts.limits import MAX_CHARACTERS

_MAX_BYTES = 256 * 2**20
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 20


@dataclass(frozen=True)
class Row:
    line: int
    fields: dict[str, Any]

    def get(self, column: str) -> Any:
        """The value in a column, whatever its letter case."""
        same = (value for name, value in self.fields.items() if fold(name) == fold(column))
        return self.fields.get(column, next(same, None))


def fold(name: str) -> str:
    """A column's or a label's name, without what people vary in typing it."""
    return unicodedata.normalize("NFKC", name).strip().removesuffix(".").casefold()


def is_json_lines(path: Path) -> bool:
    return path.suffix.lower() in (".jsonl", ".ndjson", ".json")


def read_text(path: Path) -> str:
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is over the limit of {_MAX_BYTES >> 20} MiB. Split it.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text ({error.reason}). Save it as UTF-8.") from None


def read_rows(path: Path, columns: Sequence[str]) -> list[Row]:
    """The rows that are not empty, each with all of `columns`."""
    read = _json_rows if is_json_lines(path) else _csv_rows
    rows = list(read(path, read_text(path), columns))
    if not rows:
        raise InputError(f"{path} has no rows.")
    return rows


def _json_rows(path: Path, text: str, columns: Sequence[str]) -> Iterator[Row]:
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            fields = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{path}, line {number}: not one JSON object a line: {error}"
            ) from None
        if not isinstance(fields, dict) or not _holds(list(fields), columns):
            raise InputError(f"{path}, line {number}: expected an object with {list(columns)}.")
        yield Row(number, fields)


def _csv_rows(path: Path, text: str, columns: Sequence[str]) -> Iterator[Row]:
    csv.field_size_limit(MAX_CHARACTERS)
    lines = io.StringIO(text).readlines()
    above, separator, header = _find_header(path, lines, columns)
    if any(line.strip(_SEPARATORS + " \n") for line in lines[:above]):
        print(f"pickcite: {path}: the header is on line {above + 1}", file=sys.stderr)
    reader = csv.reader(lines[above + 1 :], delimiter=separator, skipinitialspace=True, strict=True)
    line = above + 2
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise csv.Error(f"more cells than the header. Quote text that holds {separator!r}")
            if any(cell.strip() for cell in cells) and list(map(str.strip, cells)) != header:
                cells += [""] * (len(header) - len(cells))
                named = enumerate(zip(header, cells, strict=False), 1)
                yield Row(line, {n or f"column {i}": c for i, (n, c) in named if n or c.strip()})
            line = above + 2 + reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}.") from None


def _find_header(
    path: Path, lines: list[str], columns: Sequence[str]
) -> tuple[int, str, list[str]]:
    """The first line, with the first separator, that names all of `columns`."""
    for index, line in enumerate(lines[:_HEADER_WITHIN]):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if _holds(cells, columns):
                names = [fold(cell) for cell in cells if cell.strip()]
                if len(set(names)) < len(names):
                    raise InputError(
                        f"{path} has two columns named {max(names, key=names.count)!r}."
                    )
                return index, separator, [cell.strip() for cell in cells]
    first = next((line.strip() for line in lines if line.strip()), "")
    raise InputError(
        f"{path} has no header with the columns {list(columns)}; it starts {first!r:.100}. "
        "Name yours with --text-column (and --label-column)."
    )


def _holds(names: Sequence[str], columns: Sequence[str]) -> bool:
    return set(map(fold, columns)) <= set(map(fold, names))
