"""Notices that an answer has begun to repeat itself."""

import regex

from pickcite.citations.markers import SHAPE
from pickcite.citations.pieces import Piece

# A stretch of one of these lengths that holds the same text four times over is a loop.
_STRETCHES, _TIMES = (384, 1536), 4
_STEP = 32


class TextLoop:
    """A loop inside a line or a code block, such as an endless run of blanks."""

    def __init__(self) -> None:
        self._tail, self._count = "", 0
        self.found = False

    def feed(self, text: str) -> str:
        """The text, up to where a loop is found."""
        position = 0
        while position < len(text) and not self.found:
            step = text[position : position + _STEP - self._count % _STEP]
            self._tail = (self._tail + step)[-max(_STRETCHES) :]
            self._count, position = self._count + len(step), position + len(step)
            self.found = self._count % _STEP == 0 and any(map(self._loops, _STRETCHES))
        return text[:position]

    def _loops(self, length: int) -> bool:
        tail = self._tail[-length:]
        period = tail.find(tail[: length - length // _TIMES], 1)
        return len(tail) == length and period > 0 and tail[period:] == tail[:-period]


class PieceLoop:
    """Holds back pieces that were said before, until it is clear whether they are a loop."""

    def __init__(self) -> None:
        self._said: list[str] = []
        self._last_seen: dict[str, int] = {}
        self._from = 0
        self.held: list[Piece] = []
        self.found = False

    def feed(self, piece: Piece) -> list[Piece]:
        """The pieces that can be shown."""
        if self.found:
            return []
        key, period = _key(piece), len(self._said) - self._from
        shown = []
        if self.held and key != self._said[self._from + len(self.held) % period]:
            shown, self.held = self._shown(self.held), []
        if not self.held and key not in self._last_seen:
            return shown + self._shown([piece])
        self._from = self._from if self.held else self._last_seen[key]
        self.held.append(piece)
        self.found = self._repeats >= _TIMES - 1
        return shown

    def close(self, is_cut: bool) -> list[Piece]:
        """What was held back. A reply that is cut while it repeats itself was in a loop."""
        self.found |= is_cut and self._repeats > 0
        return [] if self.found else self.held

    def was_said(self, beginning: Piece) -> bool:
        """Whether an earlier piece began so."""
        key = _key(beginning)
        return any(said.startswith(key) for said in self._last_seen)

    @property
    def _repeats(self) -> int:
        """How often all that was said since the first held piece has come again."""
        return len(self.held) // max(1, len(self._said) - self._from)

    def _shown(self, pieces: list[Piece]) -> list[Piece]:
        for piece in pieces:
            self._last_seen[_key(piece)] = len(self._said)
            self._said.append(_key(piece))
        return pieces


def _key(piece: Piece) -> str:
    return regex.sub(rf"{SHAPE}|\s+", "", piece.text)
