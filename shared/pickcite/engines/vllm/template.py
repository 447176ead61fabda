"""The chat template, applied by vLLM's own renderer."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from vllm.config import ModelConfig
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionToolsParam
from vllm.exceptions import VLLMClientError
from vllm.renderers import BaseRenderer, ChatParams, renderer_from_config
from vllm.tokenizers import cached_tokenizer_from_config

from pickcite.engines.vllm.config import create_render_config
from pickcite.engines.vllm.features import tokenized
from pickcite.errors import EngineError, InputError, PickciteError, UnsupportedError
from pickcite.prompts import Renderer, TokenizedPrompt, downloads
from pickcite.prompts.vocabulary import Vocabulary


def vocabulary_of(config: ModelConfig) -> Vocabulary:
    """This needs no weights, so a tokenizer that will not do is refused before they load."""
    tokenizer = cached_tokenizer_from_config(config)
    downloads.check_vocabulary(tokenizer, config.tokenizer, config.tokenizer_revision)
    return Vocabulary.of(tokenizer)


def renderer_of(
    theirs: BaseRenderer[Any], vocabulary: Vocabulary, chat_template: str | None
) -> Renderer:
    config, template = theirs.model_config, _Template(theirs, chat_template)
    return Renderer(
        template.text,
        vocabulary,
        config.max_model_len,
        template.with_images if theirs.mm_processor else None,
    )


def renderer_without_weights(model: str, options: dict[str, Any]) -> Renderer:
    chat_template = options.pop("chat_template", None)
    try:
        theirs = renderer_from_config(create_render_config(model, options))
    except PickciteError:
        raise
    except Exception as error:
        downloads.check_cause(error, options.get("tokenizer", model), options.get("revision"))
        raise EngineError(f"vLLM could not load the renderer of {model}: {error}") from error
    return renderer_of(theirs, vocabulary_of(theirs.model_config), chat_template)


class _Template:
    def __init__(self, renderer: BaseRenderer[Any], chat_template: str | None) -> None:
        self._renderer = renderer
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
