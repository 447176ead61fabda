"""Chooses each layer's matrix product, and packs its weight once in the layout which that reads.

Decoding is bound by memory bandwidth, and most checkpoints hold 16-bit values. Those stay in 16
bits in float32 too: float32's result at half the traffic.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import torch
from torch import Tensor
from vllm.model_executor.layers.vocab_parallel_embedding import VocabParallelEmbedding

from pickcite.engines.cpu.products import Matrix
from pickcite.engines.cpu.sizing import has_native_bfloat16

Multiply: TypeAlias = Callable[[Tensor, Tensor, Tensor | None], Tensor]
"""What vLLM calls with the input, the layer's own weight and its bias."""

_TYPICAL_BATCH = 256


def pack_weights(model: torch.nn.Module, *, keep_originals: bool) -> None:
    """Those of a model that is not quantized."""
    for layer in model.modules():
        own: Any = layer
        if not getattr(own, "cpu_linear", None):
            continue
        weight, is_head = own.weight.data, isinstance(layer, VocabParallelEmbedding)
        if not is_head and weight.dtype == torch.bfloat16 and _has_fast_bfloat16():
            multiply_with(own, _onednn(weight), keep_originals)
        elif stored := _lossless_16_bits(weight):
            multiply_with(own, Matrix(weight.shape, stored).filled(weight), keep_originals)


def multiply_with(layer: Any, product: Matrix | Multiply, keep_original: bool = False) -> None:
    weight, is_head = layer.weight.data, isinstance(layer, VocabParallelEmbedding)
    # Logits in bfloat16 come in steps of up to a quarter, too coarse for a probability.
    dtype = torch.float32 if is_head else weight.dtype
    layer.cpu_linear = _own(product, dtype) if isinstance(product, Matrix) else product
    # An output head's weight may also be the embedding table.
    if not is_head and not keep_original:
        layer.weight.data = weight.new_empty(0)


def _onednn(weight: Tensor) -> Multiply:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, _TYPICAL_BATCH)
    return lambda x, _, bias: torch.ops.mkldnn._linear_pointwise(x, packed, bias, "none", [], "")


def _own(matrix: Matrix, dtype: torch.dtype) -> Multiply:
    return lambda x, _, bias: matrix(x, dtype) if bias is None else matrix(x).add_(bias).to(dtype)


def _has_fast_bfloat16() -> bool:
    return bool(
        has_native_bfloat16()
        and torch.backends.mkldnn.is_available()
        and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


def _lossless_16_bits(weight: Tensor) -> torch.dtype | None:
    for dtype in (torch.bfloat16, torch.float16):
        if all(torch.equal(rows.to(dtype).to(rows.dtype), rows) for rows in weight.split(256)):
            return dtype
    return None
