"""What vLLM is told about this platform, and what the platform refuses."""

from typing import TYPE_CHECKING, Any

import torch
from vllm import envs
from vllm.platforms.cpu import CpuPlatform

from pickcite.engines.cpu import QUANTIZATIONS
from pickcite.engines.cpu.sizing import has_native_bfloat16, size_cache
from pickcite.errors import UnsupportedError

if TYPE_CHECKING:
    from vllm.config import VllmConfig

# Only whole blocks are cached, and on a CPU recomputing a token costs far more than tracking one.
_BLOCK_SIZE = 2
_SCHEDULER = "pickcite.engines.cpu.scheduler.CpuScheduler"


class TorchCpuPlatform(CpuPlatform):
    @property
    def supported_dtypes(self) -> list[torch.dtype]:
        """What `dtype="auto"` picks from. bfloat16 is faster only where it is native."""
        return [torch.bfloat16, torch.float32] if has_native_bfloat16() else [torch.float32]

    @classmethod
    def pre_register_and_update(cls, parser: Any = None) -> None:
        from pickcite.engines.cpu import quantized

        quantized.register()

    @classmethod
    def import_kernels(cls) -> None:
        """The wheel has no CPU kernels to import."""

    @classmethod
    def uses_standalone_cpu_model_runner(cls) -> bool:
        return True

    @classmethod
    def opaque_attention_op(cls) -> bool:
        return False

    @classmethod
    def get_attn_backend_cls(
        cls, selected_backend: Any, attn_selector_config: Any, num_heads: int | None = None
    ) -> str:
        wanted = attn_selector_config
        refuse(
            {
                "sparse attention": wanted.use_sparse,
                "attention sinks": wanted.has_sink,
                "bidirectional attention": wanted.use_non_causal or wanted.use_mm_prefix,
                f"{wanted.attn_type} attention": wanted.attn_type != "decoder",
            }
        )
        return "pickcite.engines.cpu.attention.TorchAttentionBackend"

    @classmethod
    def check_and_update_config(cls, vllm_config: "VllmConfig") -> None:
        from vllm.config import CompilationMode

        vllm_config.scheduler_config.async_scheduling = False
        if vllm_config.scheduler_config.scheduler_cls is None:
            vllm_config.scheduler_config.scheduler_cls = _SCHEDULER
        vllm_config.parallel_config.worker_cls = "pickcite.engines.cpu.worker.TorchCpuWorker"
        vllm_config.kernel_config.enable_jit_warmup = False
        compilation = vllm_config.compilation_config
        compilation.mode = CompilationMode.NONE
        compilation.cudagraph_capture_sizes = []
        compilation.custom_ops = ["none"]
        if not vllm_config.cache_config.user_specified_block_size:
            vllm_config.cache_config.block_size = _BLOCK_SIZE
        if vllm_config.model_config is not None and not _only_renders():
            _check_runnable(vllm_config)
            size_cache(vllm_config)

    @classmethod
    def update_block_size_for_backend(cls, vllm_config: "VllmConfig") -> None:
        """Our attention takes any block size."""


def _only_renders() -> bool:
    """In vLLM 0.35 this attribute is the only trace of `vllm launch render`: it has no weights."""
    return vars(envs).get("VLLM_CPU_KVCACHE_SPACE") == 0


def _check_runnable(config: "VllmConfig") -> None:
    model, parallel = config.model_config, config.parallel_config
    layer_types = getattr(model.hf_text_config, "layer_types", None) or ()
    refuse(
        {
            f"{model.quantization} quantization": model.quantization not in (None, *QUANTIZATIONS),
            f"a {config.cache_config.cache_dtype} KV cache": config.cache_config.cache_dtype
            != "auto",
            "tensor, pipeline or data parallelism": parallel.world_size_across_dp > 1,
            "a speculative_config": config.speculative_config,
            "mixture-of-experts layers": model.is_moe,
            "state-space or linear-attention layers": model.is_hybrid or model.is_attention_free,
            "chunked local attention": "chunked_attention" in layer_types,
            "multi-head latent attention": model.use_mla,
            "multimodal rotary positions": model.uses_mrope,
            "encoder-decoder models": model.is_encoder_decoder,
            f"{model.runner_type} models, which have no next-token probabilities": model.runner_type
            != "generate",
        }
    )


def refuse(features: dict[str, object]) -> None:
    """Raise for those of the named features that are in use."""
    if used := [name for name, in_use in features.items() if in_use]:
        raise UnsupportedError(f"pickcite's CPU platform cannot run {', '.join(used)}.")
