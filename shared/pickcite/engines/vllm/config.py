"""The caller's options as a vLLM configuration."""

import dataclasses
import difflib
import warnings
from typing import Any

from vllm.config import DeviceConfig, ModelConfig, StructuredOutputsConfig, VllmConfig
from vllm.engine.arg_utils import EngineArgs
from vllm.platforms import current_platform
from vllm.usage.usage_lib import UsageContext

from pickcite.engines.cpu import INT8
from pickcite.engines.cpu.platform import TorchCpuPlatform
from pickcite.engines.cpu.sizing import WeightsTooLargeError
from pickcite.errors import InputError, UnsupportedError

# Only vLLM's server uses these workers, and each costs a copy of the tokenizer.
_RENDER_DEFAULTS: dict[str, Any] = {"renderer_num_workers": 1}
_DEFAULTS = _RENDER_DEFAULTS | {
    "disable_log_stats": True,
    "generation_config": "vllm",
    # With equal priorities this is first come, first served.
    "scheduling_policy": "priority",
    "use_tqdm_on_load": False,
}
# A CPU is saturated by short steps. Longer ones only delay streams and cancellations.
_CPU_DEFAULTS = {"max_num_batched_tokens": 256, "max_num_seqs": 128}
# The longest context that fits, and a fifth of the memory left for embedding models.
_GPU_DEFAULTS = {"max_model_len": -1, "gpu_memory_utilization": 0.8}


def create_config(model: str, options: dict[str, Any]) -> VllmConfig:
    _check_names(options)
    structured = options.get("structured_outputs_config") or {}
    if isinstance(structured, dict):
        structured = StructuredOutputsConfig(**structured)
    structured = dataclasses.replace(
        structured,
        backend="xgrammar" if structured.backend == "auto" else structured.backend,
        # Otherwise a reasoning parser holds the grammar back until it has seen a thought end.
        enable_in_reasoning=True,
    )
    defaults = defaults_for(options, on_cpu=current_platform.is_cpu())
    if options.get("quantization") == INT8:
        if not isinstance(current_platform, TorchCpuPlatform):
            raise UnsupportedError(
                "quantization='int8' is for pickcite's CPU platform, and vLLM runs on "
                f"{current_platform.device_type} by itself here. Name one of vLLM's own methods."
            )
        # No product is computed in it, and it halves the cache and the embedding table.
        defaults = defaults | {"dtype": "bfloat16"}
    arguments = {**defaults, **options, "model": model, "structured_outputs_config": structured}
    try:
        # The context gives a GPU the batch sizes of `vllm.LLM`.
        config = EngineArgs(**arguments).create_engine_config(UsageContext.LLM_CLASS)
    except WeightsTooLargeError:
        if options.get("dtype", "auto") != "auto" or options.get("quantization"):
            raise
        return _narrower(model, options)
    _use_hf_tokenizer(config.model_config)
    return config


def _narrower(model: str, options: dict[str, Any]) -> VllmConfig:
    try:
        return create_config(model, options | {"dtype": "bfloat16"})
    except WeightsTooLargeError:
        config = create_config(model, options | {"quantization": INT8})
    warnings.warn(f"{model} does not fit in memory at 16 bits, so it runs in int8.", stacklevel=2)
    return config


def defaults_for(options: dict[str, Any], *, on_cpu: bool) -> dict[str, Any]:
    if not on_cpu:
        return _DEFAULTS | _GPU_DEFAULTS
    is_sized = options.keys() & {*_CPU_DEFAULTS, "enable_chunked_prefill"}
    return _DEFAULTS if is_sized else _DEFAULTS | _CPU_DEFAULTS


def needs_warm_up(config: ModelConfig) -> bool:
    """Requests that start together share full attention's blocks, but no other kind of state."""
    layer_types = set(getattr(config.hf_text_config, "layer_types", None) or ())
    windowed = config.get_sliding_window() and not layer_types
    return bool(config.is_hybrid or windowed or layer_types - {"full_attention", "attention"})


def _use_hf_tokenizer(config: ModelConfig) -> None:
    """vLLM would take Mistral's own, which has no template to learn from. Its files convert."""
    if config.tokenizer_mode == "auto":
        config.tokenizer_mode = "hf"


def create_render_config(model: str, options: dict[str, Any]) -> VllmConfig:
    _check_names(options)
    config = VllmConfig(device_config=DeviceConfig(device="cpu"))
    # Set afterwards, or the platform would refuse a model that it could not run or hold.
    arguments = {**_RENDER_DEFAULTS, **options, "model": model}
    config.model_config = EngineArgs(**arguments).create_model_config()
    _use_hf_tokenizer(config.model_config)
    return config


def _check_names(options: dict[str, Any]) -> None:
    known = [field.name for field in dataclasses.fields(EngineArgs)]
    for name in options:
        if name not in known:
            hints = [f" Did you mean {m!r}?" for m in difflib.get_close_matches(name, known, n=1)]
            raise InputError(f"{name!r} is not one of vLLM's engine arguments.{''.join(hints)}")


def check_readable(config: ModelConfig) -> None:
    if config.logprobs_mode not in ("raw_logprobs", "processed_logprobs"):
        raise UnsupportedError(
            f"Decisions need log-probabilities, but logprobs_mode is {config.logprobs_mode!r}. "
            "Load the model with logprobs_mode='raw_logprobs'."
        )
