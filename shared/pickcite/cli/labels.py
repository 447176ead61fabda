"""Labels as they are typed after `--labels`, kept in a file, or written in a table's column."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import regex

from pickcite.cli import options
from pickcite.decisions.classifier.labels import NO_MATCH, Labels
from pickcite.errors import InputError
from pickcite.files.tables import Row, Table, fold, read_table
from pickcite.files.tables.table import KINDS
from pickcite.files.tables.writing import as_text
from pickcite.files.text import read_text


def declared(value: str, encoding: str, *, with_no_match: bool) -> Labels:
    labels = Labels(_parsed(value, encoding))
    if len(labels.values) < 2 and not with_no_match:
        raise InputError(
            f"--labels gives one label, {next(iter(labels.values))!r:.100}, which every row would "
            "get. Separate labels by commas, or allow for none of them."
        )
    return labels


def _parsed(value: str, encoding: str) -> Any:
    path = Path(value)
    suffix = path.suffix.lower()
    if suffix == ".json":
        return options.parse_json(read_text(path), value)
    if not os.path.exists(value) or os.path.isdir(value):
        if suffix in (*KINDS, ".txt") and "," not in value:
            raise InputError(f"--labels: there is no file {value}.")
        return _split(value)
    if suffix in KINDS:
        table = read_table(path, ["label"], encoding)
        names = [written(table, row, "label") for row in table.rows()]
        Labels(names)  # A dict would hide a label that is listed twice.
        notes = (as_text(row.get("description")) or None for row in table.rows())
        return dict(zip(names, notes, strict=True))
    return _split(read_text(path, encoding))


def _split(text: str) -> list[str]:
    """At line breaks or else at commas, so that labels on lines of their own may hold commas."""
    text = text.strip()
    separator = "\n" if "\n" in text else "," if "," in text else r"[;|\t]"
    return [name for part in regex.split(separator, text) if (name := part.strip(", \t"))]


def cell(table: Table, row: Row, column: str) -> object:
    if (value := row.get(column)) is None:
        raise InputError(f"{table.path}, line {row.line}: {column!r} is empty.")
    return value


def written(table: Table, row: Row, column: str) -> str:
    value = cell(table, row, column)
    if isinstance(value, list | dict):
        raise InputError(f"{table.path}, line {row.line}: {column!r} must be one label.")
    return str(value)


class Spellings:
    """Finds the label that a cell means, whatever its letter case or a full stop after it."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = list(names)
        self._known = {fold(name): name for name in self._names} | {n: n for n in self._names}

    def of(self, table: Table, row: Row, column: str) -> str | None:
        """None is `none_of_these`."""
        name = written(table, row, column)
        if fold(name) == NO_MATCH.name:
            return None
        if found := self._known.get(name) or self._known.get(fold(name)):
            return found
        raise InputError(
            f"{table.path}, line {row.line}: the label {name!r:.100} is not one of: "
            f"{', '.join(self._names):.300}."
        )
