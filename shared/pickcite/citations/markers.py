"""Markers in text. The model always writes `[n]`; other styles are applied afterwards."""

from collections.abc import Iterable

import regex

from pickcite.citations.options import MarkerStyle

_FORMATS = {"bracket": "[{}]", "paren": "({})", "curly": "{{{}}}", "caret": "^{}"}
_LOOKALIKES = {
    "paren": (r"\((\d+)\)", r"( \1 )"),
    "curly": (r"\{(\d+)\}", r"{ \1 }"),
    "caret": (r"\^(\d)", r"^ \1"),
}

GROUP = r"(?: ?\[[0-9]{1,9}(?:, ?[0-9]{1,9})*\])+"
"""A run of markers. `[1, 2]` occurs only in answers that other models wrote."""

HALF_MARKER = regex.compile(r" ?\[[0-9]*\Z")

_CODE = regex.compile(r"```.*?(?:```|\Z)|`[^`\n]*(?:`|\Z)", regex.DOTALL)


def mask_code(text: str) -> str:
    """The text with the inside of its code blanked out, at the same offsets."""
    return _CODE.sub(
        lambda match: "`" + "x" * (len(match[0]) - 2) + "`" * (len(match[0]) > 1), text
    )


def split(text: str) -> tuple[list[str], list[list[int]]]:
    """The pieces of prose, and the numbers in each run of markers between two of them."""
    pieces, groups, position = [], [], 0
    for match in regex.finditer(GROUP, mask_code(text)):
        pieces.append(text[position : match.start()])
        groups.append([int(number) for number in regex.findall(r"[0-9]+", match[0])])
        position = match.end()
    return [*pieces, text[position:]], groups


def write(numbers: Iterable[int], style: MarkerStyle) -> str:
    return "".join(_FORMATS[style].format(number) for number in numbers)


def defuse(prose: str, style: MarkerStyle) -> str:
    """Space out prose that would pass for a marker in this style, such as "(9)" or "x^2"."""
    if style not in _LOOKALIKES:
        return prose
    pattern, spaced = _LOOKALIKES[style]
    masked = mask_code(prose)
    return regex.sub(
        pattern, lambda m: m.expand(spaced) if masked[m.start()] == m[0][0] else m[0], prose
    )
