"""Compare, calibrate and save a classifier, from a table of labelled examples."""

import argparse
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

from pickcite import concurrency
from pickcite.cli import labelling, labels, options, terminal
from pickcite.cli.outputs import check_outputs
from pickcite.decisions import classifier as core
from pickcite.decisions.labels import Labels
from pickcite.decisions.no_match import NO_MATCH
from pickcite.decisions.state import text_or_error
from pickcite.errors import InputError, missing_extra
from pickcite.files.tables import Row, Table, fold
from pickcite.files.tables.table import KINDS, OTHER_FORMATS
from pickcite.saving import replacing

_MAX_BYTES = 256 * 2**20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_table(parser)
    options.add_label_column(parser)
    parser.add_argument("--max-error", type=float, help="the share of answers that may be wrong")
    parser.add_argument(
        "--confidence-level", type=float, default=core.CONFIDENCE_LEVEL, help="of that promise"
    )
    parser.add_argument("--max-reads", type=int, default=core.MAX_READS, help="the model's budget")
    parser.add_argument("-o", "--output", type=Path, help="where to save the classifier, as JSON")
    parser.add_argument("--plot", type=Path, help="save reliability and risk-coverage plots")
    options.add_model(parser)


def run(arguments: argparse.Namespace) -> None:
    output, plot = arguments.output, arguments.plot and _plot_path(arguments.plot)
    check_outputs([output, plot], options.named_files(arguments))
    if output and output.suffix.lower() in {*KINDS, *OTHER_FORMATS} - {".json"}:
        raise InputError(f"Cannot write {output}: a classifier is saved as .json.")
    if arguments.file.stat().st_size > _MAX_BYTES:
        raise InputError(f"{arguments.file} is over the limit of {_MAX_BYTES >> 20} MiB for a fit.")
    with options.table(arguments, [arguments.text_column, arguments.label_column]) as table:
        rows = list(table.rows())
    texts = [_text(table, row, arguments.text_column) for row in rows]
    known = _labels([labels.written(table, row, arguments.label_column) for row in rows], arguments)
    spellings = labels.Spellings(known.values)
    truth = [spellings.of(table, row, arguments.label_column) for row in rows]
    classifier = core.Classifier(
        options.source(arguments),
        known,
        arguments.instructions or core.INSTRUCTIONS,
        embed=options.embeddings(arguments.embeddings),
    )
    concurrency.run(
        classifier.fit(
            texts, truth, arguments.max_error, arguments.confidence_level, arguments.max_reads
        )
    )
    assert classifier.report is not None
    if output:
        classifier.save(output)
    terminal.show(str(classifier.report))
    if plot:
        with replacing(plot) as file:
            classifier.report.plot().savefig(file, format=plot.suffix[1:], dpi=150)


def _plot_path(path: Path) -> Path:
    if find_spec("matplotlib") is None:
        raise missing_extra("plot", "--plot")
    from matplotlib.backend_bases import FigureCanvasBase

    if path.suffix and path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"Cannot plot to {path}. Name a .png, .svg or .pdf file.")
    return path if path.suffix or path.is_dir() else path.with_suffix(".png")


def _text(table: Table, row: Row, column: str) -> str:
    text = text_or_error(labelling.state_of(row, column))
    if not isinstance(text, str):
        raise InputError(f"{table.path}, line {row.line}: {text}")
    return text


def _labels(written: list[str], arguments: argparse.Namespace) -> Labels:
    """Those declared, or those written. Of spellings that fold alike, the commonest wins."""
    spellings = {fold(name): name for name, _ in reversed(Counter(written).most_common())}
    with_no_match = spellings.pop(NO_MATCH.name, None) is not None
    if arguments.labels:
        return labels.declared(arguments.labels, arguments.encoding, with_no_match=with_no_match)
    return Labels(sorted(spellings.values()))
