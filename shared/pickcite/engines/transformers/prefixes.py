"""Forward passes that go on from the longest prefix among the last few prompts."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import torch
from transformers import DynamicCache
from transformers.cache_utils import get_layer_types_and_kwargs

from pickcite.errors import UnsupportedError
from pickcite.prompts.tokenized import shared_length

_KEPT = 4
# Short enough that other callers and cancellations do not wait for a whole prompt.
_CHUNK = 256
# Layers whose whole state is keys and values, which can be cut at any token, or nothing.
_CUTTABLE = {"full_attention", "sliding_attention", "chunked_attention", "dummy"}


def check_layers(config: Any) -> None:
    kinds, _ = get_layer_types_and_kwargs(config.get_text_config(decoder=True))
    if others := set(kinds) - _CUTTABLE:
        raise UnsupportedError(f"The transformers engine cannot run {min(others)} layers.")


@dataclass(eq=False)
class Cached:
    token_ids: list[int]
    """Those that the cache holds."""
    cache: DynamicCache


class Prefixes:
    """Not thread-safe: one thread makes every call."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._recent: deque[Cached] = deque(maxlen=_KEPT)

    def start(self, token_ids: list[int]) -> Cached:
        """A sequence that holds what is known of these ids, short of the last."""
        shared = {old: shared_length(old.token_ids, token_ids[:-1]) for old in self._recent}
        best = max(shared, key=shared.__getitem__, default=None)
        # Without a config every layer keeps all its keys, so a sliding window can be cut too.
        new = Cached([], DynamicCache())
        if best and (count := shared[best]):
            kept = [(_cut(keys, count), _cut(values, count)) for keys, values, *_ in best.cache]
            new = Cached(token_ids[:count], DynamicCache(kept))
            # A prompt that is mostly another's takes its place, so a batch evicts no others.
            if 2 * count > len(best.token_ids):
                self._recent.remove(best)
        self._recent.append(new)
        return new

    @torch.inference_mode()
    def advance(self, sequence: Cached, token_ids: list[int]) -> torch.Tensor:
        """Feed the next chunk of these ids, and return the logits after it."""
        chunk = token_ids[len(sequence.token_ids) :][:_CHUNK]
        inputs = torch.tensor([chunk], device=self._model.device)
        output = self._model(inputs, cache=sequence.cache, logits_to_keep=1)
        sequence.token_ids += chunk
        logits: torch.Tensor = output.logits[0, -1].float().cpu()
        return logits


def _cut(states: torch.Tensor | None, count: int) -> torch.Tensor | None:
    return None if states is None else states[..., :count, :]
