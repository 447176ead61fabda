"""Opening an engine by the name of its model."""

import asyncio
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


class EngineSource:
    """The caller's engine, or a model that is loaded on first use, once per process."""

    def __init__(
        self,
        engine: Engine | None = None,
        model: str | None = None,
        engine_kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        if engine is None:
            if not model:
                raise InputError("Pass engine=pickcite.load(...), or model= with a model's name.")
        elif not isinstance(engine, Engine):
            raise InputError(f"engine must come from pickcite.load(); got {engine!r:.100}.")
        elif engine_kwargs:
            raise InputError("engine_kwargs go with model=. This engine is already loaded.")
        elif model and model != engine.model:
            raise InputError(f"model is {model!r}, but the engine runs {engine.model!r}.")
        self.model: str = engine.model if engine else str(model)
        self._engine = engine
        self._options = dict(engine_kwargs or {})

    def get(self) -> Engine:
        if engine := self._loaded():
            return engine
        with _loading:
            _shared[self._key] = self._loaded() or load(self.model, **self._options)
            return _shared[self._key]

    async def aget(self) -> Engine:
        return self._loaded() or await asyncio.to_thread(self.get)

    @property
    def _key(self) -> str:
        return json.dumps([self.model, self._options], sort_keys=True, default=repr)

    def _loaded(self) -> Engine | None:
        if self._engine:
            return self._engine
        engine = _shared.get(self._key)
        return engine if engine and not engine.closed else None
