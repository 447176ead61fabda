"""A broken stream is sent again with the same seed, and what its caller has seen is skipped."""

from dataclasses import dataclass, replace

from pickcite.engines.requests import Delta
from pickcite.errors import EngineError


@dataclass
class Replay:
    _seen: str = ""
    _seen_tokens: int = 0
    _characters: int = 0
    """How far the current attempt has come."""
    _tokens: int = 0

    def restart(self) -> None:
        self._characters = self._tokens = 0

    def unseen(self, delta: Delta) -> Delta | None:
        """The part of this attempt's next piece that is new."""
        start, token_start = self._characters, self._tokens
        self._characters += len(delta.text)
        self._tokens += len(delta.token_ids)
        known = self._seen[start : self._characters]
        ends_early = delta.finish_reason and self._characters < len(self._seen)
        if ends_early or not delta.text.startswith(known):
            raise EngineError(
                f"The stream broke after {len(self._seen)} characters, and the server wrote "
                "other text when it was asked again. What was streamed is incomplete."
            )
        text, ids = delta.text[len(known) :], delta.token_ids[self._seen_tokens - token_start :]
        self._seen += text
        self._seen_tokens += len(ids)
        new = replace(delta, text=text, token_ids=ids)
        return new if text or ids or delta.finish_reason else None
