"""A vLLM platform plugin that runs the GPU wheel on a CPU, with kernels written in PyTorch.

Every vLLM process in the environment imports this module, so it imports nothing heavy.
"""

import os
import sys

SWITCH = "PICKCITE_CPU"
INT8 = "int8"


def register() -> str | None:
    """vLLM's entry point: our platform, if it is switched on and vLLM has none of its own."""
    if os.environ.get(SWITCH) != "1":
        return None
    from vllm.platforms import builtin_platform_plugins

    if any(detect() for detect in builtin_platform_plugins.values()):
        return None
    return "pickcite.engines.cpu.platform.TorchCpuPlatform"


def adopt() -> None:
    """Take over if the program imported vLLM earlier and it settled on having no platform."""
    settled = getattr(sys.modules.get("vllm.platforms"), "_current_platform", None)
    if settled is not None and settled.is_unspecified() and register():
        from pickcite.engines.cpu.platform import TorchCpuPlatform

        # Modules hold this very object, so replacing it would not reach them.
        settled.__class__ = TorchCpuPlatform
