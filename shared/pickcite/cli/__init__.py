"""The `pickcite` command."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version

from pickcite.cli import ask, check, classify, demo, doctor, evaluate, extract, fit, terminal
from pickcite.errors import PickciteError

__all__ = ["main"]

# As a shell reports a program that the signal ended.
_INTERRUPTED, _BROKEN_PIPE = 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    if argv is None:
        # Python's last collections would walk all of torch and vLLM, for seconds.
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # As the files are, whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        return arguments.run(arguments) or 0
    except BrokenPipeError:
        status = _BROKEN_PIPE
    except (PickciteError, OSError) as error:
        named = isinstance(error, OSError) and error.filename
        terminal.note(f"{named}: {getattr(error, 'strerror', '')}." if named else error)
        return int(arguments.error_status)
    except KeyboardInterrupt:
        print("\npickcite: interrupted", file=sys.stderr, flush=True)
        status = _INTERRUPTED
    if argv is None:
        # The files are closed. An orderly exit would wait for a step of the model, or its load.
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(status)
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pickcite", description="Decisions and cited answers from an open-weights model."
    )
    parser.add_argument("--version", action="version", version=version("pickcite"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (demo, ask, check, extract, classify, fit, evaluate, doctor):
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.set_defaults(run=module.run, error_status=1)
        module.add_arguments(command)
    return parser
