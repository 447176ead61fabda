"""Named rules. Literals, `|`, groups and `?*+` are alike in every dialect, and the rest is here."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence

from pickcite.errors import InputError, UnsupportedError

_MAX_RULES = 20_000


class Rules(ABC):
    counts_far = True
    """Whether it is quick to count hundreds of anything, and not only of one character class."""
    _root, _is = "root", " ::="

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._lines: list[str] = []

    def text(self, root: str) -> str:
        return "\n".join([f"{self._root}{self._is} {root}", *self._lines])

    def rule(self, key: str, body: Callable[[], str], *, is_terminal: bool = False) -> str:
        """The name is given out before the body is built, so that a rule can recur."""
        if key not in self._names:
            if len(self._names) >= _MAX_RULES:
                raise InputError(f"The JSON schema needs more than {_MAX_RULES:,} grammar rules.")
            name = self._names[key] = f"{'T' if is_terminal else 'r'}{len(self._names)}"
            self._lines.append(f"{name}{self._is} {body()}")
        return self._names[key]

    def budgeted(self, body: str, tokens: int) -> str:
        """A rule that must end within so many of the model's tokens."""
        raise UnsupportedError("Only the xgrammar backend can enforce max_sentence_tokens.")

    @abstractmethod
    def regex(self, pattern: str, followed_by: str = "") -> str:
        """`followed_by` is a hint: the characters that can come next."""

    @abstractmethod
    def run_of(self, pieces: Sequence[str]) -> str:
        """Any number of the pieces that stand side by side."""


class Ebnf(Rules):
    """xgrammar's."""

    counts_far = False  # As of xgrammar 0.2.9.

    def budgeted(self, body: str, tokens: int) -> str:
        name = self._names[f"{tokens} {body}"] = f"T{len(self._names)}"
        self._lines.append(f"{name}[max_tokens={tokens}] ::= {body}")
        return name

    def regex(self, pattern: str, followed_by: str = "") -> str:
        # Told what follows, xgrammar compiles up to 80 times as fast.
        following = "".join(rf"\u{ord(character):04x}" for character in followed_by)
        return f"Regex({literal(pattern)})" + f" (= [{following}])" * bool(following)

    def run_of(self, pieces: Sequence[str]) -> str:
        return f"Substring({', '.join(map(literal, pieces))})"


class Lark(Rules):
    """llguidance's."""

    _root, _is = "start", ":"

    def regex(self, pattern: str, followed_by: str = "") -> str:
        return "/" + pattern.replace("/", r"\/") + "/"

    def run_of(self, pieces: Sequence[str]) -> str:
        return f"%regex {json.dumps({'substring_chunks': pieces})}"


def any_of(alternatives: Iterable[str]) -> str:
    return " | ".join(dict.fromkeys(alternatives))


def literal(text: str) -> str:
    # GBNF knows neither of JSON's \b and \f.
    return '"' + "".join(_ESCAPES.get(character, character) for character in text) + '"'


_ESCAPES = {chr(code): rf"\u{code:04x}" for code in range(32)}
_ESCAPES |= {"\n": r"\n", "\r": r"\r", "\t": r"\t", '"': r"\"", "\\": r"\\"}
