"""Float32 matrix products from weights stored in 16 bits.

Decoding is bound by memory bandwidth, and most checkpoints hold 16-bit values anyway. FBGEMM
widens them in registers and sums in float32, so the result is float32's at half the traffic.
"""

from concurrent.futures import ThreadPoolExecutor

import torch
from vllm.model_executor.layers.linear import LinearBase
from vllm.model_executor.layers.vocab_parallel_embedding import VocabParallelEmbedding

# Half the spacing of float16's subnormals: all that a bfloat16 value in range can lose.
_MAX_ROUNDING = 2.0**-25
# Wider matrices pack at half the speed and multiply a quarter slower.
_MAX_ROWS = 4096


def pack_weights(model: torch.nn.Module, *, keep_originals: bool) -> None:
    if "fbgemm" not in torch.backends.quantized.supported_engines:
        return
    layers = [layer for layer in model.modules() if getattr(layer, "cpu_linear", None)]
    with ThreadPoolExecutor(min(4, torch.get_num_threads())) as pool:
        list(pool.map(lambda layer: _pack(layer, keep_originals), layers))


def _pack(layer: LinearBase | VocabParallelEmbedding, keep_original: bool) -> None:
    weight = layer.weight.data
    if weight.dtype != torch.float32 or not _fits_float16(weight):
        return
    packed = [torch.ops.quantized.linear_prepack_fp16(w, None) for w in weight.split(_MAX_ROWS)]

    def multiply(x: torch.Tensor, _: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
        parts: list[torch.Tensor] = [torch.ops.quantized.linear_dynamic_fp16(x, w) for w in packed]
        product = parts[0] if len(parts) == 1 else torch.cat(parts, dim=-1)
        return product if bias is None else product.add_(bias)

    layer.cpu_linear = multiply
    # An output head's weight may also be the embedding table.
    if isinstance(layer, LinearBase) and not keep_original:
        layer.weight.data = weight.new_empty(0)


def _fits_float16(weight: torch.Tensor) -> bool:
    return all(
        (rows.half().float() - rows).abs_().max() <= _MAX_ROUNDING for rows in weight.split(64)
    )
