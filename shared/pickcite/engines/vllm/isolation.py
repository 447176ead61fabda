"""Keeps vLLM's start-up from printing, calling out, or changing the caller's process."""

import gc
import logging
import os
import random
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from pickcite.engines import cpu
from pickcite.errors import EngineError

_DEFAULTS = {
    "VLLM_LOGGING_LEVEL": "CRITICAL",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    cpu.SWITCH: "1",
}
_FORCED = {"VLLM_NO_USAGE_STATS": "1"}
_SET_BY_VLLM = ("VLLM_DIST_IDENT",)

_starting = threading.Lock()


@contextmanager
def isolated_start() -> Iterator[None]:
    with _starting, _environment(), _no_collections(), _kept_state():
        # It warns, as vLLM imports it, that a machine without a GPU has no CUDA runtime.
        logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)
        cpu.adopt()
        yield


@contextmanager
def for_workers(count: int) -> Iterator[None]:
    """Worker processes inherit the collector and the log level, and fail where no caller looks."""
    if count == 1:
        yield
        return
    log = logging.getLogger("vllm")
    filters: list[logging.Logger | logging.Handler] = [log, *log.handlers]
    quiet = [one for one in filters if one.level > logging.ERROR]
    if os.environ.get("VLLM_LOGGING_LEVEL") == _DEFAULTS["VLLM_LOGGING_LEVEL"]:
        os.environ["VLLM_LOGGING_LEVEL"] = "ERROR"
    for one in quiet:
        one.setLevel(logging.ERROR)
    gc.enable()
    try:
        yield
    except Exception as error:
        raise EngineError(
            f"One of the {count} workers failed to start, and has printed why above: {error}\n"
            'In a script, load the model under `if __name__ == "__main__":`.'
        ) from error
    finally:
        gc.disable()


@contextmanager
def _environment() -> Iterator[None]:
    """Set for the start only, so that programs the caller runs later inherit none of it."""
    before = {name: os.environ.get(name) for name in (*_DEFAULTS, *_FORCED, *_SET_BY_VLLM)}
    os.environ.update({k: v for k, v in _DEFAULTS.items() if before[k] is None} | _FORCED)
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
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        torch.set_num_threads(threads)
        sys.excepthook = excepthook
