"""The dtype and the size of the KV cache, chosen from the hardware."""

from pathlib import Path
from typing import TYPE_CHECKING

import psutil
import torch

from pickcite.engines.cpu import INT4, INT8
from pickcite.errors import UnsupportedError

if TYPE_CHECKING:
    from vllm.config import VllmConfig

_GIB = 2**30
_CACHE_TOKENS = 32_768
_MAX_CACHE_BYTES = 4 * _GIB
# Who asks for fewer bits is often short of memory.
_MAX_CACHE_BYTES_QUANTIZED = 3 * _GIB // 4
_WORKING_BYTES = 1 * _GIB


class WeightsTooLargeError(UnsupportedError):
    """The weights do not fit in memory in this dtype."""


def has_native_bfloat16() -> bool:
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))


def size_cache(config: "VllmConfig") -> None:
    """Bound the KV cache, where vLLM would take most of the memory, and fit the context to it."""
    model, cache = config.model_config, config.cache_config
    if model.original_max_model_len is None:
        model.original_max_model_len = -1  # vLLM's word for "as long as the cache allows".
    if cache.kv_cache_memory_bytes is not None:
        return
    per_token, weights = _footprint(config)
    available = _available_bytes()
    spare = available - weights - _WORKING_BYTES
    if spare < 2048 * per_token:
        raise WeightsTooLargeError(
            f"{model.model} needs about {(weights + _WORKING_BYTES) / _GIB:.1f} GiB and a KV cache "
            f"in {model.quantization or model.dtype}, but {available / _GIB:.1f} GiB of memory "
            "is free."
        )
    most = _MAX_CACHE_BYTES_QUANTIZED if model.quantization else _MAX_CACHE_BYTES
    size = min(_CACHE_TOKENS * per_token, most, spare // 2)
    if model.original_max_model_len != -1:
        size = max(size, (model.max_model_len + 4 * cache.block_size) * per_token)
    cache.kv_cache_memory_bytes = size


def _footprint(config: "VllmConfig") -> tuple[int, int]:
    """The bytes of KV cache for one token, and an estimate of the bytes of the weights."""
    model = config.model_config
    hidden, layers = model.get_hidden_size(), model.get_total_num_hidden_layers()
    keys_and_values = 2 * model.get_total_num_kv_heads() * model.get_head_size()
    inner = getattr(model.hf_text_config, "intermediate_size", None)
    inner = inner if isinstance(inner, int) else 4 * hidden
    body = hidden * layers * (2 * hidden + keys_and_values + 3 * inner)
    table = hidden * model.get_vocab_size()
    assert isinstance(model.dtype, torch.dtype)
    size = model.dtype.itemsize
    packed = {INT8: body + table, INT4: body * 2 // 3 + table}
    weights = table * size + packed.get(model.quantization or "", body * size)
    return layers * keys_and_values * size, weights


def _available_bytes() -> int:
    available = int(psutil.virtual_memory().available)
    container_limit = Path("/sys/fs/cgroup/memory.max")
    if container_limit.exists() and (limit := container_limit.read_text().strip()).isdigit():
        return min(available, int(limit) - int(psutil.Process().memory_info().rss))
    return available
