"""Whether a model can be read, and which tokens its labels are, found by probing its template."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

from pickcite.decisions.reads import trie
from pickcite.engines import Engine
from pickcite.errors import InputError, UnsupportedError
from pickcite.prompts import Renderer, TokenizedPrompt
from pickcite.prompts.turns import Turns


class ReplyStart:
    """How every read's prompt ends, and what leads from there to the reply's text."""

    def __init__(self, renderer: Renderer) -> None:
        self._vocabulary, self.turns = renderer.vocabulary, Turns(renderer)
        try:
            first, second = (
                renderer.render([{"role": "user", "content": text}], None, no_thinking()).token_ids
                for text in ("x", "7")
            )
        except InputError as error:
            raise UnsupportedError(f"This model cannot be read. {error}") from error
        controls = set(self._vocabulary.control_ids.values())
        self._tail: list[int] = []
        for a, b in zip(reversed(first), reversed(second), strict=False):
            if a != b:
                break
            self._tail.insert(0, a)
            if a in controls:
                break
        form = renderer.reply_form(no_thinking())
        lead, self._space = form.no_thought + form.header, form.space
        self._lead = self._vocabulary.encode_on(lead)
        self._text = self._vocabulary.decode(self._tail) + lead
        self._ids = self._vocabulary.encode(self._text)
        self.tokens = lru_cache(maxsize=8192)(self.spelt)
        self.branches = lru_cache(maxsize=256)(self._branches)

    def reached_from(self, prompt: TokenizedPrompt) -> TokenizedPrompt:
        if prompt.token_ids[len(prompt.token_ids) - len(self._tail) :] != self._tail:
            raise InputError(
                "These instructions or chat_template_kwargs end the prompt differently (by "
                "turning thinking on, perhaps), so the labels' tokens are unknown."
            )
        return prompt.extended(self._lead) if self._lead else prompt

    def spelt(self, reply: str) -> tuple[int, ...]:
        """The tokens of a reply that starts with this text."""
        ids = self._vocabulary.encode(self._text + self._space + self._vocabulary.hide(reply))
        if ids[: len(self._ids)] != self._ids:
            raise UnsupportedError(
                f"This model cannot be read: {reply!r} merges with the end of its chat prompt."
            )
        return tuple(ids[len(self._ids) :])

    def _branches(self, opening: str, labels: tuple[str, ...]) -> list[trie.Branch]:
        spelt, start = [self.tokens(opening + label) for label in labels], self.tokens(opening)
        # A label can merge with the opening's last token, which then belongs to the label.
        while any(label[: len(start)] != start for label in spelt):
            start = start[:-1]
        return trie.branches(spelt, len(start))

    def check_single_tokens(self, labels: Sequence[str]) -> None:
        seen = set()
        for label in labels:
            tokens = self.tokens(label)
            if len(tokens) != 1 or tokens in seen:
                raise UnsupportedError(
                    f"This model cannot be read by letters: {label!r} is not one distinct token "
                    "after its chat prompt. Use strategy='names'."
                )
            seen.add(tokens)


_starts: WeakKeyDictionary[Engine, ReplyStart] = WeakKeyDictionary()


def reply_start(engine: Engine) -> ReplyStart:
    if engine not in _starts:
        _starts[engine] = ReplyStart(engine.renderer)
    return _starts[engine]


def is_probed(engine: Engine) -> bool:
    return engine in _starts


def no_thinking(chat_template_kwargs: dict[str, Any] | None = None) -> dict[str, Any]:
    options = {"enable_thinking": False, **(chat_template_kwargs or {})}
    if options["enable_thinking"] or options.get("thinking"):
        raise InputError("A read is the start of the reply, so thinking must be off.")
    return options
