"""Which requests of a step are attended together, and what each query may see.

Requests that decode are read where their keys lie. Of the rest, those that share a cached prefix
form one group, so that its keys are gathered once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
import torch
from numpy.typing import NDArray

# A call's fixed cost and the cost of gathering one key, both in query-key products.
_CALL_COST = 2048
_GATHER_COST = 8


@dataclass(frozen=True)
class Span:
    """One request's part of a step: the last `queries` tokens of its context."""

    queries: int
    slots: NDArray[np.int64]
    """The cache slot of each token of the context, in order."""


@dataclass(frozen=True)
class Group:
    rows: slice
    slots: torch.Tensor
    mask: torch.Tensor
    """Added to the scores: 0 where a query sees a slot (column), and -inf elsewhere.

    A query has a row for each of the heads that share a key head.
    """


@dataclass(frozen=True)
class Plan:
    slots: NDArray[np.int64]
    """Those of the leading requests with one query each, end to end."""
    bounds: NDArray[np.int64]
    groups: list[Group]


@dataclass(frozen=True)
class Shape:
    """What a plan depends on in a layer."""

    window: int | None
    heads_per_key: int
    dtype: torch.dtype
    decodes_in_place: bool


def plan(spans: Sequence[Span], shape: Shape) -> Plan:
    if (window := shape.window) is not None:
        # vLLM frees the blocks that have left the window, so their slots must not be read.
        spans = [Span(span.queries, span.slots[-(window + span.queries - 1) :]) for span in spans]
    single = [
        s.slots for s in takewhile(lambda s: shape.decodes_in_place and s.queries == 1, spans)
    ]
    groups, row = [], len(single)
    for members in _runs(spans[row:]):
        slots, mask = _visibility(members, window)
        rows = slice(row, row := row + len(mask))
        by_head = torch.from_numpy(mask).to(shape.dtype).repeat_interleave(shape.heads_per_key, 0)
        groups.append(Group(rows, torch.from_numpy(slots), by_head))
    end_to_end = np.concatenate([np.empty(0, np.int64), *single])
    return Plan(end_to_end, np.cumsum([0, *map(len, single)]), groups)


def _cost(queries: int, keys: int) -> int:
    return _CALL_COST + keys * (_GATHER_COST + queries)


def _runs(spans: Sequence[Span]) -> list[list[Span]]:
    """Join neighbours for as long as one call is cheaper than two."""
    runs: list[list[Span]] = []
    queries = keys = 0
    for span in spans:
        length = len(span.slots)
        if runs:
            previous = runs[-1][-1].slots
            overlap = min(length, len(previous))
            added = length - int(np.count_nonzero(span.slots[:overlap] == previous[:overlap]))
            apart = _cost(queries, keys) + _cost(span.queries, length)
            if _cost(queries + span.queries, keys + added) <= apart:
                runs[-1].append(span)
                queries, keys = queries + span.queries, keys + added
                continue
        runs.append([span])
        queries, keys = span.queries, length
    return runs


def _visibility(
    members: Sequence[Span], window: int | None
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    slots = np.unique(np.concatenate([span.slots for span in members]))
    mask = np.full((sum(span.queries for span in members), len(slots)), -np.inf, np.float32)
    row = 0
    for span in members:
        positions = np.arange(len(span.slots), dtype=np.int32)
        back = positions[-span.queries :, None] - positions
        seen = (back >= 0) if window is None else (back >= 0) & (back < window)
        columns = np.searchsorted(slots, span.slots)
        mask[row : row + span.queries, columns] = np.where(seen, np.float32(0), np.float32(-np.inf))
        row += span.queries
    return slots, mask
