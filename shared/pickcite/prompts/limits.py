"""Bounds on what is rendered, checked before any slow work."""

from collections.abc import Mapping

from pickcite.errors import InputError

MAX_CHARACTERS = 8_000_000
MAX_DEPTH = 64


def check_input(value: object, what: str) -> None:
    """Refuse text or JSON-like data that is too large, too deep or not valid Unicode."""
    size = 0
    level = [value]
    for _ in range(MAX_DEPTH):
        below: list[object] = []
        for item in level:
            size += len(item) if isinstance(item, str | Mapping | list | tuple) else 1
            if size > MAX_CHARACTERS:
                raise InputError(f"{what} is over the limit of {MAX_CHARACTERS:,} characters.")
            if isinstance(item, str):
                _check_unicode(item, what)
            elif isinstance(item, Mapping):
                below += [*item.keys(), *item.values()]
            elif isinstance(item, list | tuple):
                below += item
        if not below:
            return
        level = below
    raise InputError(f"{what} is nested deeper than the limit of {MAX_DEPTH} levels.")


def _check_unicode(text: str, what: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(
            f"{what} is not valid Unicode: it holds the lone surrogate {text[error.start]!r}."
        ) from None
