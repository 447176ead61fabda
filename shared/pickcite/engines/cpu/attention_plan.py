"""What each query of a step may see."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class RequestSlots:
    """One request's part of a step: the last `queries` tokens of its context."""

    queries: int
    slots: NDArray[np.int64]
    """The cache slot of each token of the context, in order."""


@dataclass(frozen=True)
class AttentionPlan:
    slots: NDArray[np.int64]
    """Those of the leading requests with one query each, end to end."""
    bounds: NDArray[np.int64]
    keys: NDArray[np.int64]
    """For the other requests, rows of a slot and the half-open range of the queries that see it."""


def plan(spans: Sequence[RequestSlots], window: int | None, decode_apart: bool) -> AttentionPlan:
    if window is not None:
        # vLLM frees the blocks that have left the window, so their slots must not be read.
        spans = [
            RequestSlots(span.queries, span.slots[-(window + span.queries - 1) :]) for span in spans
        ]
    single = [span.slots for span in takewhile(lambda s: decode_apart and s.queries == 1, spans)]
    return AttentionPlan(
        np.concatenate([np.empty(0, np.int64), *single]),
        np.cumsum([0, *map(len, single)]),
        _keys(spans[len(single) :], window),
    )


def _keys(spans: Sequence[RequestSlots], window: int | None) -> NDArray[np.int64]:
    """A prefix that neighbouring requests share is listed once, and so is read once."""
    done, open_, start = [], np.empty((0, 3), np.int64), 0
    for span in spans:
        end = start + span.queries
        own = np.arange(end - len(span.slots), end)
        last = np.minimum(own + (window or len(span.slots)), end)
        keys = np.column_stack([span.slots, np.maximum(own, start), last])
        earlier, later = open_[: len(keys)], keys[: len(open_)]
        joined = (earlier[:, 0] == later[:, 0]) & (earlier[:, 2] == later[:, 1])
        later[joined, 1] = earlier[joined, 1]
        done += [earlier[~joined], open_[len(keys) :]]
        open_, start = keys, end
    return np.concatenate([*done, open_])
