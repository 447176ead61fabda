"""Paged causal attention, with sliding windows and soft-capping."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from vllm.forward_context import get_forward_context
from vllm.v1.attention.backend import (
    AttentionImpl,
    AttentionMetadataBuilder,
    CommonAttentionMetadata,
    MultipleOf,
)
from vllm.v1.attention.backends.cpu_attn import CPUAttentionBackend
from vllm.v1.kv_cache_layout import KVCacheLayout

from pickcite.engines.cpu.attention_loops import attend_in_tiles, attend_one_each
from pickcite.engines.cpu.platform import refuse
from pickcite.engines.cpu.primitives import ROWS, WRITABLE, Array, array, compiled, rows_at
from pickcite.engines.cpu.tapes import on_playback
from pickcite.engines.cpu.threads import share_out

# With fewer products than this, waking the other threads takes longer than the work.
_WORTH_SHARING = 3_000_000


@dataclass(frozen=True)
class RequestSlots:
    """One request's part of a step: the last `queries` tokens of its context."""

    queries: int
    slots: NDArray[np.int64]
    """The cache slot of each token of the context, in order."""


@dataclass(frozen=True)
class AttentionPlan:
    slots: NDArray[np.int64]
    """Those of the leading requests with one query each, end to end."""
    bounds: NDArray[np.int64]
    keys: NDArray[np.int64]
    """For the other requests, rows of a slot and the half-open range of the queries that see it."""


def plan(spans: Sequence[RequestSlots], window: int | None, decode_apart: bool) -> AttentionPlan:
    if window is not None:
        # vLLM frees the blocks that have left the window, so their slots must not be read.
        spans = [
            RequestSlots(span.queries, span.slots[-(window + span.queries - 1) :]) for span in spans
        ]
    single = [span.slots for span in takewhile(lambda s: decode_apart and s.queries == 1, spans)]
    return AttentionPlan(
        np.concatenate([np.empty(0, np.int64), *single]),
        np.cumsum([0, *map(len, single)]),
        _keys(spans[len(single) :], window),
    )


def _keys(spans: Sequence[RequestSlots], window: int | None) -> NDArray[np.int64]:
    """A prefix that neighbouring requests share is listed once, and so is read once."""
    done, open_, start = [], np.empty((0, 3), np.int64), 0
    for span in spans:
        end = start + span.queries
        own = np.arange(end - len(span.slots), end)
        last = np.minimum(own + (window or len(span.slots)), end)
        keys = np.column_stack([span.slots, np.maximum(own, start), last])
        earlier, later = open_[: len(keys)], keys[: len(open_)]
        joined = (earlier[:, 0] == later[:, 0]) & (earlier[:, 2] == later[:, 1])
        later[joined, 1] = earlier[joined, 1]
        done += [earlier[~joined], open_[len(keys) :]]
        open_, start = keys, end
    return np.concatenate([*done, open_])


@dataclass
class AttentionStep:
    """The requests of one forward pass. Layers of the same kind share one plan."""

    spans: list[RequestSlots]
    _plans: dict[tuple[int | None, bool], AttentionPlan] = field(default_factory=dict)

    def plan(self, window: int | None, decode_apart: bool) -> AttentionPlan:
        if (window, decode_apart) not in self._plans:
            self._plans[window, decode_apart] = plan(self.spans, window, decode_apart)
        return self._plans[window, decode_apart]


class StepBuilder(AttentionMetadataBuilder[Any]):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)

    def build(
        self,
        common_prefix_len: int,
        common_attn_metadata: CommonAttentionMetadata,
        fast_build: bool = False,
    ) -> AttentionStep:
        batch, size = common_attn_metadata, self.kv_cache_spec.block_size
        refuse({"bidirectional attention": batch.causal is not True})
        counts = batch.query_start_loc[: batch.num_reqs + 1].diff().tolist()
        tables = batch.block_table_tensor.numpy()
        spans = []
        for queries, length, table in zip(counts, batch.seq_lens.tolist(), tables, strict=False):
            if queries:
                blocks = table[: -(-length // size), None].astype(np.int64)
                spans.append(
                    RequestSlots(queries, (blocks * size + np.arange(size)).ravel()[:length])
                )
        return AttentionStep(spans)


class TorchAttention(AttentionImpl[Any]):
    def __init__(
        self,
        num_heads: int,
        head_size: int,
        scale: float,
        num_kv_heads: int,
        alibi_slopes: list[float] | None = None,
        sliding_window: int | None = None,
        kv_cache_dtype: str = "auto",
        logits_soft_cap: float | None = None,
        attn_type: str = "decoder",
        kv_sharing_target_layer_name: str | None = None,
        **others: Any,
    ) -> None:
        refuse(
            {
                "ALiBi attention": alibi_slopes is not None,
                f"attention heads of size {head_size}": head_size % ROWS,
                "KV caches shared between layers": kv_sharing_target_layer_name,
                **{f"attention with {name}": value is not None for name, value in others.items()},
            }
        )
        self.num_heads, self.num_kv_heads, self.head_size = num_heads, num_kv_heads, head_size
        self.scale = float(scale)
        self.kv_cache_dtype = kv_cache_dtype
        self._window = sliding_window
        self._soft_cap = float(logits_soft_cap or 0)
        self._cache: tuple[torch.Tensor, Array] | None = None

    def do_kv_cache_update(
        self,
        layer: Any,
        key: torch.Tensor,
        value: torch.Tensor,
        kv_cache: torch.Tensor,
        slot_mapping: torch.Tensor,
    ) -> None:
        key, value = (x.to(kv_cache.dtype).contiguous() for x in (key, value))
        store = partial(_store, key.data_ptr(), value.data_ptr(), self._by_slot(kv_cache))
        store(slot_mapping.numpy())
        on_playback(lambda: store(_of_step("slot_mapping", layer).numpy()))

    def forward(
        self,
        layer: Any,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        kv_cache: torch.Tensor,
        attn_metadata: AttentionStep | None,
        output: torch.Tensor,
        output_scale: torch.Tensor | None = None,
        output_block_scale: torch.Tensor | None = None,
    ) -> torch.Tensor:
        if attn_metadata is None:  # vLLM's dummy run.
            return output.zero_()
        result = output if output.dtype in WRITABLE else output.float()
        arrays = array(query.contiguous()), self._by_slot(kv_cache), array(result)
        self._attend(attn_metadata, *arrays)
        on_playback(lambda: self._attend(_of_step("attn_metadata", layer), *arrays))
        return output if result is output else output.copy_(result)

    def _attend(self, requests: AttentionStep, queries: Array, cache: Array, out: Array) -> None:
        step = requests.plan(self._window, decode_apart=not self._soft_cap)
        if count := len(step.bounds) - 1:
            arguments = queries, cache, step.slots, step.bounds, self.scale, out
            if len(step.slots) * self.num_heads * self.head_size < _WORTH_SHARING:
                attend_one_each(*arguments, 0, 1)
            else:
                share_out(attend_one_each, *arguments)
        if len(step.keys):
            rest = slice(count, count + step.keys[-1, 2])
            scaling = self.scale, self._soft_cap
            share_out(attend_in_tiles, queries[rest], cache, step.keys, *scaling, out[rest])

    def _by_slot(self, kv_cache: torch.Tensor) -> Array:
        """[blocks, heads, block size, key + value] as [slots, heads, key + value]."""
        if self._cache is None or self._cache[0] is not kv_cache:
            _, heads, _, size = kv_cache.shape
            self._cache = kv_cache, array(kv_cache.transpose(1, 2).view(-1, heads, size))
        return self._cache[1]


def _of_step(part: str, layer: Any) -> Any:
    return getattr(get_forward_context(), part)[layer.layer_name]


@compiled
def _store(key_at: int, value_at: int, cache: Array, slots: Array) -> None:
    heads, size = cache.shape[1], cache.shape[2] // 2
    keys = rows_at(key_at, len(slots) * heads, size, cache)
    values = rows_at(value_at, len(slots) * heads, size, cache)
    for token, slot in enumerate(slots):
        for head in range(heads if slot >= 0 else 0):
            entry, row = cache[slot, head], token * heads + head
            for i in range(size):
                entry[i], entry[size + i] = keys[row, i], values[row, i]


class TorchAttentionBackend(CPUAttentionBackend):
    @staticmethod
    def get_supported_kernel_block_sizes(kv_cache_spec: Any = None) -> list[int | MultipleOf]:
        return [MultipleOf(1)]

    @classmethod
    def supported_kv_cache_layouts(cls) -> tuple[KVCacheLayout, ...]:
        return (KVCacheLayout.LBNHC,)

    @staticmethod
    def get_impl_cls() -> Any:
        return TorchAttention

    @staticmethod
    def get_builder_cls() -> Any:
        return StepBuilder
