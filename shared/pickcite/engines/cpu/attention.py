"""Paged causal attention in PyTorch, with sliding windows and soft-capping."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch.nn.functional import scaled_dot_product_attention
from vllm.v1.attention.backend import (
    AttentionImpl,
    AttentionMetadataBuilder,
    CommonAttentionMetadata,
    MultipleOf,
)
from vllm.v1.attention.backends.cpu_attn import CPUAttentionBackend
from vllm.v1.kv_cache_layout import KVCacheLayout

from pickcite.engines.cpu.attention_plan import Group, Span, plan
from pickcite.engines.cpu.platform import refuse


@dataclass
class Step:
    """The requests of one forward pass. Layers with the same window share one plan."""

    spans: list[Span]
    _plans: dict[int | None, list[Group]] = field(default_factory=dict)

    def groups(self, window: int | None, dtype: torch.dtype) -> list[Group]:
        if window not in self._plans:
            self._plans[window] = plan(self.spans, window, dtype)
        return self._plans[window]


class StepBuilder(AttentionMetadataBuilder[Any]):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)

    def build(
        self,
        common_prefix_len: int,
        common_attn_metadata: CommonAttentionMetadata,
        fast_build: bool = False,
    ) -> Step:
        batch, size = common_attn_metadata, self.kv_cache_spec.block_size
        refuse({"bidirectional attention": batch.causal is not True})
        counts = batch.query_start_loc[: batch.num_reqs + 1].diff().tolist()
        tables = batch.block_table_tensor.numpy()
        spans = []
        for queries, length, table in zip(counts, batch.seq_lens.tolist(), tables, strict=False):
            if queries:
                blocks = table[: -(-length // size), None].astype(np.int64)
                spans.append(Span(queries, (blocks * size + np.arange(size)).ravel()[:length]))
        return Step(spans)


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
                "KV caches shared between layers": kv_sharing_target_layer_name,
                **{f"attention with {name}": value is not None for name, value in others.items()},
            }
        )
        self.num_heads, self.num_kv_heads, self.head_size = num_heads, num_kv_heads, head_size
        self.scale = float(scale)
        self.kv_cache_dtype = kv_cache_dtype
        self._window = sliding_window
        self._soft_cap = logits_soft_cap

    def do_kv_cache_update(
        self,
        layer: object,
        key: torch.Tensor,
        value: torch.Tensor,
        kv_cache: torch.Tensor,
        slot_mapping: torch.Tensor,
    ) -> None:
        entries = torch.cat([key, value], dim=-1)[: len(slot_mapping)]
        _by_slot(kv_cache).index_copy_(0, slot_mapping, entries)

    def forward(
        self,
        layer: object,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        kv_cache: torch.Tensor,
        attn_metadata: Step | None,
        output: torch.Tensor,
        output_scale: torch.Tensor | None = None,
        output_block_scale: torch.Tensor | None = None,
    ) -> torch.Tensor:
        if attn_metadata is None:  # vLLM's dummy run.
            return output.zero_()
        cache = _by_slot(kv_cache)
        for group in attn_metadata.groups(self._window, query.dtype):
            entries = cache.index_select(0, group.slots).transpose(0, 1)
            keys, values = entries[..., : self.head_size], entries[..., self.head_size :]
            attended = self._attend(query[group.rows].transpose(0, 1), keys, values, group.mask)
            output[group.rows] = attended.transpose(0, 1)
        return output

    def _attend(
        self, queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, mask: torch.Tensor
    ) -> torch.Tensor:
        """Each tensor is [heads, tokens, size]."""
        heads, count, _ = queries.shape
        if self._soft_cap:
            scores = queries.unflatten(0, (len(keys), -1)) @ keys[:, None].mT * self.scale
            scores = torch.tanh(scores.float() / self._soft_cap) * self._soft_cap + mask
            return (scores.softmax(-1).to(values.dtype) @ values[:, None]).flatten(0, 1)
        if count == 1:
            # The heads that share a key head become its rows, so that it is read once.
            queries = queries.reshape(len(keys), -1, self.head_size)
        attended = scaled_dot_product_attention(
            queries[None], keys[None], values[None], mask, scale=self.scale, enable_gqa=True
        )
        return attended[0].reshape(heads, count, -1)


def _by_slot(kv_cache: torch.Tensor) -> torch.Tensor:
    """View [blocks, heads, block size, key + value] as [slots, heads, key + value]."""
    _, heads, _, size = kv_cache.shape
    return kv_cache.transpose(1, 2).view(-1, heads, size)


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
