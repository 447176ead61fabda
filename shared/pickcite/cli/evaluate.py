"""Measure a classifier on a table of labelled texts, and list those that it gets wrong."""

import argparse
import json
from collections import Counter
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from pathlib import Path

from pickcite.cli import labelling, options, terminal
from pickcite.cli.labelling import Result
from pickcite.cli.labels import Spellings
from pickcite.cli.outputs import check_outputs
from pickcite.decisions.classifier.labels import NO_MATCH
from pickcite.errors import InputError
from pickcite.files.tables import writing
from pickcite.files.tables.writing import as_text


@dataclass(frozen=True)
class _Mistake:
    line: int
    label: str
    predicted: str
    confidence: float | None
    text: str


@dataclass
class _Tally:
    outcomes: Counter[bool | None] = field(default_factory=Counter)
    """Right, wrong, or None for unanswered."""
    failed: int = 0
    learnt_from: int = 0
    misjudged: list[_Mistake] = field(default_factory=list)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    labelling.add_arguments(parser)
    options.add_label_column(parser)
    parser.add_argument("--show", type=int, default=20, metavar="N", help="mistakes (default: 20)")
    parser.add_argument("--json", action="store_true", help="print the report as data")
    parser.add_argument("-o", "--output", type=Path, help="also save every row with its result")


def run(arguments: argparse.Namespace) -> None:
    output, tally = arguments.output, _Tally()
    check_outputs([output], options.named_files(arguments))
    with options.table(arguments, [arguments.text_column, arguments.label_column]) as table:
        form = writing.form_for(output, table)
        classifier, source = labelling.classifier_of(arguments)
        spellings = Spellings(map(str, classifier.labels))
        for row in table.rows():
            spellings.of(table, row, arguments.label_column)
        examples = {text for text, _ in classifier.examples}
        columns = labelling.columns(arguments)
        added = labelling.added_columns(table, [*columns, "right"]) if output else []
        with (
            labelling.labelled(arguments, table, classifier, source) as rows,
            writing.extended(table, added, form, output) if output else nullcontext() as write,
        ):
            for row, result in rows:
                label = spellings.of(table, row, arguments.label_column) or NO_MATCH.name
                answer, text = _answer(result), as_text(row.get(arguments.text_column))
                right = None if answer is None else answer == label
                tally.outcomes[right] += 1
                tally.failed += result.failed
                tally.learnt_from += text in examples
                if result.failed:
                    terminal.note(f"{table.path}, line {row.line}: {result.reason}")
                if answer and not right and len(tally.misjudged) < arguments.show:
                    mistake = _Mistake(row.line, label, answer, result.confidence, text)
                    tally.misjudged.append(mistake)
                if write:
                    write(row, [*result[: len(columns)], right])
    (_print_json if arguments.json else _print_report)(tally)
    if tally.failed:
        raise InputError(f"{tally.failed:,} of {table.count:,} rows failed.")


def _answer(result: Result) -> str | None:
    """That no label fits is an answer, which can be right or wrong. Being unsure is none."""
    if result.reason == "no_match":
        return NO_MATCH.name
    return None if result.predicted is None else str(result.predicted)


def _print_json(tally: _Tally) -> None:
    right, wrong, rows = tally.outcomes[True], tally.outcomes[False], tally.outcomes.total()
    report = {
        "rows": rows,
        "answered": right + wrong,
        "right": right,
        "coverage": (right + wrong) / rows,
        "accuracy": right / (right + wrong) if right + wrong else None,
        "failed": tally.failed,
        "learnt_from": tally.learnt_from,
        "misjudged": list(map(asdict, tally.misjudged)),
    }
    terminal.emit(json.dumps(report, ensure_ascii=False, indent=2) + "\n")


def _print_report(tally: _Tally) -> None:
    right, wrong, rows = tally.outcomes[True], tally.outcomes[False], tally.outcomes.total()
    answered = right + wrong
    terminal.show(f"Answered: {answered / rows:.1%} ({answered:,} of {rows:,} rows)")
    if answered:
        terminal.show(f"Accuracy: {right / answered:.1%} ({right:,} of {answered:,} answers)")
    if tally.learnt_from:
        terminal.show(
            f"The classifier learnt from {tally.learnt_from:,} of these texts, which flatters it."
        )
    if shown := len(tally.misjudged):
        terminal.show("\nMisjudged" + f", the first {shown:,} of {wrong:,}" * (shown < wrong) + ":")
    for one in tally.misjudged:
        terminal.show(
            f"  line {one.line}: {one.label} taken for {one.predicted} ({one.confidence:.2f})"
        )
        terminal.show_indented(one.text[:240] + "…" * (len(one.text) > 240), 6)
