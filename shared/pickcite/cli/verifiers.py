"""The verifier that the options of `ask` and `check` name."""

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING

from pickcite.cli import options
from pickcite.engines.loading import EngineSource
from pickcite.errors import InputError
from pickcite.verification import EngineVerifier, EntailmentVerifier
from pickcite.verification.verifier import JudgingVerifier, Saved

if TYPE_CHECKING:
    from pickcite.text.embeddings import Embedder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--entailment", metavar="MODEL", help="the entailment model beside the chat model, or none"
    )
    choice.add_argument(
        "--verifier",
        metavar="MODEL|FILE",
        help="an entailment model to judge alone, or a file that `check --fit` saved",
    )


def engine_source(arguments: argparse.Namespace) -> EngineSource:
    """A saved verifier's model is the default."""
    saved = _saved(arguments)
    return options.source(arguments, (saved and saved.engine) or options.DEFAULT_MODEL)


def needs_engine(arguments: argparse.Namespace) -> bool:
    saved = _saved(arguments)
    return saved.engine is not None if saved else not arguments.verifier


def verifier(
    arguments: argparse.Namespace, source: EngineSource, embed: "Embedder | None"
) -> JudgingVerifier:
    """Loads the engine, if it judges."""
    if saved := _saved(arguments):
        saved.check_embeddings(arguments.verifier, embed)
        if saved.engine:
            return EngineVerifier.load(arguments.verifier, source.get(), embeddings=embed)
        return EntailmentVerifier.load(arguments.verifier, embeddings=embed)
    if arguments.verifier:
        return EntailmentVerifier(arguments.verifier, embeddings=embed)
    named: str = arguments.entailment or "auto"
    beside = None if named.casefold() == "none" else named
    return EngineVerifier(source.get(), entailment=beside, embeddings=embed)


def _saved(arguments: argparse.Namespace) -> Saved | None:
    name: str | None = arguments.verifier
    if not name or os.path.isdir(name):
        return None
    if not os.path.exists(name) and Path(name).suffix.lower() == ".json":
        raise InputError(f"There is no file {name}.")
    return Saved.read(name) if os.path.exists(name) else None
