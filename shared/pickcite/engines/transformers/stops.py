"""Stop strings in streamed text."""

from dataclasses import dataclass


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
