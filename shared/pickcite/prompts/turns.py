"""Renders many last turns after one history, with the template applied once."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache
from typing import Self

from pickcite.prompts.limits import check_input
from pickcite.prompts.messages import Message, TemplateArguments, image_url, parts_of
from pickcite.prompts.renderer import Renderer
from pickcite.prompts.tokenized import TokenizedPrompt

# A template that escapes or reflows a turn does not leave this whole.
_MARK = f"turn{secrets.token_hex(8)} \"<&\\ é'\n\n  {{x}}"
# The characters past a cut on which the tokens before it could depend.
_SEAM = 6


@dataclass(frozen=True)
class _Setting:
    key: str
    history: Sequence[Message] = field(compare=False)
    arguments: TemplateArguments = field(compare=False)

    @classmethod
    def of(cls, history: Sequence[Message], arguments: TemplateArguments) -> Self:
        """Some templates print the date."""
        return cls(repr((history, arguments, date.today())), history, arguments)


class Turns:
    def __init__(self, renderer: Renderer) -> None:
        self._renderer = renderer
        self._around = lru_cache(maxsize=16)(self._learn_around)
        self._start = lru_cache(maxsize=256)(self._encode_start)

    def render(
        self, history: Sequence[Message], text: str, arguments: TemplateArguments, shared: int = 0
    ) -> TokenizedPrompt:
        """The prompt with `text` as the user's turn. Its first `shared` characters will recur."""
        renderer, hide = self._renderer, self._renderer.vocabulary.hide
        check_input(text, "The prompt")
        around = self._around(_Setting.of(history, arguments))
        # Some templates trim a turn.
        if around is None or text != text.strip():
            return renderer.render([*history, {"role": "user", "content": text}], None, arguments)
        whole = around[0] + hide(text) + around[1]
        renderer.check_length(whole)
        cut = len(around[0]) + len(hide(text[:shared]))
        start = self._start(whole[: cut + _SEAM], cut) if shared else None
        ids = (
            renderer.vocabulary.encode(whole)
            if start is None
            else start + renderer.vocabulary.encode_on(whole[cut:])
        )
        renderer.check_fits(len(ids))
        return TokenizedPrompt(ids)

    def before(self, history: Sequence[Message], arguments: TemplateArguments) -> list[int]:
        """The ids up to the user's turn."""
        around = self._around(_Setting.of(history, arguments))
        return (around and self._start(around[0], len(around[0]))) or []

    def _learn_around(self, setting: _Setting) -> list[str] | None:
        """What the template writes before the turn's text, and after it."""
        messages = [*setting.history, {"role": "user", "content": _MARK}]
        chat = self._renderer.prepared(messages, None, setting.arguments)
        if any(image_url(part) for message in messages for part in parts_of(message)):
            return None
        around = self._renderer.template(*chat).split(_MARK)
        return around if len(around) == 2 else None

    def _encode_start(self, text: str, cut: int) -> list[int] | None:
        """The ids up to the cut, unless cutting there would change the ids."""
        vocabulary = self._renderer.vocabulary
        start = vocabulary.encode(text[:cut])
        is_clean = start + vocabulary.encode_on(text[cut:]) == vocabulary.encode(text)
        return start if is_clean else None
