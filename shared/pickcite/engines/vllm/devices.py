"""Whether a model goes on the NVIDIA card or on the CPU, decided before vLLM is imported."""

import json
import math
import os
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pickcite.engines import cpu
from pickcite.errors import InputError, UnsupportedError

_GIB = 2**30
# A fifth of a card is left for embedding models.
USUAL_SHARE = 0.8
# Beside the weights: what vLLM's own batches and graphs take, and the least that small ones and
# a cache of a few thousand tokens do. CUDA's libraries take the rest outside vLLM's count.
_AMPLE, _LEAST, _UNCOUNTED = 4 * _GIB, 3 * _GIB // 4, _GIB // 4
_FRUGAL = {"enforce_eager": True, "max_num_batched_tokens": 2048, "max_num_seqs": 16}
# With any of these, the files' size does not say what one card will hold.
_OWN_SIZING = (
    *("gpu_memory_utilization", "kv_cache_memory_bytes", "quantization", "cpu_offload_gb"),
    *("tensor_parallel_size", "pipeline_parallel_size"),
)


@dataclass(frozen=True)
class Gpu:
    free: int
    total: int
    is_too_old: bool = False


@dataclass(frozen=True)
class Placement:
    on_cpu: bool
    """Or on whichever other device this build of vLLM is for."""
    options: dict[str, Any] = field(default_factory=dict)


def place(model: str | None, options: dict[str, Any]) -> Placement:
    device, settled = options.get("device", "auto"), cpu.settled_platform()
    if device not in ("auto", "cpu", "cuda"):
        raise InputError(f"device is auto, cpu or cuda; got {device!r}.")
    if device == "auto" and (
        os.environ.get(cpu.SWITCH) == "1" or options.get("quantization") in cpu.QUANTIZATIONS
    ):
        device = "cpu"
    if settled and device not in ("auto", settled):
        raise UnsupportedError(
            f"vLLM already runs on {settled} in this process, and cannot also run on {device}."
        )
    if "cpu" in (device, settled) or (gpu := find_gpu()) is None:
        if device == "cuda":
            raise UnsupportedError("device='cuda' needs an NVIDIA card that PyTorch can use.")
        return Placement(on_cpu=True)
    is_sized = not model or any(options.get(name) for name in _OWN_SIZING)
    weights = 0 if is_sized else _weights(str(model), options)
    spare = gpu.free - _UNCOUNTED - weights
    if (gpu.is_too_old or spare < _LEAST) and device == "auto" and not settled:
        lack = f"has {gpu.free / _GIB:.1f} GiB free, for {weights / _GIB:.1f} GiB of weights"
        why = "is too old for this build of PyTorch" if gpu.is_too_old else lack
        warnings.warn(f"The GPU {why}, so the model runs on the CPU.", stacklevel=4)
        return Placement(on_cpu=True)
    used = min(max(USUAL_SHARE * gpu.total, weights + _AMPLE), weights + spare)
    share = max(math.floor(100 * used / max(gpu.total, 1)), 1) / 100
    return Placement(False, {"gpu_memory_utilization": share} | (_FRUGAL if spare < _AMPLE else {}))


def find_gpu() -> Gpu | None:
    import torch

    with warnings.catch_warnings(action="ignore"):  # Of an old driver or card.
        if torch.version.cuda is None or not torch.cuda.is_available():
            return None
        try:
            major, minor = torch.cuda.get_device_capability()
            built = (name.partition("_")[2].rstrip("af") for name in torch.cuda.get_arch_list())
            return Gpu(*torch.cuda.mem_get_info(), 10 * major + minor < min(map(int, built)))
        except RuntimeError:  # It is too full to open, or another process has it to itself.
            return Gpu(0, 0)


def _weights(model: str, options: dict[str, Any]) -> int:
    """Their bytes on a card, from the files that vLLM is about to load. 0 if that is not known."""
    from huggingface_hub import snapshot_download

    files = "model*.safetensors"
    with suppress(OSError, ValueError):  # vLLM will say what is wrong.
        if not os.path.isdir(model):
            model = snapshot_download(
                model,
                allow_patterns=[files, "config.json"],
                revision=options.get("revision"),
                cache_dir=options.get("download_dir"),
            )
        config = json.loads(Path(model, "config.json").read_bytes())
        size = sum(file.stat().st_size for file in Path(model).glob(files))
        if "float32" in (config.get("dtype"), config.get("torch_dtype")):
            size //= 2
        return 2 * size if options.get("dtype") == "float32" else size
    return 0
