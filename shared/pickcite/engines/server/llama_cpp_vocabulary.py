"""The tokenizer inside a GGUF file. llama.cpp's server encodes, and decoding is done here."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

from pickcite.prompts.vocabulary import TAG, Vocabulary

Tokenize: TypeAlias = Callable[[dict[str, Any]], list[Any]]
"""From a body for `/tokenize` to the tokens in its reply."""

# Ordinary tokens seldom have signs on both sides of a word, and control tokens always do.
_BRACKETED = re.compile(r"[^\w\s].*\w.*[^\w\s]")


class GgufVocabulary(Vocabulary):
    def __init__(self, tokenize: Tokenize, size: int) -> None:
        self._tokenize = tokenize
        listed = tokenize({"content": list(range(size)), "with_pieces": True})
        pieces = (token["piece"] for token in listed)
        self._pieces = [one.encode() if isinstance(one, str) else bytes(one) for one in pieces]
        texts = {piece.decode(errors="ignore"): id_ for id_, piece in enumerate(self._pieces)}
        shaped = {text: id_ for text, id_ in texts.items() if _BRACKETED.fullmatch(text)}
        parsed, plain = (
            set(tokenize({"content": [*shaped], "parse_special": parses}))
            for parses in (True, False)
        )
        # llama.cpp parses the tokens that a model's authors added as text, even when told not to.
        controls = {
            text: id_
            for text, id_ in shaped.items()
            if id_ in parsed and (id_ not in plain or TAG.fullmatch(text))
        }
        super().__init__(controls, plain)
        self._encoded = lru_cache(maxsize=256)(self._encode)

    @property
    def size(self) -> int:
        return len(self._pieces)

    @cached_property
    def longest_token(self) -> int:
        return max(map(len, self._pieces))

    def encode(self, rendered: str) -> list[int]:
        return list(self._encoded(rendered)) if rendered else []

    def encode_on(self, text: str) -> list[int]:
        return self.encode(self._anchor + text)[len(self.encode(self._anchor)) :]

    def encode_prompt(self, text: str) -> list[int]:
        return self._tokenize({"content": text, "add_special": True})

    def decode(self, token_ids: Sequence[int]) -> str:
        return self.spelling(token_ids).decode(errors="replace")

    def spelling(self, token_ids: Sequence[int]) -> bytes:
        return b"".join(self._pieces[id_] for id_ in token_ids)

    def by_bytes(self, data: bytes) -> list[int]:
        return [self._bytes[byte] for byte in data if byte in self._bytes]

    @cached_property
    def _bytes(self) -> dict[int, int]:
        return {piece[0]: id_ for id_, piece in enumerate(self._pieces) if len(piece) == 1}

    @cached_property
    def _anchor(self) -> str:
        """SentencePiece adds a blank at a text's start and after a control token, but not here."""
        return "\n" if self.decode(self.encode("a")) != "a" else ""

    def _encode(self, rendered: str) -> list[int]:
        if not self._hidden.search(rendered):
            return self._tokenize({"content": rendered})
        content, position = list[str | int](), 0
        for control in self._control.finditer(rendered):
            content += [*self._as_text(rendered[position : control.start()])]
            content.append(self.control_ids[control[0]])
            position = control.end()
        content += self._as_text(rendered[position:])
        return self._tokenize({"content": content, "parse_special": False})

    def _as_text(self, text: str) -> list[str]:
        """Unhidden, and cut inside each token that would be parsed all the same."""
        first, *rest = self._hidden.split(text)
        fragments = [first]
        for id_, after in zip(map(int, rest[::2]), rest[1::2], strict=True):
            spelling = self._spellings[id_]
            fragments[-1] += spelling[0]
            if id_ in self.printable_control_ids:
                fragments.append("")
            fragments[-1] += spelling[1:] + after
        return [fragment for fragment in fragments if fragment]
