"""Normalization and rotary positions in one pass each, in place of a dozen PyTorch calls."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from vllm.model_executor.layers.layernorm import RMSNorm
from vllm.model_executor.layers.rotary_embedding.base import RotaryEmbedding

from pickcite.engines.cpu.primitives import WRITABLE, Array, array, compiled, narrowed, widened

# These loops run on one thread, so PyTorch is faster for many tokens on many threads.
_MAX_TOKENS_TIMES_THREADS = 1024


def fuse_layers(model: torch.nn.Module) -> None:
    """Only layers whose arithmetic is the stock one: a subclass that changes it keeps its own."""
    for layer in model.modules():
        native = getattr(type(layer), "forward_native", None)
        own: Any = layer
        if native is RMSNorm.forward_native and own.variance_size_override is None:
            own._forward_method = partial(_rms_norm, own)
        elif native is RotaryEmbedding.forward_native and own.is_neox_style:
            own._forward_method = partial(_rotate, own)


def _suits(x: Tensor, constants: Tensor) -> bool:
    few = len(x) * torch.get_num_threads() <= _MAX_TOKENS_TIMES_THREADS
    return few and x.dtype in WRITABLE and constants.dtype in WRITABLE


def _rms_norm(layer: Any, x: Tensor, residual: Tensor | None = None) -> Any:
    weight = layer.weight.data
    if not _suits(x, weight):
        return layer.forward_native(x, residual)
    total = (x if residual is None else x + residual).contiguous()
    out, rows = torch.empty_like(total), (-1, len(weight))
    _normalize(
        array(total).reshape(rows), array(weight), layer.variance_epsilon, array(out).reshape(rows)
    )
    return out if residual is None else (out, total)


def _rotate(layer: Any, positions: Tensor, query: Tensor, key: Tensor | None = None) -> Any:
    table = layer.cos_sin_cache
    if key is None or positions.dim() > 1 or not _suits(query, table):
        return layer.forward_native(positions, query, key)
    rotated = query.contiguous(), key.contiguous()
    at, cos_sin = positions[: len(query)].numpy(), array(table)
    if at.max() >= len(cos_sin):  # The compiled loop checks no bounds.
        return layer.forward_native(positions, query, key)
    for x in rotated:
        _turn(array(x).reshape(len(at), -1), at, cos_sin, layer.head_size)
    return rotated


@compiled
def _normalize(x: Array, weight: Array, epsilon: float, out: Array) -> None:
    """`x` and `out` are [tokens, size]."""
    for token in range(len(x)):
        row, result, total = x[token], out[token], np.float32(0)
        for i in range(len(row)):
            total += widened(row[i]) * widened(row[i])
        scale = np.float32(1 / np.sqrt(total / len(row) + epsilon))
        for i in range(len(row)):
            result[i] = narrowed(widened(row[i]) * scale * widened(weight[i]), out)


@compiled
def _turn(x: Array, positions: Array, cos_sin: Array, head_size: int) -> None:
    """Rotary positions on the two halves of each head of [tokens, heads * size], in place."""
    half = cos_sin.shape[1] // 2
    for token in range(len(x)):
        cos, sin = cos_sin[positions[token], :half], cos_sin[positions[token], half:]
        for start in range(0, x.shape[1], head_size):
            first, second = x[token, start : start + half], x[token, start + half :]
            for i in range(half):
                a, b = widened(first[i]), widened(second[i])
                c, s = widened(cos[i]), widened(sin[i])
                first[i], second[i] = narrowed(a * c - b * s, x), narrowed(b * c + a * s, x)
