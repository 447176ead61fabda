"""Fill a table from documents: a row for each, with every value's place and confidence."""

import argparse
import hashlib
import json
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from datetime import date
from decimal import Decimal
from html import escape
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pickcite.cli import journal, library, options, pages, terminal
from pickcite.cli.outputs import check_outputs
from pickcite.errors import EngineError, InputError, PickciteError
from pickcite.extraction import ExtractedField, Extraction, SchemaExtractor
from pickcite.extraction.records import Rival
from pickcite.extraction.schema import Shape
from pickcite.files.documents import Document
from pickcite.files.documents.document import path_text
from pickcite.files.tables import Table, TableForm, writing
from pickcite.files.tables.table import unused
from pickcite.files.text import read_text

_AT_ONCE = 32
_SUFFIXES = ("", " confidence", " place")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "schema",
        type=Path,
        metavar="SCHEMA",
        help="a JSON schema, or a JSON object of names and their descriptions",
    )
    parser.add_argument("paths", nargs="+", type=Path, metavar="FILE", help=library.HELP)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        help="a .csv, .tsv, .jsonl, .json or .xlsx file (default: standard output)",
    )
    parser.add_argument("--html", type=Path, metavar="FILE", help="also save a page to review")
    parser.add_argument("--instructions", help="what the model should know besides the fields")
    parser.add_argument("--calibration", type=Path, metavar="FILE", help="of a fitted extractor")
    options.add_encoding(parser)
    options.add_model(parser)


def run(arguments: argparse.Namespace) -> None:
    output, failed, unsure = arguments.output, list[str](), 0
    extractor = SchemaExtractor(
        options.source(arguments),
        _schema(arguments.schema, arguments.encoding),
        instructions=arguments.instructions,
        calibration=arguments.calibration,
    )
    files, layout = _files(arguments), _Columns(extractor.schema.root)
    check_outputs([output, arguments.html], [*files, *options.named_files(arguments)])
    pages.check_is_ours(arguments.html)
    header = {name: name for name in layout.header}
    form = writing.form_for(
        output, Table(Path(), TableForm(), header, len(files), lambda: iter(()))
    )

    def rest(done: int) -> Generator[Any, None, None]:
        if done < len(files):
            extractor.source.get()
        return _rows(extractor, layout, files[done:], arguments)

    views, job = [], _job(arguments, extractor, files)
    with (
        journal.resumed(output, job, len(files), "document", rest) as rows,
        writing.file_writer(output, form, header)
        if output
        else writing.text_writer(terminal.emit, form, header) as write,
    ):
        for row, view in rows:
            write(layout.typed(row))
            views.append(f'<h2 dir="auto">{escape(row[layout.file])}</h2>{view}' * bool(view))
            unsure += bool(row.get(layout.review))
            failed += [f"{row[layout.file]} ({row[layout.error]})"] if layout.error in row else []
        if arguments.html:
            pages.write(arguments.html, "".join(views))
    if unsure:
        terminal.note(
            f"{unsure:,} of {len(files):,} rows have fields to review: see `{layout.review}`"
        )
    if failed:
        raise InputError(
            f"{len(failed):,} of {len(files):,} documents failed, first {failed[0]}. "
            f"Their `{layout.error}` says why."
        )


class _Columns:
    """The table's columns. A list has one cell, of JSON, with the confidence of its least sure."""

    def __init__(self, root: Shape) -> None:
        self._cells = dict(_cells(root, ()))
        taken = {shape.name: None for shape in self._cells.values()}
        self._columns = {}
        for keys, shape in self._cells.items():
            self._columns[keys] = [
                shape.name,
                *(unused(shape.name + x, taken) for x in _SUFFIXES[1:]),
            ]
            taken |= dict.fromkeys(self._columns[keys])
        self.file, self.review, self.error = (unused(n, taken) for n in ("file", "review", "error"))
        own = (name for names in self._columns.values() for name in names)
        self.header = [self.file, *own, self.review, self.error]

    def row(self, document: Document, result: Extraction) -> dict[str, Any]:
        row: dict[str, Any] = {self.file: path_text(document.path)}
        for keys, shape in self._cells.items():
            value: Any = result.data
            for key in keys:
                value = value and value[key]
            fields = [
                one
                for path, one in result.fields.items()
                if path == shape.name or (shape.item and path.startswith(f"{shape.name}."))
            ]
            confidence = min((round(one.confidence, 4) for one in fields), default=None)
            places = "; ".join(dict.fromkeys(x for one in fields for x in _places(one)))
            row |= zip(self._columns[keys], (value, confidence, places), strict=True)
        faults = [f"{path}: {_fault(result.fields[path])}" for path in result.to_review]
        return row | {self.review: "; ".join(faults) or result.error}

    def typed(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """With the numbers and dates that a spreadsheet can calculate with."""
        typed = {shape.name: shape.typed(row.get(shape.name)) for shape in self._cells.values()}
        return {**row} | {k: v for k, v in typed.items() if type(v) in (Decimal, date)}


def _cells(shape: Shape, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Shape]]:
    if shape.kind != "object":
        yield keys, shape
    for key, below in shape.keys.items():
        yield from _cells(below, (*keys, key))


def _places(field: ExtractedField | Rival) -> list[str]:
    return [one.place or "" for one in field.citations]


def _fault(field: ExtractedField) -> str:
    others = (f"{one.value} ({', '.join(_places(one))})" for one in field.rivals)
    return (
        f"conflicts with {' and '.join(others)}"
        if field.verdict == "conflicting"
        else field.verdict
    )


def _schema(path: Path, encoding: str) -> Any:
    given = options.parse_json(read_text(path, encoding), path)
    if not isinstance(given, dict) or not given:
        raise InputError(f"{path} must hold a JSON schema, or an object of names and descriptions.")
    if all(isinstance(description, str) for description in given.values()):
        optional = {"type": ["string", "null"]}
        return {"properties": {k: optional | {"description": v} for k, v in given.items()}}
    return given


def _files(arguments: argparse.Namespace) -> list[Path]:
    """A folder may hold the schema too, and the workbook of an earlier run."""
    output: Path | None = arguments.output
    ours = [output] if output and output.suffix.lower() == ".xlsx" else []
    files = library.files(arguments, arguments.paths, arguments.schema, *ours)
    if not files:
        raise InputError("There is no file to read.")
    return files


def _job(arguments: argparse.Namespace, extractor: SchemaExtractor, files: Sequence[Path]) -> str:
    """A digest of all that the results depend on."""
    parts: list[object] = [version("pickcite"), extractor.source.model, extractor.source.options]
    parts += [extractor.schema.json, extractor.calibration, arguments.instructions]
    parts += [arguments.encoding, bool(arguments.html)]
    parts += [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    return hashlib.sha256(json.dumps(parts, default=repr).encode()).hexdigest()


def _rows(
    extractor: SchemaExtractor,
    layout: _Columns,
    files: Sequence[Path],
    arguments: argparse.Namespace,
) -> Generator[Any, None, None]:
    def read(path: Path) -> tuple[Path, Document | PickciteError]:
        try:
            return path, library.read_one(path, arguments.encoding)
        except PickciteError as error:
            return path, error

    async def row(given: tuple[Path, Document | PickciteError]) -> tuple[dict[str, Any], str]:
        path, document = given
        try:
            if isinstance(document, PickciteError):
                raise document
            result = await extractor.aextract([document.whole()])
        except EngineError as error:  # That is no fault of the document.
            raise EngineError(f"Stopped at {path}: {error}") from error
        except PickciteError as error:
            return {layout.file: path_text(path), layout.error: str(error)}, ""
        return layout.row(document, result), result.to_html() if arguments.html else ""

    with closing(journal.in_order(row, map(read, files), _AT_ONCE)) as rows:
        yield from rows
