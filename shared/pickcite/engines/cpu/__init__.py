"""A vLLM platform plugin that runs the GPU wheel on a CPU, with kernels written in PyTorch.

Every vLLM process in the environment imports this module, so it imports nothing heavy.
"""

import os
import sys
from importlib.metadata import version

from pickcite.errors import UnsupportedError

SWITCH = "PICKCITE_CPU"
INT8, INT4 = QUANTIZATIONS = ("int8", "int4")
QUICKEST = INT4
"""What `quantization="auto"` is on a CPU: docs/benchmarks.md has the accuracy of each."""
LASTING = "pickcite_lasting"
"""In a request's `extra_args`: how many of its first tokens are worth keeping on disk."""
RELEASES = ("0.35", "0.36")
"""Those of vLLM whose internals it knows."""


def register() -> str | None:
    """vLLM's entry point: our platform, if it is switched on and this is the wheel for CUDA."""
    if os.environ.get(SWITCH) != "1":
        return None
    from vllm.platforms import builtin_platform_plugins

    # vLLM takes CUDA wherever it sees a card, even one that is hidden from it or too small.
    if any(detect() for name, detect in builtin_platform_plugins.items() if name != "cuda"):
        return None
    if ".".join(version("vllm").split(".")[:2]) not in RELEASES:
        raise UnsupportedError(
            f"On a CPU, pickcite runs vLLM {' and '.join(RELEASES)}, and this is "
            f"{version('vllm')}. Run `uv pip install 'vllm=={RELEASES[-1]}.*'`, or load with "
            "backend='transformers', or connect() to llama.cpp."
        )
    return "pickcite.engines.cpu.platform.TorchCpuPlatform"


def settled_platform() -> str | None:
    """vLLM picks its platform once in a process. Its device, if it has picked one."""
    settled = getattr(sys.modules.get("vllm.platforms"), "_current_platform", None)
    return None if settled is None or settled.is_unspecified() else str(settled.device_type)


def adopt() -> None:
    """Take over if the program imported vLLM earlier and it settled on having no platform."""
    settled = getattr(sys.modules.get("vllm.platforms"), "_current_platform", None)
    # vLLM would only log what `register` raises.
    if register() and settled is not None and settled.is_unspecified():
        from pickcite.engines.cpu.platform import TorchCpuPlatform

        # Modules hold this very object, so replacing it would not reach them.
        settled.__class__ = TorchCpuPlatform
