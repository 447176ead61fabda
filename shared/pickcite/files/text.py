"""Text files, read whole or a line at a time."""

from collections.abc import Generator
from pathlib import Path

from pickcite.errors import InputError

ENCODING = "utf-8"
BYTE_ORDER_MARK = "\ufeff"
MAX_LINE = 64_000_000


def lines(
    path: Path, encoding: str = ENCODING, longest: int = MAX_LINE
) -> Generator[str, None, None]:
    """The lines, each ending in a plain newline. One over `longest` comes in pieces."""
    line = 1
    with path.open(encoding=encoding) as file:
        try:
            piece = file.readline(longest).removeprefix(BYTE_ORDER_MARK)
            while piece:
                if len(piece) >= MAX_LINE:
                    raise InputError(f"{path}, line {line}: over {MAX_LINE:,} characters long.")
                yield piece
                line += piece.endswith("\n")
                piece = file.readline(longest)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object.count(b"\n", 0, error.start)
            raise InputError(
                f"{path}, line {line}: not {encoding} text. Name its encoding with --encoding, "
                "such as cp1252 (Excel's CSV on Windows) or utf-16 (its Unicode Text)."
            ) from None


def read_text(path: Path, encoding: str = ENCODING) -> str:
    found, size = [], 0
    for line in lines(path, encoding):
        found.append(line)
        if (size := size + len(line)) > MAX_LINE:
            raise InputError(f"{path} is over the limit of {MAX_LINE:,} characters.")
    return "".join(found)
