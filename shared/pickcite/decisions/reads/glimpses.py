"""An answer from a reply's top log-probabilities, for a server that shows no others.

The model writes its reply, and each token that it could have written instead gives its probability
to the labels that begin so. What was not shown is never guessed at: it is spread evenly, within
the bounds that the list sets, and the answer says how much that is.
"""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pickcite.decisions.reads.questions import Answer
from pickcite.decisions.reads.strategies import Layout
from pickcite.engines.requests import Glimpse, Position

# A model may lay its JSON out in any way, or put it in a code block.
_LAYOUT_TOKENS = 16
_LOOSE_BLANKS = re.compile(rb"\s+(?!\w)|(?<!\w)\s+")


def schema_of(layout: Layout) -> dict[str, Any] | None:
    """Where each reply is a JSON object with one string, the schema that admits just those."""
    try:
        replies = [json.loads(layout.opening + label) for label in layout.labels.values()]
        [key] = {key for reply in replies for key in reply.keys()}  # noqa: SIM118
    except (ValueError, AttributeError):
        return None
    values = [reply.get(key) for reply in replies]
    if not all(isinstance(value, str) for value in values):
        return None
    properties = {key: {"type": "string", "enum": values}}
    return {
        "type": "object",
        "properties": properties,
        "required": [key],
        "additionalProperties": False,
    }


def most_tokens(layout: Layout) -> int:
    """A token has at least one byte."""
    longest = max(len((layout.opening + label).encode()) for label in layout.labels.values())
    return longest + _LAYOUT_TOKENS * bool(layout.opening)


def answer_of(layout: Layout, glimpse: Glimpse, *, whole: bool = False) -> Answer:
    """With `whole`, the label mass is that of entire labels, and not only of what parts them."""
    labels = {name: _squeezed(label.encode()) for name, label in layout.labels.items()}
    shares, live = dict.fromkeys(labels, 0.0), list(labels)
    share, chance = 1.0, 1.0  # Of the reply so far: given that it is a label, and outright.
    mass = unseen = 0.0
    on_label: bool | None = None

    def give(names: Sequence[str], amount: float) -> None:
        for name in names:
            shares[name] += amount / len(names)

    opening = _squeezed(layout.opening.encode())
    for position, texts in _steps(glimpse.positions, opening):
        chances = {token: math.exp(min(0, log)) for token, log in position.logprobs.items()}
        begun = {token: _begun(text, labels, live) for token, text in texts.items()}
        seen = {token: p for token, p in chances.items() if begun[token] and p}
        if on_label is None:
            on_label = max(chances, key=chances.__getitem__, default=None) in seen
        if not seen:
            chance = 0.0
            break
        unlisted = sorted(set(live).difference(*map(begun.__getitem__, seen)))
        rest = _unlisted(chances, len(unlisted))
        total = sum(seen.values()) + rest
        give(unlisted, share * rest / total)
        unseen += share * rest / total
        own = seen.pop(position.token, 0.0)
        for token, p in seen.items():
            give(begun[token], share * p / total)
            mass += chance * p
            unseen += share * p / total * (len(begun[token]) > 1)
        share, chance, live = share * own / total, chance * own, begun[position.token]
        if not own or (len(live) == 1 and (not whole or labels[live[0]] in texts[position.token])):
            break
    if on_label is None:
        chance = 0.0
    # Some servers garble a token that is half a character. The reply's text still tells.
    said = _begun(_after(opening, glimpse.text.encode()), labels, live)
    give(live := said or live, share)
    unseen += share * (len(live) > 1)
    return Answer(shares, min(1.0, mass + chance), bool(on_label), glimpse.usage, min(1.0, unseen))


def _steps(
    positions: Sequence[Position], opening: bytes
) -> Iterator[tuple[Position, dict[bytes, bytes]]]:
    """The positions past the opening, with what would follow the opening after each token."""
    written = b""
    for position in positions:
        before = _after(opening, written)
        if not opening or _after(opening, written + position.token) != before:
            texts = {t: _after(opening, written + t) for t in (*position.logprobs, position.token)}
            # A blank or an end of text tells nothing.
            yield position, {t: text if text != before else b"" for t, text in texts.items()}
        written += position.token


def _after(opening: bytes, reply: bytes) -> bytes:
    return _squeezed(reply).partition(opening)[2] if opening else _squeezed(reply)


def _begun(text: bytes, labels: Mapping[str, bytes], among: Sequence[str]) -> list[str]:
    """The labels that a reply with this start can be. "No." is "No", and "Not" is not."""

    def fits(label: bytes) -> bool:
        is_past = text.startswith(label) and not text[len(label) - 1 : len(label) + 1].isalnum()
        return is_past or label.startswith(text)

    return [name for name in among if fits(labels[name])] if text else []


def _unlisted(chances: Mapping[bytes, float], count: int) -> float:
    """The most that so many labels can hold, each being less likely than any listed token."""
    least = min(filter(None, chances.values()))
    left = 1 - sum(chances.values())
    # Rounding can leave nothing for them, though the last token in the list has something.
    return min(count * least, max(left, least))


def _squeezed(text: bytes) -> bytes:
    return _LOOSE_BLANKS.sub(b"", text)
