"""The options that several commands share."""

import argparse
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pickcite.cli.files import read_text
from pickcite.engines.loading import EngineSource, connect
from pickcite.errors import InputError, missing_extra

if TYPE_CHECKING:
    from pickcite.decisions.fitting.head import Embed

DEFAULT_MODEL = "HuggingFaceTB/SmolLM3-3B"
KEY_VARIABLE = "PICKCITE_API_KEY"


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", help=f"a hub name or a folder (default: {DEFAULT_MODEL})")
    parser.add_argument(
        "--server", metavar="URL", help=f"a vLLM server to use, with any key in ${KEY_VARIABLE}"
    )
    parser.add_argument(
        "--engine-kwargs", default="{}", metavar="JSON", help="for pickcite.load or connect"
    )


def add_table(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="CSV with a header, or JSON Lines")
    parser.add_argument("--text-column", default="text", metavar="NAME", help="default: text")
    parser.add_argument(
        "--labels", help="names separated by commas, or a .json file of descriptions by name"
    )
    parser.add_argument("--instructions", help="the question that the labels answer")
    parser.add_argument("--embeddings", metavar="MODEL", help="a sentence-transformers model")


def source(arguments: argparse.Namespace, default: str = DEFAULT_MODEL) -> EngineSource:
    options = _json(arguments.engine_kwargs, "--engine-kwargs")
    if not isinstance(options, dict):
        raise InputError("--engine-kwargs must be a JSON object.")
    if arguments.server:
        named = {"model": arguments.model, "api_key": os.environ.get(KEY_VARIABLE)}
        return EngineSource(connect(arguments.server, **named | options))
    return EngineSource(model=arguments.model or default, engine_kwargs=options)


def labels(value: str) -> Any:
    if value.lower().endswith(".json"):
        return _json(read_text(Path(value)), value)
    return [name.strip() for name in value.split(",")]


def embeddings(model: str | None) -> "Embed | None":
    if model is None:
        return None
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise missing_extra("embeddings", "--embeddings") from None
    encoder = SentenceTransformer(model)
    return lambda texts: encoder.encode(texts, show_progress_bar=False).tolist()


def _json(text: str, what: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{what} is not valid JSON: {error}") from None
