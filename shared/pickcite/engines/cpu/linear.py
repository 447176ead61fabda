"""Matrix products from weights that are packed once, in the layout that their kernel reads.

Decoding is bound by memory bandwidth, and most checkpoints hold 16-bit values. In float32, FBGEMM
keeps those in 16 bits and widens them in registers: float32's result at half the traffic.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeAlias

import torch
from torch import Tensor
from vllm.model_executor.layers.vocab_parallel_embedding import VocabParallelEmbedding

from pickcite.engines.cpu.sizing import has_native_bfloat16

Multiply: TypeAlias = Callable[[Tensor, Tensor, Tensor | None], Tensor]
"""What vLLM calls with the input, the layer's own weight and its bias."""

# Half the spacing of float16's subnormals: all that a bfloat16 value in range can lose.
_MAX_ROUNDING = 2.0**-25
# Wider matrices pack at half the speed and multiply a quarter slower.
_MAX_ROWS = 4096
_TYPICAL_BATCH = 256


def pack_weights(model: torch.nn.Module, *, keep_originals: bool) -> None:
    layers = [layer for layer in model.modules() if getattr(layer, "cpu_linear", None)]
    with ThreadPoolExecutor(min(4, torch.get_num_threads())) as pool:
        list(pool.map(lambda layer: _pack(layer, keep_originals), layers))


def _pack(layer: Any, keep_original: bool) -> None:
    weight = layer.weight.data
    is_head = isinstance(layer, VocabParallelEmbedding)
    # Logits in bfloat16 come in steps of up to a quarter, too coarse for a probability.
    if (is_head or weight.dtype == torch.float32) and _has_fbgemm() and _fits_float16(weight):
        layer.cpu_linear = _fbgemm(weight)
    elif weight.dtype == torch.bfloat16 and has_native_bfloat16() and _has_onednn_bfloat16():
        layer.cpu_linear = _onednn(weight)
    else:
        return
    # An output head's weight may also be the embedding table.
    if not is_head and not keep_original:
        layer.weight.data = weight.new_empty(0)


def _onednn(weight: Tensor) -> Multiply:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, _TYPICAL_BATCH)
    return lambda x, _, bias: torch.ops.mkldnn._linear_pointwise(x, packed, bias, "none", [], "")


def _fbgemm(weight: Tensor) -> Multiply:
    pack = torch.ops.quantized.linear_prepack_fp16
    packed = [pack(rows.float(), None) for rows in weight.split(_MAX_ROWS)]

    def multiply(x: Tensor, _: Tensor, bias: Tensor | None) -> Tensor:
        x = x.float()
        parts: list[Tensor] = [torch.ops.quantized.linear_dynamic_fp16(x, w) for w in packed]
        product = parts[0] if len(parts) == 1 else torch.cat(parts, dim=-1)
        return product if bias is None else product.add_(bias)

    return multiply


def _has_onednn_bfloat16() -> bool:
    return bool(
        torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


def _has_fbgemm() -> bool:
    return "fbgemm" in torch.backends.quantized.supported_engines


def _fits_float16(weight: Tensor) -> bool:
    return all(
        (rows.half().float() - rows).abs_().max() <= _MAX_ROUNDING for rows in weight.split(64)
    )
