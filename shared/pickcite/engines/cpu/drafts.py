"""Guesses at a request's next tokens, taken from its own prompt and reply."""

from collections.abc import Sequence

import numpy as np

MAX_DRAFT = 7
"""A step of this many more tokens is still bound mostly by reading the weights."""


def draft(tokens: Sequence[int], most: int) -> list[int]:
    """What followed the longest, and then the latest, earlier occurrence of the last tokens.

    The longer the text has been copying, the likelier it goes on, so a draft is as long as its
    match.
    """
    ids = np.asarray(tokens)
    ends, matched = np.flatnonzero(ids[:-1] == ids[-1]), 1
    if not len(ends):
        return []
    while matched < MAX_DRAFT:
        longer = ends[ends >= matched]
        if not len(longer := longer[ids[longer - matched] == ids[-1 - matched]]):
            break
        ends, matched = longer, matched + 1
    return list(ids[ends[-1] + 1 :][: min(most, matched)].tolist())
