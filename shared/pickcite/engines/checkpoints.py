"""Names for what is kept on disk about a model that vLLM has loaded."""

import hashlib
import json
import os
from importlib.metadata import version
from pathlib import Path
from typing import Any

_FROM_FILES = ("auto", "hf", "safetensors")


def weights_key(config: Any) -> str | None:
    """From a `VllmConfig`, once the weights' files are there. None if there are no such files."""
    from huggingface_hub import try_to_load_from_cache

    model, loading = config.model_config, config.load_config
    path = os.path.join(model.model, "config.json")
    if not os.path.isdir(model.model):
        found = try_to_load_from_cache(
            model.model, "config.json", loading.download_dir, model.revision
        )
        path = str(found)
    files = sorted(Path(path).parent.glob("*.safetensors")) if os.path.exists(path) else []
    if not files or loading.load_format not in _FROM_FILES or model.model_weights:
        return None
    stamps = [(str(one.resolve()), one.stat().st_size, one.stat().st_mtime_ns) for one in files]
    return digest(stamps, Path(path).read_text("utf-8"), model.dtype, model.hf_overrides)


def outputs_key(config: Any) -> str | None:
    """The same, with all else that its numbers depend on."""
    model, key = config.model_config, weights_key(config)
    own = model.quantization, model.max_model_len, model.logprobs_mode, model.logits_processors
    place = config.device_config.device_type, config.cache_config.cache_dtype
    return key and digest(key, own, place, version("vllm"), version("pickcite"))


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=repr).encode()).hexdigest()[:32]
