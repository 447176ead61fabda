"""The chat template, applied by vLLM's own renderer."""

from typing import Any, cast

from vllm.config import ModelConfig
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionToolsParam
from vllm.exceptions import VLLMValidationError
from vllm.renderers import BaseRenderer, ChatParams
from vllm.tokenizers import cached_tokenizer_from_config

from pickcite.errors import InputError, UnsupportedError
from pickcite.prompts.vocabulary import Vocabulary


class VllmTemplate:
    def __init__(self, renderer: BaseRenderer[Any], chat_template: str | None) -> None:
        self._renderer = renderer
        self._chat_template = chat_template

    def __call__(self, messages: list[Any], tools: list[Any] | None, kwargs: dict[str, Any]) -> str:
        try:
            # The server passes tools through this model, which fixes the order of their keys.
            tools = tools and [ChatCompletionToolsParam(**tool).model_dump() for tool in tools]
            kwargs = {"add_generation_prompt": True, **kwargs, "tools": tools, "tokenize": False}
            params = ChatParams(chat_template=self._chat_template, chat_template_kwargs=kwargs)
            _, prompt = self._renderer.render_messages(messages, params)
        except (VLLMValidationError, ValueError, TypeError, KeyError) as error:
            raise InputError(f"The chat template cannot render these messages: {error}") from error
        return cast("dict[str, str]", prompt)["prompt"]


def vocabulary_of(config: ModelConfig) -> Vocabulary:
    backend = getattr(cached_tokenizer_from_config(config), "backend_tokenizer", None)
    if backend is None:
        raise UnsupportedError(
            f"pickcite needs a Hugging Face fast tokenizer for {config.model}. "
            "If the model ships a tokenizer.json, load it with tokenizer_mode='hf'."
        )
    return Vocabulary(backend.to_str())
