"""From the caller's options to a `vllm.LLM`."""

import dataclasses
import difflib
import warnings
from typing import Any

from vllm import LLM, EngineArgs
from vllm.config import ModelConfig
from vllm.platforms import current_platform

from pickcite.engines.cpu import INT8, QUANTIZATIONS
from pickcite.engines.cpu.sizing import WeightsTooLargeError
from pickcite.engines.vllm.devices import USUAL_SHARE
from pickcite.errors import InputError, UnsupportedError

_DEFAULTS = {
    "generation_config": "vllm",
    # With equal priorities this is first come, first served.
    "scheduling_policy": "priority",
    "use_tqdm_on_load": False,
}
# A CPU is saturated by short steps. Longer ones only delay streams and cancellations.
_CPU_DEFAULTS = {"max_num_batched_tokens": 256, "max_num_seqs": 128}
# The longest context that fits.
_GPU_DEFAULTS = {"max_model_len": -1, "gpu_memory_utilization": USUAL_SHARE}


def start(model: str, options: dict[str, Any]) -> LLM:
    try:
        return LLM(model, **arguments_for(options))
    except WeightsTooLargeError:
        if options.get("dtype", "auto") != "auto" or options.get("quantization"):
            raise
    try:
        return start(model, options | {"dtype": "bfloat16"})
    except WeightsTooLargeError:
        llm = start(model, options | {"quantization": INT8})
    warnings.warn(f"{model} does not fit in memory at 16 bits, so it runs in int8.", stacklevel=2)
    return llm


def arguments_for(options: dict[str, Any]) -> dict[str, Any]:
    given = options.get("structured_outputs_config") or {}
    structured = dict(given if isinstance(given, dict) else dataclasses.asdict(given))
    if structured.get("backend", "auto") == "auto":
        structured["backend"] = "xgrammar"
    # Otherwise a reasoning parser holds the grammar back until it has seen a thought end.
    structured["enable_in_reasoning"] = True
    defaults: dict[str, Any] = dict(_DEFAULTS)
    if not current_platform.is_cpu():
        defaults |= _GPU_DEFAULTS
    elif not options.keys() & {*_CPU_DEFAULTS, "enable_chunked_prefill"}:
        defaults |= _CPU_DEFAULTS
    if options.get("quantization") in QUANTIZATIONS:
        if not is_our_platform():
            raise UnsupportedError(
                f"{options['quantization']} is for pickcite's CPU platform, and vLLM runs on "
                f"{current_platform.device_type} by itself here. Name one of vLLM's own methods."
            )
        # No product is computed in it, and it halves the cache and the embedding table.
        defaults["dtype"] = "bfloat16"
    return with_hf_tokenizer(defaults | options) | {"structured_outputs_config": structured}


def is_our_platform() -> bool:
    return type(current_platform).__module__.startswith("pickcite.")


def with_hf_tokenizer(options: dict[str, Any]) -> dict[str, Any]:
    """vLLM would take Mistral's own, which has no template to learn from. Its files convert."""
    is_auto = options.get("tokenizer_mode", "auto") == "auto"
    return options | {"tokenizer_mode": "hf"} if is_auto else options


def check_names(options: dict[str, Any]) -> None:
    known = [field.name for field in dataclasses.fields(EngineArgs)]
    for name in options:
        if name not in known:
            hints = [f" Did you mean {m!r}?" for m in difflib.get_close_matches(name, known, n=1)]
            raise InputError(f"{name!r} is not one of vLLM's engine arguments.{''.join(hints)}")


def needs_warm_up(config: ModelConfig) -> bool:
    """Requests that start together share full attention's blocks, but no other kind of state."""
    layer_types = set(getattr(config.hf_text_config, "layer_types", None) or ())
    windowed = config.get_sliding_window() and not layer_types
    return bool(config.is_hybrid or windowed or layer_types - {"full_attention", "attention"})


def check_readable(config: ModelConfig) -> None:
    if config.logprobs_mode not in ("raw_logprobs", "processed_logprobs"):
        raise UnsupportedError(
            f"Decisions need log-probabilities, but logprobs_mode is {config.logprobs_mode!r}. "
            "Load the model with logprobs_mode='raw_logprobs'."
        )
