"""Compare, calibrate and save a classifier, from a file of labelled examples."""

import argparse
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

from pickcite import concurrency
from pickcite.cli import options
from pickcite.cli.files import Row, fold, read_rows
from pickcite.decisions import classifier as core
from pickcite.decisions.labels import Labels
from pickcite.decisions.no_match import NO_MATCH
from pickcite.errors import InputError, missing_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_table(parser)
    parser.add_argument("--label-column", default="label", metavar="NAME", help="default: label")
    parser.add_argument("--max-error", type=float, help="the share of answers that may be wrong")
    parser.add_argument(
        "--confidence-level", type=float, default=core.CONFIDENCE_LEVEL, help="of that promise"
    )
    parser.add_argument("--max-reads", type=int, default=core.MAX_READS, help="the model's budget")
    parser.add_argument("-o", "--output", type=Path, help="where to save the classifier")
    parser.add_argument("--plot", type=Path, help="save reliability and risk-coverage plots")
    options.add_model(parser)


def run(arguments: argparse.Namespace) -> None:
    # What can fail is checked before the slow part.
    if arguments.plot and find_spec("matplotlib") is None:
        raise missing_extra("plot", "--plot")
    for path in filter(None, (arguments.output, arguments.plot)):
        if not path.parent.is_dir() or path.resolve() == arguments.file.resolve():
            raise InputError(f"Cannot write {path}: its folder is missing, or it is the input.")
    columns = [arguments.text_column, arguments.label_column]
    rows = read_rows(arguments.file, columns)
    texts, written = ([_cell(row, name, arguments.file) for row in rows] for name in columns)
    labels, truth = _labels([str(label) for label in written], arguments.labels)
    classifier = core.Classifier(
        options.source(arguments),
        labels,
        arguments.instructions or core.INSTRUCTIONS,
        embed=options.embeddings(arguments.embeddings),
    )
    concurrency.run(
        classifier.fit(
            texts, truth, arguments.max_error, arguments.confidence_level, arguments.max_reads
        )
    )
    assert classifier.report is not None
    print(classifier.report)
    if arguments.output:
        classifier.save(arguments.output)
    if arguments.plot:
        classifier.report.plot().savefig(arguments.plot, dpi=150)


def _cell(row: Row, column: str, path: Path) -> object:
    value = row.get(column)
    value = value.strip() if isinstance(value, str) else value
    if value in (None, ""):
        raise InputError(f"{path}, line {row.line}: {column!r} is empty.")
    return value


def _labels(written: list[str], declared: str | None) -> tuple[Labels, list[str | None]]:
    """Spellings that fold alike are one label: the declared one, or the commonest."""
    spellings = {fold(name): name for name, _ in reversed(Counter(written).most_common())}
    spellings.pop(NO_MATCH.name, None)
    labels = Labels(options.labels(declared) if declared else sorted(spellings.values()))
    names: dict[str, str | None] = {fold(name): name for name in labels.values}
    names[NO_MATCH.name] = None
    return labels, [n if n in labels.values else names.get(fold(n), n) for n in written]
