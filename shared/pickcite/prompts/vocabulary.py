"""A tokenizer that keeps users' text apart from the template's control tokens.

Text that spells a control token is swapped for a random word before the template sees it, and
swapped back when the rendered prompt is encoded.
"""

import json
import re
import secrets
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

from tokenizers import Tokenizer

from pickcite.errors import UnsupportedError

# Some vocabularies also add runs of blanks or plain words, which are ordinary text.
TAG = re.compile(r"[<\[].+[>\]]")


class Markup(str):
    """Our own text, whose control tokens are meant. Users' text in it is already hidden."""


class Vocabulary(ABC):
    def __init__(self, control_ids: dict[str, int], printable: Collection[int]) -> None:
        self.control_ids = control_ids
        self.printable_control_ids = [id_ for id_ in control_ids.values() if id_ in printable]
        """Control tokens that decoding does not drop and grammars take for text, like `<think>`."""
        self._spellings = {id_: text for text, id_ in self.control_ids.items()}
        longest_first = sorted(self.control_ids, key=len, reverse=True)
        self._control = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")
        # Letters and digits only, to pass through `tojson`, `repr` and `trim` unchanged.
        self._nonce = secrets.token_hex(12)
        self._hidden = re.compile(rf"text{self._nonce}(\d+)x")

    def spells_control(self, text: str) -> bool:
        return self._control.search(text) is not None

    def first_control(self, text: str) -> str | None:
        found = self._control.search(text)
        return found[0] if found else None

    def encode_on(self, text: str) -> list[int]:
        """For text that goes on from a prompt: a tokenizer may add a space at a text's start."""
        anchor = next(iter(self.control_ids), "")
        return self.encode(anchor + text)[bool(anchor) :]

    def hide(self, value: Any) -> Any:
        """A copy of JSON-like `value` in which no string spells a control token."""
        if isinstance(value, Markup):
            return str(value)
        if isinstance(value, str):
            return self._control.sub(lambda m: f"text{self._nonce}{self.control_ids[m[0]]}x", value)
        if isinstance(value, Mapping):
            return {self.hide(key): self.hide(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.hide(item) for item in value]
        return value

    @property
    @abstractmethod
    def size(self) -> int: ...

    @property
    @abstractmethod
    def longest_token(self) -> int:
        """An upper bound on the characters that one token stands for."""

    @abstractmethod
    def encode(self, rendered: str) -> list[int]:
        """Control tokens in `rendered` become their ids, and what `hide` hid becomes text."""

    @abstractmethod
    def encode_prompt(self, text: str) -> list[int]:
        """A prompt that the caller templated, with the start token if the tokenizer adds one."""

    @abstractmethod
    def decode(self, token_ids: Sequence[int]) -> str: ...


class HubVocabulary(Vocabulary):
    """That of a `tokenizer.json`. It takes the tokenizer over: a copy costs a second and 0.1 GB."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        tokenizer.no_truncation()
        tokenizer.no_padding()
        self._tokenizer = tokenizer
        added = self._tokenizer.get_added_tokens_decoder()
        super().__init__(
            {t.content: id_ for id_, t in added.items() if t.special or TAG.fullmatch(t.content)},
            {id_ for id_, token in added.items() if not token.special},
        )

    @classmethod
    def of(cls, tokenizer: Any) -> Self:
        """From a Hugging Face tokenizer."""
        if (backend := getattr(tokenizer, "backend_tokenizer", None)) is None:
            raise UnsupportedError(
                f"pickcite needs a Hugging Face fast tokenizer; got a {type(tokenizer).__name__}. "
                "If the model ships a tokenizer.json, load it with tokenizer_mode='hf'."
            )
        return cls(backend)

    @cached_property
    def longest_token(self) -> int:
        return max(map(len, self._tokenizer.get_vocab()))

    @cached_property
    def size(self) -> int:
        return int(self._tokenizer.get_vocab_size())

    def encode(self, rendered: str) -> list[int]:
        if not self._hidden.search(rendered):
            return list(self._tokenizer.encode(rendered, add_special_tokens=False).ids)
        tokenizer, real_ids = self._renamed
        rendered = self._control.sub(lambda m: self._alias(m[0]), rendered)
        rendered = self._hidden.sub(lambda m: self._spellings[int(m[1])], rendered)
        ids = tokenizer.encode(rendered, add_special_tokens=False).ids
        return [real_ids.get(id_, id_) for id_ in ids]

    def encode_prompt(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text).ids)

    def decode(self, token_ids: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(token_ids), skip_special_tokens=False))

    def _alias(self, control: str) -> str:
        return f"<{self._nonce}:{self.control_ids[control]}>"

    @cached_property
    def _renamed(self) -> tuple[Tokenizer, dict[int, int]]:
        """The tokenizer with its control tokens under secret names, and its ids' real values.

        Renaming keeps each token's effect on the blanks around it, which splitting would lose.
        """
        spec = json.loads(self._tokenizer.to_str())
        for token in spec["added_tokens"]:
            if token["content"] in self.control_ids:
                token["content"] = self._alias(token["content"])
        tokenizer = Tokenizer.from_str(json.dumps(spec))
        new_ids = tokenizer.get_vocab()
        real_ids = {new_ids[token["content"]]: token["id"] for token in spec["added_tokens"]}
        return tokenizer, real_ids
