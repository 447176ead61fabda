"""A prompt as the engine takes it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self


@dataclass(frozen=True)
class TokenizedPrompt:
    token_ids: list[int]
    features: tuple[object, ...] = ()
    """Multimodal features. Empty for text."""
    exact: bool = True
    """Whether these are the model's real ids. An engine takes no others."""

    def extended(self, token_ids: Iterable[int]) -> Self:
        return replace(self, token_ids=[*self.token_ids, *token_ids])
