"""Label each row of a CSV or JSON Lines file."""

import argparse
import asyncio
import csv
import json
import sys
from collections import deque
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, TextIO

import regex
from tqdm import tqdm

from pickcite import concurrency
from pickcite.cli import options
from pickcite.cli.files import Row, is_json_lines, read_rows
from pickcite.decisions.classifier import INSTRUCTIONS, Classifier
from pickcite.decisions.labels import Labels
from pickcite.decisions.results import Classification
from pickcite.errors import InputError, PickciteError

_ADDED = ("predicted", "confidence", "reason")
_CHUNK = 4
_CHUNKS_IN_FLIGHT = 32
_FORMULA = regex.compile(r"\s*[=@]|[\t\r]|\s*[-+](?![\d.,]*\s*\Z)")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_table(parser)
    parser.add_argument("--classifier", type=Path, metavar="FILE", help="saved by `pickcite fit`")
    parser.add_argument("--threshold", type=float, help="abstain below this confidence")
    parser.add_argument("--none-of-these", action="store_true", help="let no label fit")
    parser.add_argument("-o", "--output", type=Path, help="default: standard output")
    options.add_model(parser)


def run(arguments: argparse.Namespace) -> None:
    rows = read_rows(arguments.file, [arguments.text_column])
    columns = list(dict.fromkeys(name for row in rows for name in row.fields))
    if taken := [name for name in _ADDED if name in columns]:
        raise InputError(f"{arguments.file} already has a column {taken[0]!r}. Rename it.")
    output = arguments.output
    if output and output.exists() and output.samefile(arguments.file):
        raise InputError("The output would overwrite the input. Choose another --output.")
    classifier = _classifier(arguments)
    classifier.source.get()
    states = [_state(row, arguments.text_column) for row in rows]
    failed = 0
    with (
        output.open("w", encoding="utf-8", newline="")
        if output
        else nullcontext(sys.stdout) as file
    ):
        write = _writer(file, is_json_lines(output or arguments.file), [*columns, *_ADDED])
        results = concurrency.iterate(_in_order(classifier, states))
        for row, result in zip(tqdm(rows, unit="row"), results, strict=True):
            write(row.fields | dict(zip(_ADDED, _cells(result), strict=True)))
            file.flush()  # So that an interrupted run keeps every row that it finished.
            failed += isinstance(result, PickciteError)
    if failed:
        raise InputError(f"{failed} of {len(rows)} rows failed. Their `reason` says why.")


def _classifier(arguments: argparse.Namespace) -> Classifier:
    if arguments.classifier is None:
        if not arguments.labels or arguments.embeddings:
            raise InputError("Pass --labels, or --classifier with any --embeddings that it needs.")
        return Classifier(
            options.source(arguments),
            Labels(options.labels(arguments.labels)),
            arguments.instructions or INSTRUCTIONS,
            threshold=arguments.threshold or 0.0,
            none_of_these=arguments.none_of_these,
        )
    if arguments.labels or arguments.instructions or arguments.none_of_these or arguments.threshold:
        raise InputError("A saved --classifier has its own labels, instructions and threshold.")
    from pickcite.decisions import storage

    source = options.source(arguments, storage.model_of(arguments.classifier))
    return storage.load(arguments.classifier, source, options.embeddings(arguments.embeddings))


def _state(row: Row, column: str) -> object:
    value = row.get(column)
    value = value.strip() if isinstance(value, str) else value
    return InputError("the text is empty") if value in (None, "") else value


async def _in_order(
    classifier: Classifier, states: Sequence[object]
) -> AsyncGenerator[Classification | PickciteError, None]:
    """Keep the engine full, and hand on each row as soon as those before it are done."""
    starts = deque(range(0, len(states), _CHUNK))
    running: deque[asyncio.Task[list[Classification | PickciteError]]] = deque()
    try:
        while starts or running:
            while starts and len(running) < _CHUNKS_IN_FLIGHT:
                start = starts.popleft()
                running.append(
                    asyncio.create_task(classifier.classify(states[start : start + _CHUNK]))
                )
            for result in await running.popleft():
                yield result
    finally:
        for task in running:
            task.cancel()


def _cells(result: Classification | PickciteError) -> tuple[Any, float | None, str | None]:
    if isinstance(result, PickciteError):
        return None, None, f"error: {result}"
    return result.label, round(result.confidence, 4), result.reason


def _writer(
    file: TextIO, json_lines: bool, columns: list[str]
) -> Callable[[dict[str, Any]], object]:
    if json_lines:
        return lambda fields: file.write(json.dumps(fields, ensure_ascii=False) + "\n")
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_csv_cell, columns))
    return lambda fields: writer.writerow(_csv_cell(fields.get(name)) for name in columns)


def _csv_cell(value: object) -> str:
    """A spreadsheet would run text that starts like a formula, so that gets an apostrophe."""
    if not isinstance(value, str):
        return "" if value is None else json.dumps(value, ensure_ascii=False)
    return "'" + value if _FORMULA.match(value) else value
