"""`check --fit`: fits a verifier to a table of labelled claims, and saves it."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from pickcite.cli import labels, library, options, terminal, verifiers
from pickcite.cli.outputs import check_outputs
from pickcite.decisions.classifier.budget import CONFIDENCE_LEVEL
from pickcite.errors import InputError
from pickcite.files.tables import Row, Table, fold
from pickcite.files.tables.table import holds
from pickcite.verification import labelled

_MAX_BYTES = 256 * 2**20
_TRUE = ("supported", "true", "yes", "1")
_FALSE = (
    *("not supported", "unsupported", "false", "no", "0"),
    *("contradicted", "partly supported", "partially supported", "not found"),
)
_OWN = ("output", "max_error", "confidence_level", "sheet")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("fitting a verifier")
    group.add_argument(
        "--fit",
        dest="file",
        type=Path,
        metavar="TABLE",
        help="with the columns claim and label, and source unless you name files",
    )
    group.add_argument("-o", "--output", type=Path, help="where to save the verifier, as JSON")
    group.add_argument("--max-error", type=float, help="the share of markers that may be wrong")
    group.add_argument("--confidence-level", type=float, help="of that promise (default: 0.9)")
    group.add_argument("--sheet", metavar="NAME", help="of a workbook that has several tables")


def refuse_arguments(arguments: argparse.Namespace) -> None:
    for name in _OWN:
        if getattr(arguments, name) is not None:
            raise InputError(f"--{name.replace('_', '-')} goes with --fit.")


def fit(arguments: argparse.Namespace, paths: Sequence[Path]) -> None:
    output: Path | None = arguments.output
    if output is None or output.suffix.lower() != ".json":
        raise InputError("--fit needs -o, a .json file for the verifier.")
    if arguments.json or arguments.html or arguments.question:
        raise InputError("--json, --html and --question are for an answer, not for --fit.")
    check_outputs([output], [*paths, *options.named_files(arguments)])
    examples = _examples(arguments, paths)
    level = CONFIDENCE_LEVEL if arguments.confidence_level is None else arguments.confidence_level
    labelled.divided(examples, arguments.max_error, level)  # Too few are refused before the load.
    source, embed = verifiers.engine_source(arguments), options.embeddings(arguments.embeddings)
    verifier = verifiers.verifier(arguments, source, embed)
    verifier.fit(examples, max_error=arguments.max_error, confidence_level=level).save(output)
    terminal.show(verifier.report)


def _examples(arguments: argparse.Namespace, paths: Sequence[Path]) -> list[labelled.Example]:
    if arguments.file.stat().st_size > _MAX_BYTES:
        raise InputError(f"{arguments.file} is over the limit of {_MAX_BYTES >> 20} MiB for a fit.")
    with options.table(arguments, ["claim", "label"]) as table:
        rows = [(row, _text(table, row, "claim"), _is_true(table, row)) for row in table.rows()]
    if holds(table.header.values(), ["source"]) == bool(paths):
        raise InputError(
            f"Either give {table.path} a column 'source', with each claim's text, or name the "
            "files that all its claims are checked against."
        )
    if not paths:
        return [(claim, _text(table, row, "source"), truth) for row, claim, truth in rows]
    documents = library.read(arguments, paths, arguments.file, arguments.output)
    sources = library.Sources(documents, options.embeddings(arguments.embeddings))
    return [(claim, sources.of([claim]), truth) for _, claim, truth in rows]


def _text(table: Table, row: Row, column: str) -> str:
    value = labels.cell(table, row, column)
    if isinstance(value, list | dict):
        raise InputError(f"{table.path}, line {row.line}: {column!r} must be text.")
    return str(value)


def _is_true(table: Table, row: Row) -> bool:
    written = labels.written(table, row, "label")
    if (label := fold(written.replace("_", " "))) not in (*_TRUE, *_FALSE):
        raise InputError(
            f"{table.path}, line {row.line}: the label {written!r:.100} is not one of: "
            f"{', '.join((*_TRUE, *_FALSE))}."
        )
    return label in _TRUE
