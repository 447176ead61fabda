"""The web page that `--html` saves."""

import argparse
from collections.abc import Iterable, Sequence
from dataclasses import replace
from html import escape
from pathlib import Path
from typing import TypeVar

from pickcite.citations import Citation, CitedText, Evidence
from pickcite.citations.render.csl import load_style
from pickcite.cli import options
from pickcite.cli.outputs import check_outputs
from pickcite.errors import InputError
from pickcite.saving import replacing

T = TypeVar("T", Citation, Evidence)

_START = b'<!doctype html><meta charset="utf-8">'


def check(arguments: argparse.Namespace, inputs: Sequence[Path]) -> None:
    path: Path | None = arguments.html
    check_outputs([path], [*inputs, *options.named_files(arguments)])
    if arguments.style:
        if path is None:
            raise InputError("--style is for the page that --html saves.")
        load_style(arguments.style)
    check_is_ours(path)


def check_is_ours(path: Path | None) -> None:
    if path and path.is_file():
        with path.open("rb") as file:
            start = file.read(len(_START) + 20)
        # In `--html a.txt b.txt`, the first was meant as a source.
        if start and not start.startswith(_START + b'<div class="pickcite'):
            raise InputError(
                f"--html would overwrite {path}, which is no page that pickcite saved. "
                "Name a new file after --html."
            )


def save(arguments: argparse.Namespace, answers: Iterable[tuple[str, CitedText]]) -> None:
    """Each answer under its question, if it has one."""
    if arguments.html:
        body = "".join(
            f'<h2 dir="auto">{escape(question)}</h2>' * bool(question)
            + _with_paths(answer).to_html(arguments.style)
            for question, answer in answers
        )
        write(arguments.html, body)


def write(path: Path, body: str) -> None:
    page = f'<div class="pickcite-page" style="font-family: sans-serif">{body}</div>'
    with replacing(path) as file:
        file.write(_START + page.encode(errors="replace"))


def _with_paths(answer: CitedText) -> CitedText:
    """Two folders may hold files of one name."""

    def named(one: T) -> T:
        metadata = {"title": one.source.title, **one.source.metadata}
        return replace(one, source=replace(one.source, title=one.source.file, metadata=metadata))

    claims = (replace(one, evidence=(*map(named, one.evidence),)) for one in answer.claims)
    return replace(answer, citations=(*map(named, answer.citations),), claims=(*claims,))
