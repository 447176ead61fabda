"""The ways in which models lay JSON out."""

import json
import re
from dataclasses import dataclass

# Whole characters only: the first half of a surrogate pair waits for the second.
_WHOLE = re.compile(r'(?:[^"\\]|\\[^u]|\\u[dD][89abAB]..\\u....|\\u(?![dD][89abAB])....)*')
_TO_ESCAPE = re.compile(r"\[[^\]]*\]|\\x5cu|\\x22|\\x5c|\\x0a")
_ESCAPED = {r"\x5cu": r"\x5c\x5c?u", r"\x22": r"\x5c\x22", r"\x5c": r"\x5c\x5c", r"\x0a": r"\x5cn"}


@dataclass(frozen=True)
class Spelling:
    quoted: bool = False
    """Whether the JSON stands inside a JSON string, and so is escaped once more."""
    indent: int | None = None
    """With one, it may be spread over lines."""

    def escaped(self, text: str) -> str:
        return json.dumps(text, ensure_ascii=False)[1:-1] if self.quoted else text

    def unescaped(self, text: str) -> str:
        """As far as `text` has come, and no further than the string's end."""
        whole = _WHOLE.match(text) if self.quoted else None
        return str(json.loads(f'"{whole[0]}"', strict=False)) if whole else text

    def escaped_pattern(self, pattern: str) -> str:
        """Of one of our own expressions, which match quotes and backslashes outside classes."""
        return (
            _TO_ESCAPE.sub(lambda m: _ESCAPED.get(m[0], m[0]), pattern) if self.quoted else pattern
        )


ONE_LINE = Spelling()
