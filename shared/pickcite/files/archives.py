"""Word and Excel files are zip archives, so their size on disk says little."""

from pathlib import Path
from zipfile import BadZipFile, ZipFile

from pickcite.errors import InputError


def check_archive(path: Path, kind: str, limit: int) -> None:
    try:
        with ZipFile(path) as archive:
            size = sum(part.file_size for part in archive.infolist() if ".xml" in part.filename)
    except BadZipFile:
        raise InputError(
            f"{path} is not {kind}, or is damaged or protected by a password."
        ) from None
    if size > limit:
        raise InputError(f"{path} unpacks to over the limit of {limit >> 20:,} MiB. Split it.")
