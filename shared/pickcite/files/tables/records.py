"""JSON objects, one after another or in an array. Only one at a time is in memory."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pickcite.errors import InputError
from pickcite.files import text
from pickcite.files.tables.table import Row, Table, TableForm, Written, holds

_PIECE = 2**16
_SPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder(parse_float=Written)


def read(path: Path, columns: Sequence[str], encoding: str) -> Table:
    def rows() -> Iterator[Row]:
        for line, value in _Scanner(path, encoding).values():
            if isinstance(value, str) and len(columns) == 1:
                value = {columns[0]: value}
            if not isinstance(value, dict):
                raise InputError(f"{path}, line {line}: expected an object with {list(columns)}.")
            yield Row(line, value)

    count, header = 0, dict[str, str]()
    for row in rows():
        count += 1
        header.update(zip(row.fields, row.fields, strict=True))
    if count and not holds(header, columns):
        raise InputError(
            f"{path} has no objects with {list(columns)}; they have {list(header)!r:.200}. "
            "Name yours with --text-column (and --label-column)."
        )
    form = TableForm("json" if _Scanner(path, encoding).peek() == "[" else "jsonl")
    return Table(path, form, header, count, rows)


class _Scanner:
    def __init__(self, path: Path, encoding: str) -> None:
        self._path, self._pieces = path, text.lines(path, encoding, _PIECE)
        self._buffer, self._position, self._line = "", 0, 1

    def values(self) -> Iterator[tuple[int, Any]]:
        if not self._take("["):
            while self.peek():
                yield self._line, self._value()
            return
        while self.peek() != "]":
            yield self._line, self._value()
            if not self._take(",") and self.peek() != "]":
                raise self._error("expected ',' or ']'")
        self._take("]")
        if self.peek():
            raise self._error("more follows the array")

    def peek(self) -> str:
        """The next character that is not a space, or nothing at the end."""
        while True:
            space = _SPACE.match(self._buffer, self._position)
            self._advance(space.end() if space else self._position)
            if self._position < len(self._buffer) or not self._read_more():
                return self._buffer[self._position : self._position + 1]

    def _take(self, character: str) -> bool:
        found = self.peek() == character
        self._position += found
        return found

    def _value(self) -> Any:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._position)
            except json.JSONDecodeError as error:
                # No token spans lines, so with a line end in sight the fault is no cut piece.
                if self._buffer.find("\n", error.pos) >= 0 or not self._read_more():
                    raise self._error(error.msg.removesuffix(" at").lower()) from None
            except (ValueError, RecursionError):
                raise self._error("nested too deeply, or a number is too long") from None
            else:
                self._advance(end)
                return value

    def _advance(self, end: int) -> None:
        self._line += self._buffer.count("\n", self._position, end)
        self._position = end

    def _read_more(self) -> bool:
        """At least double what is pending, so that a long value is decoded only a few times."""
        pending, more, size = self._buffer[self._position :], [], 0
        if len(pending) > text.MAX_LINE:
            raise self._error(f"a row is over {text.MAX_LINE:,} characters long")
        for piece in self._pieces:
            more.append(piece)
            if (size := size + len(piece)) > len(pending):
                break
        self._buffer, self._position = pending + "".join(more), 0
        return bool(more)

    def _error(self, cause: str) -> InputError:
        return InputError(f"{self._path}, line {self._line}: not valid JSON: {cause}.")
