"""Keeps quotation marks only around text that a source really holds.

A grammar could force this, but xgrammar's `Substring` takes seconds to compile on long sources and
accepts "safe" out of "unsafe".
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import regex

from pickcite.citations.markers import mask_code
from pickcite.citations.sources import Source

_MARKS = '"“”„«»「」『』'
_QUOTATION = regex.compile(
    rf"(?<![0-9])(?P<open>[{_MARKS}])(?P<text>[^{_MARKS}]*)(?P<close>[{_MARKS}])"
    # Single marks count only where they cannot be apostrophes.
    r"|(?<![\w.,])(?P<open>['‘])(?P<text>(?:[^'‘’]|(?<=\w)['’](?=\w))*+)(?P<close>['’])(?!\w)"
    # An unpaired mark, unless it stands for inches.
    rf"|(?<![0-9])\"|[{_MARKS[1:]}]"
)
_SPACED_LETTER = r"[^\W\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"


@dataclass(frozen=True)
class Quote:
    number: int
    start: int
    end: int


def verify(
    prose: str, sources: Mapping[int, Source], cited: Sequence[int]
) -> tuple[str, list[Quote]]:
    """Give each quotation its source's exact wording, or take its marks away."""
    pieces, quotes, position = [], [], 0
    for match in _QUOTATION.finditer(mask_code(prose)):
        pieces.append(prose[position : match.start()])
        position = match.end()
        if match["text"] is None:
            continue
        text = prose[match.start("text") : match.end("text")]
        core = text.strip().rstrip(",.;:，。")
        quote = _find(core, sources, cited) if regex.search(r"\w", core) else None
        if quote is None:
            pieces.append(regex.sub(f"[{_MARKS}]", "", text) if match["open"] in "'‘" else text)
            continue
        quotes.append(quote)
        exact = sources[quote.number].text[quote.start : quote.end]
        pieces.append(match["open"] + exact + match["close"] + text.strip()[len(core) :])
    return "".join([*pieces, prose[position:]]), quotes


def _find(text: str, sources: Mapping[int, Source], cited: Sequence[int]) -> Quote | None:
    words = r"\s{1,3}".join(regex.escape(word).replace("'", "['’]") for word in text.split())
    # Whole words only.
    edge = rf"(?:(?<!{_SPACED_LETTER})|(?!{_SPACED_LETTER}))"
    pattern = regex.compile(edge + words + edge, regex.IGNORECASE)
    for number in dict.fromkeys([*cited, *sources]):
        if match := pattern.search(sources[number].text):
            return Quote(number, match.start(), match.end())
    return None
