"""The `pickcite` command."""

import argparse
import io
import sys
from collections.abc import Sequence
from importlib.metadata import version

from pickcite.cli import ask, classify, demo, fit
from pickcite.errors import PickciteError

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="pickcite", description="Decisions and cited answers from an open-weights model."
    )
    parser.add_argument("--version", action="version", version=version("pickcite"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (demo, ask, classify, fit):
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    arguments = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # As the files are, whatever the locale.
    try:
        arguments.run(arguments)
    except (PickciteError, OSError) as error:
        print(f"pickcite: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\npickcite: interrupted", file=sys.stderr)
        return 130
    return 0
