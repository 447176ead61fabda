"""Label each row of a table."""

import argparse
from pathlib import Path

from pickcite.cli import labelling, options, terminal
from pickcite.cli.outputs import check_outputs
from pickcite.decisions.classifier import drift
from pickcite.errors import InputError
from pickcite.files.tables import writing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    labelling.add_arguments(parser)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        help="a .csv, .tsv, .jsonl, .json or .xlsx file (default: standard output)",
    )


def run(arguments: argparse.Namespace) -> None:
    output, failed, first = arguments.output, 0, None
    check_outputs([output], options.named_files(arguments))
    with options.table(arguments, [arguments.text_column]) as table:
        form = writing.form_for(output, table)
        classifier, source = labelling.classifier_of(arguments)
        added = labelling.added_columns(table, labelling.columns(arguments))
        # An even sample of the rows, so that memory does not grow with the table.
        stride, sample = -(-table.count // drift.MOST) or 1, []
        with (
            labelling.labelled(arguments, table, classifier, source) as rows,
            writing.extended(table, added, form, output or terminal.emit) as write,
        ):
            for number, (row, result) in enumerate(rows):
                write(row, result[: len(added)])
                if result.failed:
                    failed, first = failed + 1, first or f"line {row.line} ({result.reason})"
                elif number % stride == 0:
                    sample.append(labelling.state_of(row, arguments.text_column))
    if classifier.report and classifier.report.examples and len(sample) >= drift.FEWEST:
        terminal.note(str(classifier.drift(sample)))
    if failed:
        raise InputError(
            f"{failed:,} of {table.count:,} rows failed, first {first}. "
            f"Their `{added[2]}` says why."
        )
