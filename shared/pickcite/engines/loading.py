"""Opening an engine by the name of its model."""

import json
import os
import sys
import threading
import time
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from pickcite.engines.base import Engine
from pickcite.errors import InputError, missing_extra

_shared: dict[str, Engine] = {}
_loading = threading.Lock()


def load(
    model: str | os.PathLike[str], *, backend: str = "auto", progress: bool = True, **options: Any
) -> Engine:
    """Load a model from the Hugging Face hub or a folder into an in-process vLLM engine.

    `options` are vLLM's engine arguments, and `chat_template` for a model that lacks one.
    """
    if backend not in ("auto", "vllm"):
        raise InputError(f"Unknown backend {backend!r}. The backends are 'auto' and 'vllm'.")
    if find_spec("vllm") is None:
        raise missing_extra("vllm", "Loading a model, which works on Linux only,")
    from pickcite.engines.vllm import open_engine

    if progress:
        print(f"pickcite: loading {model} ...", file=sys.stderr, flush=True)
    started = time.monotonic()
    engine = open_engine(os.fspath(model), options)
    if progress:
        seconds = time.monotonic() - started
        print(f"pickcite: ready in {seconds:.0f} s ({engine.summary})", file=sys.stderr, flush=True)
    return engine


def load_shared(model: str, options: Mapping[str, Any]) -> Engine:
    """The process's one engine for this model and these options, loaded on first use."""
    key = json.dumps([model, options], sort_keys=True, default=repr)
    if key not in _shared or _shared[key].closed:
        with _loading:
            if key not in _shared or _shared[key].closed:
                _shared[key] = load(model, **options)
    return _shared[key]
