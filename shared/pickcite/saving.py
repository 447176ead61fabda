"""Saving a file so that a failure leaves the old one as it was, and the envelope of a fit."""

import hashlib
import json
import os
import secrets
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from platformdirs import user_cache_path

from pickcite.errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str], private: bool = False) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole, with its mode and its links.

    A `private` one is its owner's alone, unless the old file was already closed to others.
    """
    old = os.stat(path) if os.path.exists(path) else None
    if old and not stat.S_ISREG(old.st_mode):  # A device or a pipe can only be written to.
        with open(path, "wb") as file:
            yield file
        return
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".pickcite-{secrets.token_hex(8)}")
    try:
        mode = stat.S_IMODE(old.st_mode) if old else 0o666
        mode = 0o600 if private and mode & stat.S_IRWXO else mode
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if old:
            temporary.chmod(mode)  # The umask may have narrowed it.
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def cache_folder(kind: str) -> Path:
    """For what can be worked out again."""
    return Path(os.environ.get("PICKCITE_CACHE") or user_cache_path("pickcite"), kind)


def keep(path: Path, content: Iterable[bytes], most: int) -> None:
    """In a cache folder, if that can be written. Beyond `most` files there, the oldest go."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path, private=True) as file:
            file.writelines(content)
        if len(names := os.listdir(path.parent)) > most:
            for old in sorted(map(path.with_name, names), key=os.path.getmtime)[: -most * 3 // 4]:
                old.unlink()


def write(
    path: str | os.PathLike[str], kind: str, version: int, body: Any, *, private: bool = False
) -> None:
    document = {"format": kind, "version": version, "sha256": _digest(body), _noun(kind): body}
    try:
        with replacing(path, private) as file:
            file.write(json.dumps(document, ensure_ascii=False).encode())
    except OSError as error:
        raise InputError(f"Cannot save the {_noun(kind)} to {path}: {error.strerror}.") from error


def read(path: str | os.PathLike[str], kind: str, newest: int) -> tuple[int, Any]:
    """The file's version and its body."""
    try:
        document = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: it is not valid JSON ({error}).") from error
    if not isinstance(document, dict) or document.get("format") != kind:
        raise InputError(f"{path} is not a saved {kind.replace('.', ' ').replace('_', ' ')}.")
    if document.get("version") not in range(1, newest + 1):
        raise InputError(
            f"{path} has format version {document.get('version')!r}, and this pickcite reads "
            f"up to version {newest}. Upgrade pickcite."
        )
    if document.get("sha256") != _digest(document.get(_noun(kind))):
        raise InputError(f"{path} is damaged or was edited: its checksum does not match.")
    return document["version"], document[_noun(kind)]


def _noun(kind: str) -> str:
    """The last word of a format's name, under which the body stands."""
    return kind.replace(".", "_").rpartition("_")[2]


def _digest(body: object) -> str:
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()
