"""The caller's options as a vLLM configuration."""

import dataclasses
import difflib
from typing import Any

from vllm.config import DeviceConfig, ModelConfig, StructuredOutputsConfig, VllmConfig
from vllm.engine.arg_utils import EngineArgs
from vllm.platforms import current_platform

from pickcite.engines.cpu.sizing import WeightsTooLargeError
from pickcite.engines.protocols import check_protocol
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
    defaults = _DEFAULTS
    if current_platform.is_cpu() and not options.keys() & {
        *_CPU_DEFAULTS,
        "enable_chunked_prefill",
    }:
        defaults = _DEFAULTS | _CPU_DEFAULTS
    arguments = {**defaults, **options, "model": model, "structured_outputs_config": structured}
    try:
        return EngineArgs(**arguments).create_engine_config()
    except WeightsTooLargeError:
        if options.get("dtype", "auto") != "auto":
            raise
        return create_config(model, options | {"dtype": "bfloat16"})


def create_render_config(model: str, options: dict[str, Any]) -> VllmConfig:
    _check_names(options)
    config = VllmConfig(device_config=DeviceConfig(device="cpu"))
    # Set afterwards, or the platform would refuse a model that it could not run or hold.
    arguments = {**_RENDER_DEFAULTS, **options, "model": model}
    config.model_config = EngineArgs(**arguments).create_model_config()
    return config


def _check_names(options: dict[str, Any]) -> None:
    known = [field.name for field in dataclasses.fields(EngineArgs)]
    for name in options:
        if name not in known:
            hints = [f" Did you mean {m!r}?" for m in difflib.get_close_matches(name, known, n=1)]
            raise InputError(f"{name!r} is not one of vLLM's engine arguments.{''.join(hints)}")


def check_readable(config: ModelConfig) -> None:
    """Refuse a model whose next-token probabilities would not answer our prompts."""
    from vllm.entrypoints.openai.decisions.strategies import READ_STRATEGIES, NextTokenStrategy

    strategy = READ_STRATEGIES.get(config.architecture, NextTokenStrategy)
    protocol = getattr(config.hf_config, "decision_read_strategy", None)
    check_protocol(config.model, protocol if strategy is NextTokenStrategy else strategy.__name__)
    if config.logprobs_mode not in ("raw_logprobs", "processed_logprobs"):
        raise UnsupportedError(
            f"Decisions need log-probabilities, but logprobs_mode is {config.logprobs_mode!r}. "
            "Load the model with logprobs_mode='raw_logprobs'."
        )
