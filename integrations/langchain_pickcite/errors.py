"""pickcite's errors in the form that LangChain's retry and fallback logic knows."""

from collections.abc import Iterator
from contextlib import contextmanager

from langchain_core import exceptions

import pickcite


class ContextOverflowError(pickcite.ContextOverflowError, exceptions.ContextOverflowError):
    """A prompt does not fit the model's context."""


def for_langchain(error: pickcite.PickciteError) -> pickcite.PickciteError:
    overflow = isinstance(error, pickcite.ContextOverflowError)
    return ContextOverflowError(*error.args) if overflow else error


@contextmanager
def langchain_errors() -> Iterator[None]:
    try:
        yield
    except pickcite.ContextOverflowError as error:
        raise for_langchain(error) from None
