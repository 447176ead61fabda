"""A thought that opens a reply, from a model whose prompt we do not write."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from pickcite.engines.requests import Delta
from pickcite.engines.stops import Stops

OPENING, CLOSING = "<think>", "</think>"


class Tagger:
    """Joins a reply whose thought comes in a field of its own into one text, as others send it."""

    def __init__(self) -> None:
        self._thinks = False

    def joined(self, thought: str | None, text: str | None) -> str:
        found = ""
        if thought:
            found, self._thinks = OPENING * (not self._thinks) + thought, True
        if text:
            found, self._thinks = found + CLOSING * self._thinks + text, False
        return found


async def parted(deltas: AsyncGenerator[Delta, None]) -> AsyncGenerator[Delta, None]:
    """The same stream, with such a thought taken out of its text."""
    start, end, has_begun = "", Stops([CLOSING]), False
    async with aclosing(deltas):
        async for delta in deltas:
            text, thought, is_last = delta.text, "", bool(delta.finish_reason)
            if not has_begun:
                text, start = (start + text).lstrip(), ""
                if text.startswith(OPENING) and not end.found:
                    inside = text.removeprefix(OPENING)
                    text = (end.held + inside).partition(CLOSING)[2].lstrip()
                    thought = end.feed(inside) + end.held * is_last
                    start = OPENING * (not end.found)
                elif OPENING.startswith(text) and not is_last:
                    text, start = "", text
                has_begun = bool(text)
            yield replace(delta, text=text, thought=thought)
