"""Keeps quotation marks only around text that a source really holds.

A grammar could force this, but xgrammar's `Substring` takes seconds to compile on long sources and
accepts "safe" out of "unsafe".
"""

import unicodedata
from collections.abc import Mapping, Sequence

import regex

from pickcite.citations.markdown import masked
from pickcite.citations.markers import SHAPE
from pickcite.text.terms import UNSPACED, flowed
from pickcite.verification import Source, Span

_MARKS = '"“”„«»「」『』'
_QUOTATION = regex.compile(
    rf"(?<![0-9])[{_MARKS}](?P<text>[^{_MARKS}]*)[{_MARKS}]"
    # Single marks count only where they cannot be apostrophes.
    r"|(?<![\w.,])['‘](?P<text>(?:[^'‘’]|(?<=\w)['’](?=\w))*+)['’](?!\w)"
    # An unpaired mark, unless it stands for inches.
    rf"|(?<![0-9])\"|[{_MARKS[1:]}]"
)
_SPACED_LETTER = rf"[^\W{UNSPACED}]"
_EDGE = rf"(?:(?<!{_SPACED_LETTER})|(?!{_SPACED_LETTER}))"
_HYPHENATION = r"(?:\xad\s*|[-‐]?[ \t]*\r?\n[ \t]*)?"
_LIGATURES = {"ffi": "ﬃ", "ffl": "ﬄ", "ff": "ﬀ", "fi": "ﬁ", "fl": "ﬂ"}
_LETTER = regex.compile(rf"{'|'.join(_LIGATURES)}|\X")


def verify(
    prose: str, sources: Mapping[int, Source], cited: Sequence[int]
) -> tuple[str, list[tuple[int, Span]]]:
    """The prose without its false quotation marks, and where in it each true quotation starts."""
    false, quotes = set[int](), []
    for match in _QUOTATION.finditer(masked(prose)):
        text = "" if match["text"] is None else prose[match.start("text") : match.end("text")]
        # A comma or a stop before the closing mark is the writer's own.
        core = flowed(regex.sub(rf" ?(?:{SHAPE})", "", text)).rstrip(",.;:，。")
        if regex.search(r"\w", core) and (quote := _find(core, sources, cited)):
            quotes.append((match.start() - len(false), quote))
        else:
            inner = (at for at in range(*match.span()) if match.string[at] in _MARKS)
            false |= {match.start(), match.end() - 1, *inner}
    return "".join(character for at, character in enumerate(prose) if at not in false), quotes


def _find(text: str, sources: Mapping[int, Source], cited: Sequence[int]) -> Span | None:
    words = (_HYPHENATION.join(map(_spellings, _LETTER.findall(word))) for word in text.split())
    pattern = regex.compile(_EDGE + r"\s++".join(words) + _EDGE, cache_pattern=False)
    for number in dict.fromkeys([*cited, *sources]):
        if match := pattern.search(sources[number].text):
            return Span(number, *match.span())
    return None


def _spellings(letter: str) -> str:
    forms = {letter, unicodedata.normalize("NFD", letter), _LIGATURES.get(letter, letter)}
    forms |= {"'", "’"} if letter in ("'", "’") else set()
    return f"(?:{'|'.join(map(regex.escape, sorted(forms)))})"
