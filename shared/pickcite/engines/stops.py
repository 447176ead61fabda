"""Stop strings in streamed text."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, replace

from pickcite.engines.requests import Delta, Usage


@dataclass
class Stops:
    strings: list[str]
    found: bool = False
    held: str = ""
    """Text that may yet turn out to begin a stop string."""

    def feed(self, text: str) -> str:
        """The text that is certain to come before any stop string."""
        text = self.held + text
        starts = [text.index(string) for string in self.strings if string in text]
        self.found = bool(starts)
        end = min(starts, default=max(0, len(text) + 1 - max(map(len, self.strings), default=1)))
        self.held = "" if self.found else text[end:]
        return text[:end]


async def until_a_stop(
    deltas: AsyncGenerator[Delta, None], strings: list[str] | None, input_tokens: int
) -> AsyncGenerator[Delta, None]:
    """For servers, each of which has its own limit on stop strings and way of reporting one."""
    stops, count = Stops(strings or []), 0
    async with aclosing(deltas):
        async for delta in deltas:
            text, count = stops.feed(delta.text), count + len(delta.token_ids)
            if stops.found:
                usage = Usage(input_tokens, count, None, None)
                yield replace(delta, text=text, finish_reason="stop_string", usage=usage)
                return
            yield replace(delta, text=text + stops.held * bool(delta.finish_reason))
