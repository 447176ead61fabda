"""The compiled attention against plain PyTorch, on steps of every shape."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

# These need the engine's libraries, and take some seconds to compile.
pytestmark = pytest.mark.model

KEY_HEADS, SIZE, SLOTS = 2, 16, 1000


@st.composite
def requests(draw):
    """Each is its count of queries and its slots, and may share a prefix with an earlier one."""
    free, made = list(np.random.default_rng(0).permutation(SLOTS)), []
    for _ in range(draw(st.integers(1, 6))):
        shared = draw(st.sampled_from(made))[1][: draw(st.integers(0, 80))] if made else []
        slots = [*shared, *(free.pop() for _ in range(draw(st.integers(1, 90))))]
        made.append((draw(st.just(1) | st.integers(1, len(slots))), slots))
    return made


def expected(query, entries, window, cap):
    import torch

    keys, values = entries.repeat_interleave(query.shape[1] // KEY_HEADS, 1).split(SIZE, -1)
    scores = torch.einsum("qhd,khd->hqk", query, keys)
    scores = (scores / cap).tanh() * cap if cap else scores
    back = torch.arange(len(keys))[-len(query) :, None] - torch.arange(len(keys))
    scores.masked_fill_((back < 0) | (back >= (window or len(keys))), -torch.inf)
    return torch.einsum("hqk,khd->qhd", scores.softmax(-1), values)


@pytest.mark.parametrize(
    ("dtype", "within"), [("float32", 1e-4), ("bfloat16", 2e-2), ("half", 3e-3)]
)
@given(
    made=requests(),
    group=st.sampled_from([1, 3, 4]),
    window=st.none() | st.integers(1, 50),
    cap=st.sampled_from([None, 2.0]),
)
def test_attention_matches_pytorch(engine, dtype, within, made, group, window, cap):
    import torch

    from pickcite.engines.cpu.attention import AttentionStep, RequestSlots, TorchAttention

    draw = {"generator": torch.Generator().manual_seed(0), "dtype": getattr(torch, dtype)}
    cache = torch.randn(SLOTS, KEY_HEADS, 2 * SIZE, **draw)
    counts = [count for count, _ in made]
    query = torch.randn(sum(counts), KEY_HEADS * group, SIZE, **draw)
    layer = TorchAttention(KEY_HEADS * group, SIZE, 1, KEY_HEADS, None, window, "auto", cap)
    step = AttentionStep([RequestSlots(count, np.array(slots)) for count, slots in made])
    found = layer.forward(None, query, None, None, cache[:, :, None], step, torch.empty_like(query))
    for (_, slots), own, result in zip(made, query.split(counts), found.split(counts), strict=True):
        right = expected(own.float(), cache[slots].float(), window, cap)
        assert (result - right).abs().max() < within
