"""vLLM's CPU worker, with our kernels and without its changes to the host process."""

from typing import Any

import torch
from vllm import _cpu_ops
from vllm.v1.sample.ops.topk_topp_sampler import apply_top_k_top_p_pytorch
from vllm.v1.worker.cpu_worker import CPUWorker
from vllm.v1.worker.gpu_worker import Worker

from pickcite.engines.cpu import heap
from pickcite.engines.cpu.fused import fuse_layers
from pickcite.engines.cpu.kernels import KERNELS
from pickcite.engines.cpu.linear import pack_weights
from pickcite.engines.cpu.quantized import Int8Config
from pickcite.engines.cpu.runner import DraftingRunner, TapedForward


class TorchCpuWorker(CPUWorker):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # CPUWorker's own constructor binds NUMA memory through a native kernel.
        Worker.__init__(self, *args, **kwargs)
        self.parallel_config.disable_custom_all_reduce = True
        _install_kernels()

    def init_device(self) -> None:
        set_num_threads = torch.set_num_threads
        try:
            super().init_device()  # type: ignore[no-untyped-call]
        finally:
            torch.set_num_threads = set_num_threads
        self.model_runner.__class__ = DraftingRunner  # type: ignore[assignment]

    def load_model(self, *args: Any, **kwargs: Any) -> None:
        threads = torch.get_num_threads()
        super().load_model(*args, **kwargs)
        torch.set_num_threads(threads)  # vLLM drops to one thread, which suits a GPU.
        runner: Any = self.model_runner
        if isinstance(quantized := self.vllm_config.quant_config, Int8Config):
            quantized.finish(runner.model)
        else:
            pack_weights(runner.model, keep_originals=self.lora_config is not None)
        heap.trim()
        fuse_layers(runner.model)
        # Which adapters a step runs is decided in Python, where a tape would not follow.
        if not self.model_config.enforce_eager and not self.lora_config:
            runner.model.forward = TapedForward(runner.model.forward)

    def determine_available_memory(self) -> int:
        assert self.cache_config.kv_cache_memory_bytes is not None
        return self.cache_config.kv_cache_memory_bytes

    # Some of vLLM's functions compile on first use, which takes half a minute and a C++ compiler.
    def execute_model(self, *args: Any, **kwargs: Any) -> Any:
        with torch.compiler.set_stance("force_eager"):
            return super().execute_model(*args, **kwargs)

    def sample_tokens(self, *args: Any, **kwargs: Any) -> Any:
        with torch.compiler.set_stance("force_eager"):
            return super().sample_tokens(*args, **kwargs)


def _install_kernels() -> None:
    from vllm.v1.worker.cpu import sampler

    for kernel in KERNELS:
        setattr(_cpu_ops, kernel.__name__, kernel)
    # vLLM would pick a native kernel on Arm, and Triton under an empty CUDA_VISIBLE_DEVICES.
    vars(sampler)["apply_top_k_top_p"] = _top_k_top_p


def _top_k_top_p(
    logits: torch.Tensor, k: torch.Tensor | None, p: torch.Tensor | None, *_: object, **__: object
) -> torch.Tensor:
    return apply_top_k_top_p_pytorch(logits, k, p, allow_cpu_sync=True)
