"""The options that several commands share."""

import argparse
import codecs
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pickcite.cli import terminal
from pickcite.engines.loading import EngineSource, connect
from pickcite.engines.server.discovery import PROTOCOLS
from pickcite.errors import InputError, missing_extra
from pickcite.files.tables import Table, read_table
from pickcite.files.text import ENCODING
from pickcite.text.embeddings import Embedder

DEFAULT_MODEL = "HuggingFaceTB/SmolLM3-3B"
KEY_VARIABLE = "PICKCITE_API_KEY"

_OWN_PRECISION = {"quantization", "dtype", "enable_lora"}


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", help=f"a hub name or a folder (default: {DEFAULT_MODEL})")
    parser.add_argument(
        "--server",
        metavar="URL",
        help=f"of llama.cpp, Ollama, vLLM, SGLang or a gateway, with any key in ${KEY_VARIABLE}",
    )
    parser.add_argument(
        "--protocol", choices=PROTOCOLS, help="how to speak to that server (default: auto)"
    )
    parser.add_argument(
        "--quantization",
        metavar="NAME",
        help="none, or on a CPU int8 or int4 (default: the quickest that keeps the default model's "
        "accuracy)",
    )
    parser.add_argument(
        "--engine-kwargs", default="{}", metavar="JSON", help="for pickcite.load or connect"
    )


def add_encoding(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--encoding", type=_encoding, default=ENCODING, help=f"of text files (default: {ENCODING})"
    )


def add_reading(parser: argparse.ArgumentParser) -> None:
    add_encoding(parser)
    parser.add_argument("--embeddings", metavar="MODEL", help="a sentence-transformers model")


def add_table(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="CSV, TSV, JSON Lines, a JSON array or Excel")
    parser.add_argument("--sheet", metavar="NAME", help="of a workbook that has several tables")
    parser.add_argument("--text-column", default="text", metavar="NAME", help="default: text")
    parser.add_argument("--labels", help="names separated by commas, or a file of them")
    parser.add_argument("--instructions", help="the question that the labels answer")
    add_reading(parser)


def add_classifier(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--none-of-these", action="store_true", help="let no label fit")
    parser.add_argument(
        "--whole-conversation",
        action="store_true",
        help="judge a chat as a whole, and not by what the user wants now",
    )
    parser.add_argument(
        "--skip-model-above",
        type=float,
        metavar="CONFIDENCE",
        help="let the embeddings answer alone where they are surer: lower is faster",
    )


def add_label_column(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--label-column", default="label", metavar="NAME", help="default: label")


@contextmanager
def table(
    arguments: argparse.Namespace, columns: Sequence[str], other: Path | None = None
) -> Iterator[Table]:
    path: Path = other or arguments.file
    with TemporaryDirectory() as folder:
        if not path.is_file():  # A table is read twice, and a pipe can be read only once.
            with path.open("rb") as pipe, (path := Path(folder, path.name)).open("wb") as copy:
                shutil.copyfileobj(pipe, copy)
        found = read_table(
            path,
            columns,
            arguments.encoding,
            arguments.sheet if other in (None, arguments.file) else None,
        )
        for note in found.notes:
            terminal.note(note)
        yield found


def named_files(arguments: argparse.Namespace) -> list[Path]:
    """The files that options name, with those of models in folders."""
    names = (
        "file",
        "labels",
        "unlabelled",
        "classifier",
        "style",
        "model",
        "embeddings",
        "verifier",
        "schema",
        "calibration",
    )
    found: list[Path] = []
    for value in filter(None, (getattr(arguments, name, None) for name in names)):
        if os.path.exists(value):
            found += Path(value).iterdir() if os.path.isdir(value) else [Path(value)]
    return found


def source(
    arguments: argparse.Namespace, default: str = DEFAULT_MODEL, quantization: str = "auto"
) -> EngineSource:
    """`quantization` is for the default model, or for that of a saved file, unless one is named."""
    options = parse_json(arguments.engine_kwargs, "--engine-kwargs")
    if not isinstance(options, dict):
        raise InputError("--engine-kwargs must be a JSON object.")
    if arguments.server and arguments.quantization:
        raise InputError("A server's precision is its own. Leave out --quantization.")
    if arguments.server:
        named = {"model": arguments.model, "api_key": os.environ.get(KEY_VARIABLE)}
        named["protocol"] = arguments.protocol or "auto"
        return EngineSource(connect(arguments.server, **named | options))
    if arguments.protocol:
        raise InputError("--protocol goes with --server.")
    model = arguments.model or default
    if options.keys() & _OWN_PRECISION or (quantization == "auto" and model != DEFAULT_MODEL):
        quantization = "none"
    if (chosen := arguments.quantization or quantization) != "none":
        options = {"quantization": chosen} | options
    return EngineSource(model=model, engine_kwargs=options)


def embeddings(model: str | None) -> Embedder | None:
    """The model is loaded on first use, which comes after every quick check."""
    if model is None:
        return None
    if find_spec("sentence_transformers") is None:
        raise missing_extra("embeddings", "--embeddings")
    return Embedder(load=partial(_encoder, model))


@cache
def _encoder(model: str) -> Any:
    from sentence_transformers import SentenceTransformer

    try:
        return SentenceTransformer(model)
    except (OSError, ValueError) as error:
        raise InputError(f"The embeddings {model} could not be loaded: {error}") from error


def parse_json(text: str, what: object) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{what} is not valid JSON: {error}") from None


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"unknown encoding {name!r}") from None
    return codecs.lookup(name).name
