"""Compare, calibrate and save a classifier, from a table of labelled examples."""

import argparse
from collections import Counter
from contextlib import AbstractContextManager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pickcite.cli import labelling, labels, options, terminal
from pickcite.cli.outputs import check_outputs
from pickcite.decisions.classifier.budget import MAX_READS
from pickcite.decisions.classifier.labels import NO_MATCH, Labels
from pickcite.decisions.reads.state import state_text
from pickcite.errors import InputError, PickciteError, missing_extra
from pickcite.files.tables import Row, Table, fold
from pickcite.files.tables.table import KINDS, OTHER_FORMATS
from pickcite.saving import replacing

_MAX_BYTES = 256 * 2**20
_BUDGET = ("max_error", "confidence_level", "max_reads")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_table(parser)
    options.add_label_column(parser)
    parser.add_argument("--max-error", type=float, help="the share of answers that may be wrong")
    parser.add_argument("--confidence-level", type=float, help="of that promise (default: 0.9)")
    parser.add_argument("--max-reads", type=int, help=f"the model's budget (default: {MAX_READS})")
    parser.add_argument("--unlabelled", type=Path, metavar="FILE", help="a table of further inputs")
    parser.add_argument(
        "--update", type=Path, metavar="FILE", help="a saved classifier to add the examples to"
    )
    options.add_classifier(parser)
    parser.add_argument("-o", "--output", type=Path, help="where to save the classifier, as JSON")
    parser.add_argument(
        "--without-texts", action="store_true", help="for deployment: it then cannot be updated"
    )
    parser.add_argument("--plot", type=Path, help="save reliability and risk-coverage plots")
    options.add_model(parser)


def run(arguments: argparse.Namespace) -> None:
    output, plot = arguments.output, arguments.plot and _plot_path(arguments.plot)
    check_outputs(
        [output, plot], [*options.named_files(arguments), *filter(None, [arguments.update])]
    )
    if arguments.update and labelling.has_own_settings(arguments):
        raise InputError("The classifier that you --update has its own instructions and settings.")
    if arguments.update and not output:
        raise InputError("--update needs -o, a new file for the updated classifier.")
    if output and output.suffix.lower() in {*KINDS, *OTHER_FORMATS} - {".json"}:
        raise InputError(f"Cannot write {output}: a classifier is saved as .json.")
    with _table(arguments, arguments.file, arguments.label_column) as table:
        rows = list(table.rows())
    texts, unlabelled = [_text(table, row, arguments.text_column) for row in rows], []
    if arguments.unlabelled:
        with _table(arguments, arguments.unlabelled) as others:
            unlabelled = [_text(others, row, arguments.text_column) for row in others.rows()]
    source = labelling.source_of(arguments, arguments.update)
    earlier = labelling.load(arguments.update, arguments, source) if arguments.update else None
    written = [labels.written(table, row, arguments.label_column) for row in rows]
    known = _labels(written, arguments, Labels(earlier.descriptions) if earlier else None)
    spellings = labels.Spellings(known.values)
    truth = [spellings.of(table, row, arguments.label_column) for row in rows]
    budget = {name: value for name in _BUDGET if (value := getattr(arguments, name)) is not None}
    if earlier:
        budget |= {"new_labels": known.described, "skip_model_above": arguments.skip_model_above}
        classifier = earlier.update(texts, truth, unlabelled=unlabelled, **budget)
    else:
        classifier = labelling.new(arguments, known.described, source)
        classifier.fit(texts, truth, unlabelled=unlabelled, **budget)
    assert classifier.report is not None
    if output:
        classifier.save(output, texts=not arguments.without_texts)
    terminal.show(str(classifier.report))
    if plot:
        with replacing(plot) as file:
            classifier.report.plot().savefig(file, format=plot.suffix[1:], dpi=150)


def _table(arguments: argparse.Namespace, path: Path, *more: str) -> AbstractContextManager[Table]:
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is over the limit of {_MAX_BYTES >> 20} MiB for a fit.")
    return options.table(arguments, [arguments.text_column, *more], path)


def _plot_path(path: Path) -> Path:
    if find_spec("matplotlib") is None:
        raise missing_extra("plot", "--plot")
    from matplotlib.backend_bases import FigureCanvasBase

    if path.suffix and path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"Cannot plot to {path}. Name a .png, .svg or .pdf file.")
    return path if path.suffix or path.is_dir() else path.with_suffix(".png")


def _text(table: Table, row: Row, column: str) -> object:
    try:
        if isinstance(state := labelling.state_of(row, column), PickciteError):
            raise state
        state_text(state)
    except PickciteError as error:
        raise InputError(f"{table.path}, line {row.line}: {error}") from None
    return state


def _labels(written: list[str], arguments: argparse.Namespace, earlier: Labels | None) -> Labels:
    """Those declared, or those written. Of spellings that fold alike, the commonest wins."""
    spellings = {fold(name): name for name, _ in reversed(Counter(written).most_common())}
    alone = spellings.pop(NO_MATCH.name, None) is not None or earlier is not None
    found: Any = sorted(spellings.values())
    if arguments.labels:
        found = labels.declared(arguments.labels, arguments.encoding, with_no_match=alone).described
    elif earlier:
        found = [name for name in found if fold(name) not in map(fold, earlier.values)]
    return earlier.extended(found) if earlier else Labels(found)
