"""The render path of vLLM in this process: the tokenizer's own template, and vLLM's for images."""

from collections.abc import Callable
from functools import cache
from typing import Any

from pickcite.prompts import Renderer
from pickcite.prompts.hub_template import HubTemplate, load_tokenizer
from pickcite.prompts.vocabulary import HubVocabulary, Vocabulary


def tokenizer_of(model: str, options: dict[str, Any]) -> tuple[Any, Vocabulary]:
    """This needs no weights, so a tokenizer that will not do is refused before they load."""
    hub = {
        "revision": options.get("tokenizer_revision") or options.get("revision"),
        "trust_remote_code": options.get("trust_remote_code", False),
        "token": options.get("hf_token"),
    }
    tokenizer = load_tokenizer(options.get("tokenizer") or model, hub)
    return tokenizer, HubVocabulary.of(tokenizer)


def renderer_of(
    tokenizer: Any,
    vocabulary: Vocabulary,
    chat_template: str | None,
    context_length: int,
    theirs: Callable[[], Any],
    *,
    takes_images: bool = True,
) -> Renderer:
    """`theirs` gives vLLM's renderer, which also finds a template that only a processor has."""

    @cache
    def template() -> Any:
        from pickcite.engines.vllm.template import VllmTemplate

        return VllmTemplate(theirs(), chat_template)

    is_own = chat_template or tokenizer.chat_template
    return Renderer(
        HubTemplate(tokenizer, chat_template) if is_own else lambda *chat: template().text(*chat),
        vocabulary,
        context_length,
        (lambda *chat: template().with_images(*chat)) if takes_images else None,
    )
