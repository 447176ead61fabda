"""Opening an engine by the name of its model or the address of its server."""

import json
import os
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from pickcite import concurrency
from pickcite.engines import starts
from pickcite.engines.base import Engine
from pickcite.engines.deciders import as_engine
from pickcite.engines.requests import Sampling
from pickcite.errors import InputError, UnsupportedError, missing_extra
from pickcite.workers import Worker

if TYPE_CHECKING:
    from pickcite.engines.transformers.engine import TransformersEngine
    from pickcite.engines.vllm.engine import VllmEngine

# By backend, best first, a module that only its extra installs.
_MODULES = {"vllm": "vllm", "transformers": "xgrammar"}

_shared: dict[str, Engine] = {}
_loading = threading.Lock()
_loaders: WeakValueDictionary[str, Worker[Engine]] = WeakValueDictionary()
_NO_THINKING = {"enable_thinking": False}
_ASKED = [{"role": "user", "content": "What is 17 + 26?"}]


def load(
    model: str | os.PathLike[str], *, backend: str = "auto", progress: bool = True, **options: Any
) -> Engine:
    """Load a model from the Hugging Face hub or a folder into this process.

    `auto` is vLLM, or transformers where vLLM is not installed. `options` are the backend's engine
    arguments, and `chat_template` for a model that lacks one.
    """
    chosen = _backend(backend)
    if progress:
        why = " with transformers, as vLLM is not installed" * (chosen not in (backend, "vllm"))
        print(f"pickcite: loading {model}{why} ...", file=sys.stderr, flush=True)
    started = time.monotonic()
    engine: VllmEngine | TransformersEngine
    with starts.guarded():
        if chosen == "vllm":
            from pickcite.engines.vllm import open_engine

            engine = open_engine(os.fspath(model), options)
        else:
            from pickcite.engines.transformers import engine as portable

            if options.get("quantization") == "auto":
                del options["quantization"]
            engine = portable.TransformersEngine(os.fspath(model), options)
    try:
        learn_first_words(engine)
    except BaseException:
        engine.close()
        raise
    if progress:
        seconds = time.monotonic() - started
        print(f"pickcite: ready in {seconds:.0f} s ({engine.summary})", file=sys.stderr, flush=True)
    return engine


def _backend(asked: str) -> str:
    if asked not in ("auto", *_MODULES):
        raise InputError(f"Unknown backend {asked!r}. Choose from auto, {', '.join(_MODULES)}.")
    for backend, module in _MODULES.items():
        if asked in ("auto", backend) and find_spec(module):
            return backend
    if asked == "vllm" and sys.platform != "linux":
        raise UnsupportedError("vLLM runs on Linux only. Use backend='transformers'.")
    suited = "vllm" if sys.platform == "linux" else "transformers"
    raise missing_extra(suited if asked == "auto" else asked, "Loading a model")


def connect(
    url: str,
    *,
    model: str | None = None,
    protocol: str = "auto",
    tokenizer: str | os.PathLike[str] | None = None,
    chat_template: str | None = None,
    max_model_len: int | None = None,
    grammar_backend: str = "xgrammar",
    **options: Any,
) -> Engine:
    """Use the model of a vLLM, llama.cpp, SGLang or Ollama server, or of any OpenAI-compatible one.

    The `protocol` is found out: `completions` where the server takes token ids, and otherwise
    `messages`. `systemone` and `winnow` are for models that were trained for decisions.
    `options` are `api_key`, `verify`, `timeout`, `max_retries` and `max_connections`.
    """
    from pickcite.engines.server.discovery import Wishes
    from pickcite.engines.server.opening import open_engine
    from pickcite.engines.server.session import Session

    name = os.fspath(tokenizer) if tokenizer else None
    wishes = Wishes(model, protocol, name, chat_template, max_model_len, grammar_backend)
    session = Session(url, **options)
    try:
        engine = open_engine(session, wishes)
        learn_first_words(engine)
        return engine
    except BaseException:
        concurrency.start(session.close())
        raise


class EngineSource:
    """The caller's engine, or a model that is loaded on first use, once per process."""

    def __init__(
        self,
        engine: Engine | None = None,
        model: str | None = None,
        engine_kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        engine = None if engine is None else as_engine(engine)
        if engine is None:
            if not model:
                raise InputError("Pass engine=pickcite.load(...), or model= with a model's name.")
        elif engine_kwargs:
            raise InputError("engine_kwargs go with model=. This engine is already loaded.")
        elif model and model != engine.model:
            raise InputError(f"model is {model!r}, but the engine runs {engine.model!r}.")
        self.model: str = engine.model if engine else str(model)
        self.names = {self.model, engine.origin} if engine else {self.model}
        self._engine = engine
        self.options = dict(engine_kwargs or {})

    @property
    def arguments(self) -> dict[str, Any]:
        """Those with which a wrapper gets the same engine."""
        return {"engine": self._engine, "model": self.model, "engine_kwargs": self.options}

    def get(self) -> Engine:
        if engine := self.loaded():
            return engine
        starts.check_not_forked()  # Before the lock, which a thread of the parent may hold.
        with _loading:
            _shared[self._key] = self.loaded() or load(self.model, **self.options)
            return _shared[self._key]

    async def aget(self) -> Engine:
        """Callers share one load. One that gives up leaves it running, for the next."""
        if engine := self.loaded():
            return engine
        starts.check_not_forked()
        loader = _loaders.get(self._key)
        if loader is None or loader.outcome.done():
            loader = _loaders[self._key] = Worker(self.get)
        return await loader.wait()

    @property
    def _key(self) -> str:
        return json.dumps([self.model, self.options], sort_keys=True, default=repr)

    def loaded(self) -> Engine | None:
        """The engine, if there is one without loading it."""
        if self._engine:
            return self._engine
        engine = _shared.get(self._key)
        return engine if engine and not engine.closed else None


def learn_first_words(engine: Engine) -> None:
    """Some models always open a thought, though nothing in their template says so."""
    if not engine.takes_ids:
        return
    with suppress(InputError, UnsupportedError):  # It has no template, or no room for this.
        prompt = engine.render(_ASKED, chat_template_kwargs=_NO_THINKING)
        form = engine.renderer.reply_form(_NO_THINKING)
        if form.no_thought or form.has_channels or form.is_past_a_thought:
            return
        stream = engine.generate(prompt, Sampling(max_tokens=4, seed=0))
        words = engine.renderer.vocabulary.decode([id_ for d in stream for id_ in d.token_ids])
        engine.renderer = replace(engine.renderer, first_words=words)
