"""A model's chat template applied as vLLM applies it, where vLLM is not at hand. No torch."""

import json
import logging
import re
from contextlib import suppress
from datetime import date
from functools import cache
from typing import Any, Self

from tokenizers import Tokenizer, models

from pickcite.errors import EngineError, InputError, UnsupportedError
from pickcite.prompts import downloads
from pickcite.prompts.messages import FIXED_DAY, Message, parts_of, text_of
from pickcite.prompts.renderer import Renderer
from pickcite.prompts.vocabulary import HubVocabulary

_NOW = re.compile(r"""strftime_now\((["'])(.*?)\1\)""")


def hub_renderer(
    name: str, context_length: int, chat_template: str | None = None, **options: Any
) -> Renderer:
    template = HubTemplate.named(name, chat_template, options)
    return Renderer(template, HubVocabulary.of(template.tokenizer), context_length)


class HubTemplate:
    def __init__(self, tokenizer: Any, chat_template: str | None) -> None:
        self.tokenizer, self._chat_template = tokenizer, chat_template
        self._takes_parts = cache(self._probe_parts)

    @classmethod
    def named(cls, name: str, chat_template: str | None, options: dict[str, Any]) -> Self:
        from huggingface_hub import is_offline_mode

        tokenizer, revision = load_tokenizer(name, options), options.get("revision")
        if chat_template is None and tokenizer.chat_template is None:
            downloads.check_fetched(name, revision, "tokenizer_config.json")
            if not is_offline_mode():  # Offline, nothing says whether the model has this file.
                downloads.check_fetched(name, revision, "chat_template.jinja")
            raise UnsupportedError(f"{name} has no chat template. Pass one as chat_template=.")
        return cls(tokenizer, chat_template)

    @classmethod
    def alone(cls, source: str | dict[str, str], **special_tokens: str) -> Self:
        """For a model whose tokenizer is elsewhere. `source` may hold several, by name."""
        fast, empty = _transformers().PreTrainedTokenizerFast, Tokenizer(models.BPE())
        return cls(fast(tokenizer_object=empty, chat_template=source, **special_tokens), None)

    def __call__(self, messages: list[Any], tools: list[Any] | None, kwargs: dict[str, Any]) -> str:
        try:
            tools = tools and [_tool(tool) for tool in tools]
            source = self.tokenizer.get_chat_template(self._chat_template, tools)
            if '"developer"' not in source and "'developer'" not in source:
                messages = _without_developer(messages)
            turns = [_turn(message, self._takes_parts(source)) for message in messages]
            return self._apply(turns, source, tools=tools, **kwargs)
        except Exception as error:  # A template is a program, and may raise anything.
            raise InputError(f"The chat template cannot render these messages: {error}") from error

    def _apply(self, turns: list[Any], source: str, **kwargs: Any) -> str:
        kwargs = {"add_generation_prompt": True, **kwargs, "tokenize": False}
        if day := kwargs.pop(FIXED_DAY, None):
            source = _NOW.sub(lambda now: repr(date.fromisoformat(day).strftime(now[2])), source)
        return str(self.tokenizer.apply_chat_template(turns, chat_template=source, **kwargs))

    def _probe_parts(self, source: str) -> bool:
        """Whether the template reads content as a list of parts."""
        turn = {"role": "user", "content": [{"type": "text", "text": "probe-text"}]}
        try:
            text = self._apply([turn], source)
        except Exception:
            return False
        return "probe-text" in text and "'probe-text'" not in text and '"probe-text"' not in text


def load_tokenizer(name: str, options: dict[str, Any]) -> Any:
    revision, auto = options.get("revision"), _transformers().AutoTokenizer
    try:
        # Mistral's own tokenizer has no template to learn from, so its files are converted.
        tokenizer = auto.from_pretrained(name, mistral_format=False, **options)
    except (OSError, ValueError) as error:
        downloads.check_cause(error, name, revision)
        raise EngineError(f"The tokenizer of {name} could not be loaded: {error}") from error
    downloads.check_vocabulary(tokenizer, name, revision)
    return tokenizer


def config_of(name: str, revision: str | None = None) -> dict[str, Any]:
    with suppress(OSError):  # A folder may hold the tokenizer alone.
        return dict(_transformers().PreTrainedConfig.get_config_dict(name, revision=revision)[0])
    return {}


def _transformers() -> Any:
    # transformers 5.25 warns as it is imported that PyTorch is missing. None is needed.
    logging.getLogger("transformers").addFilter(_not_about_torch)
    import transformers

    return transformers


def _not_about_torch(record: logging.LogRecord) -> bool:
    return "PyTorch was not found" not in record.getMessage()


def _tool(tool: dict[str, Any]) -> dict[str, Any]:
    """Templates print a tool whole, so its keys are those of a server, in that order."""
    given = tool["function"]
    function = {"name": given["name"]} | {k: given.get(k) for k in ("description", "parameters")}
    function |= {k: given[k] for k in ("strict", "defer_loading") if given.get(k) is not None}
    return {"type": "function", "function": function}


def _without_developer(messages: list[Message]) -> list[Message]:
    if all(message["role"] != "developer" for message in messages):
        return messages
    rules = [message for message in messages if message["role"] in ("system", "developer")]
    if rules == messages[:1]:
        return [{**rules[0], "role": "system"}, *messages[1:]]
    text = "\n\n".join(filter(None, map(_joined, rules)))
    return [{"role": "system", "content": text}, *(m for m in messages if m not in rules)]


def _joined(message: Message) -> str:
    return "\n".join(filter(None, map(text_of, parts_of(message))))


def _turn(message: Message, as_parts: bool) -> dict[str, Any]:
    role, texts = message["role"], map(text_of, parts_of(message))
    turn: dict[str, Any] = {"role": role, "content": _joined(message)}
    if as_parts:
        parts = [{"type": "text", "text": text} for text in texts]
        turn["content"] = "\n".join(part["text"] for part in parts) if role == "tool" else parts
    if role == "assistant" and message.get("tool_calls"):
        turn["tool_calls"] = [_call(call) for call in message["tool_calls"]]
    if role == "assistant" and message.get("reasoning") is not None:
        turn["reasoning"] = turn["reasoning_content"] = message["reasoning"]
    return turn | {key: message[key] for key in ("tool_call_id", "name") if key in message}


def _call(call: dict[str, Any]) -> dict[str, Any]:
    arguments = call["function"].get("arguments") or {}
    parsed = json.loads(arguments) if isinstance(arguments, str) else arguments
    return call | {"function": call["function"] | {"arguments": parsed}}
