"""A prompt as the engine takes it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self


@dataclass(frozen=True)
class Feature:
    """An image, and the stretch of the prompt's ids that stands for it."""

    modality: str
    offset: int
    length: int
    hash: str
    is_embed: tuple[bool, ...] | None = field(default=None, repr=False)
    """Which of its ids the image's embeddings replace. None means all."""
    data: Any = field(default=None, compare=False, repr=False)
    """Its tensors: vLLM's own object, or the base64 that a render service sent."""


@dataclass(frozen=True)
class TokenizedPrompt:
    token_ids: list[int]
    features: list[Feature] = field(default_factory=list)
    """Sorted by offset. Empty for text."""
    exact: bool = True
    """Whether these are the model's real ids. An engine takes no others."""

    def extended(self, token_ids: Iterable[int]) -> Self:
        return replace(self, token_ids=[*self.token_ids, *token_ids])


def by_offset(features: Iterable[Feature]) -> list[Feature]:
    return sorted(features, key=lambda feature: feature.offset)


def shared_length(a: Sequence[int], b: Sequence[int]) -> int:
    """How many ids two prompts start with in common."""
    differing = (i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y)
    return next(differing, min(len(a), len(b)))
