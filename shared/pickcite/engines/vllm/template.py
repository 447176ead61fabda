"""The chat template as vLLM's own renderer applies it. These are internals, used for images."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from vllm import EngineArgs
from vllm.config import DeviceConfig, VllmConfig
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionToolsParam
from vllm.exceptions import VLLMClientError
from vllm.renderers import BaseRenderer, ChatParams, renderer_from_config
from vllm.tokenizers import maybe_make_thread_pool

from pickcite.engines.vllm.config import check_names, with_hf_tokenizer
from pickcite.engines.vllm.features import tokenized
from pickcite.errors import EngineError, InputError, UnsupportedError
from pickcite.prompts import TokenizedPrompt


def renderer_without_weights(model: str, options: dict[str, Any]) -> Any:
    check_names(options)
    # Only vLLM's server uses more workers, and each costs a copy of the tokenizer.
    arguments = with_hf_tokenizer({"renderer_num_workers": 1, **options, "model": model})
    try:
        config = VllmConfig(device_config=DeviceConfig(device="cpu"))
        # Set afterwards, or the platform would refuse a model that it could not run or hold.
        config.model_config = EngineArgs(**arguments).create_model_config()
        return renderer_from_config(config)
    except Exception as error:
        raise EngineError(f"vLLM could not load the renderer of {model}: {error}") from error


class VllmTemplate:
    def __init__(self, renderer: BaseRenderer[Any], chat_template: str | None) -> None:
        self._renderer = renderer
        maybe_make_thread_pool(renderer.get_tokenizer(), copies=0)  # `Core` left this for later.
        self._chat_template = chat_template
        self._processing = threading.Lock()  # vLLM's image processor and its cache take turns.
        # vLLM copies the tokenizer for each caller that overlaps, though Jinja holds the GIL.
        self._templating = threading.Lock()

    def text(self, messages: list[Any], tools: list[Any] | None, kwargs: dict[str, Any]) -> str:
        with self._templating:
            prompt = self._apply(messages, tools, kwargs)
        if "prompt" not in prompt:
            raise UnsupportedError("This tokenizer_mode renders no text. Load with 'hf'.")
        return str(prompt["prompt"])

    def with_images(
        self,
        messages: list[Any],
        tools: list[Any] | None,
        kwargs: dict[str, Any],
        encode: Callable[[str], list[int]],
    ) -> TokenizedPrompt:
        if not self._renderer.mm_processor:
            raise UnsupportedError("This model takes only text. An image needs a vision model.")
        prompt = self._apply(messages, tools, kwargs)
        prompt["prompt_token_ids"] = encode(prompt.pop("prompt"))
        with self._processing, _as_input_error():
            # Past the engine's cache, so that the features hold their data for any engine.
            processed = self._renderer.process_for_engine(prompt, time.time(), skip_mm_cache=True)
        return tokenized(processed)

    def _apply(self, messages: list[Any], tools: list[Any] | None, kwargs: dict[str, Any]) -> Any:
        with _as_input_error():
            # The server passes tools through this model, which fixes the order of their keys.
            tools = tools and [ChatCompletionToolsParam(**tool).model_dump() for tool in tools]
            kwargs = {"add_generation_prompt": True, **kwargs, "tools": tools, "tokenize": False}
            params = ChatParams(chat_template=self._chat_template, chat_template_kwargs=kwargs)
            return self._renderer.render_messages(messages, params)[1]


@contextmanager
def _as_input_error() -> Iterator[None]:
    try:
        yield
    except (VLLMClientError, ValueError, TypeError, KeyError, OSError) as error:
        raise InputError(f"These messages cannot be rendered: {error}") from error
