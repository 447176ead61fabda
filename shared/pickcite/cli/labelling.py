"""Running a classifier down a table, which `classify` and `evaluate` share."""

import argparse
import hashlib
import json
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from importlib.metadata import version
from importlib.util import find_spec
from itertools import chain, islice, tee
from pathlib import Path
from typing import Any, NamedTuple

from pickcite import concurrency
from pickcite.cli import journal, labels, options, terminal
from pickcite.decisions import Classification, Classifier, Explanation
from pickcite.decisions.classifier import files
from pickcite.engines.cpu import QUANTIZATIONS
from pickcite.engines.loading import EngineSource
from pickcite.errors import EngineError, InputError, PickciteError
from pickcite.files.tables import Row, Table
from pickcite.files.tables.table import unused
from pickcite.files.tables.writing import as_text

_CHUNK = 4
_CHUNKS_IN_FLIGHT = 32
_FAILED = "error: "
_SETTINGS = "text_column sheet encoding instructions threshold none_of_these embeddings"
_SETTINGS += " skip_model_above whole_conversation explain"

_Outcome = Classification | Explanation | PickciteError


class Result(NamedTuple):
    predicted: Any
    confidence: float | None
    reason: str | None
    explanation: str | None = None

    @property
    def failed(self) -> bool:
        return (self.reason or "").startswith(_FAILED)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_table(parser)
    parser.add_argument("--classifier", type=Path, metavar="FILE", help="saved by `pickcite fit`")
    parser.add_argument("--threshold", type=float, help="abstain below this confidence")
    parser.add_argument("--explain", action="store_true", help="add a column that says why")
    options.add_classifier(parser)
    options.add_model(parser)


def source_of(arguments: argparse.Namespace, saved: Path | None) -> EngineSource:
    """A fit holds for one precision: a saved one's, or else that of `pickcite.load`."""
    model, precision = files.engine_of(saved) if saved else (options.DEFAULT_MODEL, None)
    is_quantized = precision in QUANTIZATIONS and find_spec("vllm")
    return options.source(arguments, model, str(precision) if is_quantized else "none")


def classifier_of(arguments: argparse.Namespace) -> tuple[Classifier, EngineSource]:
    if arguments.classifier is None:
        if not arguments.labels:
            raise InputError("Pass --labels, or --classifier with any --embeddings that it needs.")
        declared = labels.declared(
            arguments.labels, arguments.encoding, with_no_match=arguments.none_of_these
        )
        source = options.source(arguments)
        return new(arguments, declared.described, source, threshold=arguments.threshold), source
    if arguments.labels or has_own_settings(arguments):
        raise InputError("A saved --classifier has its own labels and instructions.")
    source = source_of(arguments, arguments.classifier)
    changes = {"threshold": arguments.threshold, "skip_model_above": arguments.skip_model_above}
    return load(arguments.classifier, arguments, source, **changes), source


def has_own_settings(arguments: argparse.Namespace) -> bool:
    return bool(arguments.instructions or arguments.none_of_these or arguments.whole_conversation)


def new(arguments: argparse.Namespace, named: Any, source: EngineSource, **more: Any) -> Classifier:
    return Classifier(
        labels=named,
        instructions=arguments.instructions or None,
        none_of_these=arguments.none_of_these,
        embeddings=options.embeddings(arguments.embeddings),
        skip_model_above=arguments.skip_model_above,
        whole_conversation=arguments.whole_conversation,
        **source.arguments | more,
    )


def load(
    path: Path, arguments: argparse.Namespace, source: EngineSource, **more: Any
) -> Classifier:
    embeddings = options.embeddings(arguments.embeddings)
    return Classifier.load(path, embeddings=embeddings, **source.arguments | more)


def columns(arguments: argparse.Namespace) -> list[str]:
    """The fields of a `Result` that are written."""
    return [*Result._fields[: None if arguments.explain else -1]]


def added_columns(table: Table, names: Iterable[str]) -> list[str]:
    """A column of the table keeps its name, so one of ours may need another."""
    added = {name: unused(name, table.header) for name in names}
    for name, given in added.items():
        if given != name:
            terminal.note(f"{table.path} has a column {name!r}, so the new one is {given!r}")
    return list(added.values())


def state_of(row: Row, column: str) -> object:
    value = row.get(column)
    if value is None:
        return InputError("the text is empty")
    return value if isinstance(value, str | list | dict) else as_text(value)


@contextmanager
def labelled(
    arguments: argparse.Namespace, table: Table, classifier: Classifier, source: EngineSource
) -> Iterator[Iterator[tuple[Row, Result]]]:
    """Each row with its result."""

    async def classify(states: list[object]) -> Sequence[_Outcome]:
        if arguments.explain:
            return await concurrency.each(map(classifier.aexplain, states))
        return await classifier.aclassify_all(states)

    def results(done: int) -> Generator[Result, None, None]:
        rows, lines = tee(islice(table.rows(), done, None))
        states = (state_of(row, arguments.text_column) for row in rows)
        chunks = iter(lambda: list(islice(states, _CHUNK)), [])
        with closing(journal.in_order(classify, chunks, _CHUNKS_IN_FLIGHT)) as outcomes:
            for outcome, row in zip(chain.from_iterable(outcomes), lines, strict=True):
                if isinstance(outcome, EngineError):  # That is no fault of the row.
                    raise EngineError(f"Stopped at line {row.line} of {table.path}: {outcome}")
                yield _result(outcome)

    def rest(done: int) -> Generator[Result, None, None]:
        if classifier.uses_model and done < table.count:
            source.get()
        return results(done)

    job = _job(arguments, table, classifier, source) if arguments.output else ""
    with journal.resumed(arguments.output, job, table.count, "row", rest) as found:
        yield zip(table.rows(), map(Result._make, found), strict=True)


def _job(
    arguments: argparse.Namespace, table: Table, classifier: Classifier, source: EngineSource
) -> str:
    """A digest of all that the results depend on."""
    parts: list[object] = [version("pickcite"), source.model, source.options]
    parts += [
        [*classifier.descriptions.items()],
        *(getattr(arguments, n) for n in _SETTINGS.split()),
    ]
    for path in filter(None, (table.path, arguments.classifier)):
        with path.open("rb") as file:
            parts.append(hashlib.file_digest(file, "sha256").hexdigest())
    parts.append(table.count)
    return hashlib.sha256(json.dumps(parts, default=repr).encode()).hexdigest()


def _result(outcome: _Outcome) -> Result:
    if isinstance(outcome, Explanation):
        return _result(outcome.result)._replace(explanation=str(outcome))
    if isinstance(outcome, PickciteError):
        return Result(None, None, f"{_FAILED}{outcome}")
    return Result(outcome.label, round(outcome.confidence, 4), outcome.reason)
