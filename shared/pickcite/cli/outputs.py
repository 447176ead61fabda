"""Checking, before any slow work, that a command can write its files and harms none."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pickcite.errors import InputError


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    given = [path for path in inputs if path and path.is_file()]
    with suppress(OSError):  # Standard output need not be a file.
        printed = os.fstat(sys.stdout.fileno())
        if same := next((path for path in given if os.path.samestat(path.stat(), printed)), None):
            raise InputError(f"Standard output goes to the input {same}. Name another file.")
    written: set[str] = set()
    for path in filter(None, outputs):
        target = Path(os.path.realpath(path))
        if path.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder. Name a file.")
        if path.exists() and not path.is_file():  # A device or a pipe.
            continue
        if not target.parent.is_dir():
            raise InputError(f"Cannot write {path}: the folder {target.parent} does not exist.")
        if not os.access(target if target.exists() else target.parent, os.W_OK):
            raise InputError(f"Cannot write {path}: permission denied.")
        if path.exists() and (same := next(filter(path.samefile, given), None)):
            raise InputError(f"Writing {path} would overwrite the input {same}. Name another file.")
        if str(target) in written:
            raise InputError(f"{path} is named for two outputs.")
        written.add(str(target))
