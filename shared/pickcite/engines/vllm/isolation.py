"""Keeps vLLM's start-up from printing, calling out, or changing the caller's process."""

import gc
import logging
import os
import random
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pickcite.engines import cpu
from pickcite.errors import EngineError, PickciteError

_DEFAULTS = {
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}
# vLLM's warnings there are advice, such as to run `vllm download-kernels`.
_ON_A_GPU = "WARNING"
_FORCED = {"VLLM_NO_USAGE_STATS": "1", "VLLM_ENABLE_V1_MULTIPROCESSING": "0"}
_SET_BY_VLLM = ("VLLM_DIST_IDENT",)

_starting = threading.Lock()


@contextmanager
def isolated_start(*, on_cpu: bool) -> Iterator[None]:
    defaults = _DEFAULTS | {"VLLM_LOGGING_LEVEL": "CRITICAL" if on_cpu else _ON_A_GPU}
    forced = _FORCED | {cpu.SWITCH: str(int(on_cpu))}
    with _starting, _environment(defaults, forced), _no_collections(), _kept_state():
        # It warns, as vLLM imports it, that a machine without a GPU has no CUDA runtime.
        logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)
        cpu.adopt()
        yield


@contextmanager
def for_workers(options: dict[str, Any]) -> Iterator[None]:
    """Worker processes inherit the collector, and fail where no caller looks."""
    count = options.get("tensor_parallel_size", 1) * options.get("pipeline_parallel_size", 1)
    if count == 1:
        yield
        return
    gc.enable()
    try:
        yield
    except PickciteError:
        raise
    except Exception as error:
        raise EngineError(
            f"One of the {count} workers failed to start, and has printed why above: {error}\n"
            'In a script, load the model under `if __name__ == "__main__":`.'
        ) from error
    finally:
        gc.disable()


@contextmanager
def _environment(defaults: dict[str, str], forced: dict[str, str]) -> Iterator[None]:
    """Set for the start only, so that programs the caller runs later inherit none of it."""
    before = {name: os.environ.get(name) for name in (*defaults, *forced, *_SET_BY_VLLM)}
    os.environ.update({k: v for k, v in defaults.items() if before[k] is None} | forced)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def _no_collections() -> Iterator[None]:
    """The imports make millions of objects, all of which stay."""
    enabled = gc.isenabled()
    gc.collect()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@contextmanager
def _kept_state() -> Iterator[None]:
    """vLLM reseeds the global random generators and sets torch's threads and an excepthook."""
    python_state, excepthook = random.getstate(), sys.excepthook
    import numpy as np
    import torch

    numpy_state, threads = np.random.get_state(), torch.get_num_threads()
    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
    try:
        with torch.random.fork_rng(devices=gpus):
            yield
    finally:
        if not gpus:  # Their generators had not been made, and would have started from this.
            torch.cuda.manual_seed_all(torch.initial_seed())
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        torch.set_num_threads(threads)
        sys.excepthook = excepthook
