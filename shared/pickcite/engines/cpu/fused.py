"""Normalization, gating and rotary positions in one pass each, in place of many PyTorch calls."""

import math
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from vllm.model_executor.layers.activation import SiluAndMul
from vllm.model_executor.layers.layernorm import RMSNorm
from vllm.model_executor.layers.rotary_embedding.base import RotaryEmbedding

from pickcite.engines.cpu.primitives import (
    LIKE,
    WRITABLE,
    Array,
    array,
    compiled,
    exp,
    narrowed,
    rows_at,
    widened,
)
from pickcite.engines.cpu.tapes import run

# These loops run on one thread, so PyTorch is faster for many tokens on many threads.
_MAX_TOKENS_TIMES_THREADS = 1024


def fuse_layers(model: torch.nn.Module) -> None:
    """Only layers whose arithmetic is the stock one: a subclass that changes it keeps its own."""
    for layer in model.modules():
        native = getattr(type(layer), "forward_native", None)
        own: Any = layer
        if native is RMSNorm.forward_native and own.variance_size_override is None:
            own._forward_method = partial(_rms_norm, own, array(own.weight.data))
        elif native is RotaryEmbedding.forward_native and own.is_neox_style:
            own._forward_method = partial(_rotate, own, array(own.cos_sin_cache))
        elif native is SiluAndMul.forward_native:
            own._forward_method = _silu_and_multiply


def _suits(x: Tensor, rows: int) -> bool:
    return rows * torch.get_num_threads() <= _MAX_TOKENS_TIMES_THREADS and x.dtype in WRITABLE


def _rms_norm(layer: Any, weight: Array, x: Tensor, residual: Tensor | None = None) -> Any:
    shape = x.shape
    if not _suits(x, shape[0]) or shape[-1] != len(weight):
        return layer.forward_native(x, residual)
    total = (x if residual is None else x + residual).contiguous()
    out, like = torch.empty_like(total), LIKE[total.dtype]
    rows = total.numel() // len(weight)
    run(_normalize, total.data_ptr(), out.data_ptr(), rows, like, weight, layer.variance_epsilon)
    return out if residual is None else (out, total)


def _silu_and_multiply(x: Tensor) -> Tensor:
    *leading, width = x.shape
    if not _suits(x, rows := math.prod(leading)):
        return SiluAndMul.forward_native(x)
    x, out = x.contiguous(), x.new_empty(*leading, width // 2)
    run(_gate, x.data_ptr(), out.data_ptr(), rows, width // 2, LIKE[x.dtype])
    return out


def _rotate(
    layer: Any, cos_sin: Array, positions: Tensor, query: Tensor, key: Tensor | None = None
) -> Any:
    at = positions.numpy()
    if key is None or at.ndim > 1 or not _suits(query, len(at)) or query.shape[0] != len(at):
        return layer.forward_native(positions, query, key)
    rotated = query.contiguous(), key.contiguous()
    for x in rotated:
        run(_turn, x.data_ptr(), x.numel() // len(at), LIKE[x.dtype], at, cos_sin, layer.head_size)
    return rotated


@compiled
def _normalize(
    x_at: int, out_at: int, rows: int, like: Array, weight: Array, epsilon: float
) -> None:
    x, out = rows_at(x_at, rows, len(weight), like), rows_at(out_at, rows, len(weight), like)
    for token in range(rows):
        row, result, total = x[token], out[token], np.float32(0)
        for i in range(len(row)):
            total += widened(row[i]) * widened(row[i])
        scale = np.float32(1 / np.sqrt(total / len(row) + epsilon))
        for i in range(len(row)):
            result[i] = narrowed(widened(row[i]) * scale * widened(weight[i]), out)


@compiled
def _gate(x_at: int, out_at: int, rows: int, width: int, like: Array) -> None:
    x, out = rows_at(x_at, rows, 2 * width, like), rows_at(out_at, rows, width, like)
    for token in range(rows):
        gates, values, result = x[token, :width], x[token, width:], out[token]
        for i in range(width):
            gate = widened(gates[i])
            small = exp(-abs(gate))
            opened = (np.float32(1) if gate >= 0 else small) / (np.float32(1) + small)
            result[i] = narrowed(gate * opened * widened(values[i]), out)


@compiled
def _turn(
    x_at: int, width: int, like: Array, positions: Array, cos_sin: Array, head_size: int
) -> None:
    """Rotary positions on the two halves of each head of [tokens, heads * size], in place."""
    x, half = rows_at(x_at, len(positions), width, like), cos_sin.shape[1] // 2
    for token in range(len(x)):
        if positions[token] >= len(cos_sin):
            raise IndexError("A position lies past the model's rotary table.")
        cos, sin = cos_sin[positions[token], :half], cos_sin[positions[token], half:]
        for start in range(0, width, head_size):
            first, second = x[token, start : start + half], x[token, start + half :]
            for i in range(half):
                a, b = widened(first[i]), widened(second[i])
                c, s = widened(cos[i]), widened(sin[i])
                first[i], second[i] = narrowed(a * c - b * s, x), narrowed(b * c + a * s, x)
