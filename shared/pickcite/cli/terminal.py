"""Printing. What a file or a model wrote stays text: no control character reaches the terminal."""

import sys
import textwrap

import regex
from tqdm import tqdm

# Also those that reverse the order in which the rest of a line is shown.
_CONTROL = regex.compile(r"[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]")
_WIDTH = 88


def printable(text: str) -> str:
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def show(text: str = "", end: str = "\n") -> None:
    print(printable(text), end=end, flush=True)


def show_indented(text: str, indent: int) -> None:
    margin = " " * indent
    flat = printable(" ".join(text.split()))
    show(textwrap.fill(flat, _WIDTH, initial_indent=margin, subsequent_indent=margin))


def emit(data: str) -> None:
    """Data for standard output, which a pipe or a file gets exactly."""
    print(printable(data) if sys.stdout.isatty() else data, end="", flush=True)


def note(message: object) -> None:
    tqdm.write(printable(f"pickcite: {message}"), sys.stderr)
