"""Attention as compiled loops that read keys and values where they lie in the cache.

Queries and results are [tokens, heads, size], and the cache is [slots, key heads, key + value].
Each loop does its share of the jobs, for `threads.share_out`.
"""

import numpy as np

from pickcite.engines.cpu.primitives import (
    LANES,
    ROWS,
    Array,
    compiled,
    exp,
    multiply_add,
    narrowed,
    widened,
)

# The keys that are taken at a time, so that their scores stay in the first-level cache.
_BLOCK = 32
_UNSEEN = np.float32(-1e30)


@compiled
def attend_one_each(
    queries: Array,
    cache: Array,
    slots: Array,
    bounds: Array,
    scale: float,
    out: Array,
    thread: int,
    threads: int,
) -> None:
    """For decoding: query `r` sees `slots[bounds[r]:bounds[r + 1]]`."""
    key_heads = cache.shape[1]
    group = queries.shape[1] // key_heads
    for job in range(thread, (len(bounds) - 1) * key_heads, threads):
        request, head = divmod(job, key_heads)
        own, first = slots[bounds[request] : bounds[request + 1]], head * group
        _attend_one(
            queries[request, first : first + group], cache, head, own, scale, out[request, first:]
        )


@compiled
def _attend_one(
    stored: Array, cache: Array, head: int, slots: Array, scale: float, out: Array
) -> None:
    group, size = stored.shape
    queries, sums = np.empty((group, size), np.float32), np.zeros((group, size), np.float32)
    weights = np.empty((group, len(slots)), np.float32)
    for g in range(group):
        for i in range(size):
            queries[g, i] = widened(stored[g, i]) * scale
    for j in range(len(slots)):
        key = cache[slots[j], head]
        for g in range(group):
            query, score = queries[g], np.float32(0)
            for i in range(size):
                score += query[i] * widened(key[i])
            weights[g, j] = score
    for g in range(group):
        row, top, total = weights[g], _UNSEEN, np.float32(0)
        for score in row:
            top = max(top, score)
        for j in range(len(row)):
            row[j] = exp(row[j] - top)
            total += row[j]
        for j in range(len(row)):
            row[j] /= total
    for j in range(len(slots)):
        value = cache[slots[j], head, size:]
        for g in range(group):
            summed, weight = sums[g], weights[g, j]
            for i in range(size):
                summed[i] += weight * widened(value[i])
    for g in range(group):
        for i in range(size):
            out[g, i] = narrowed(sums[g, i], out)


@compiled
def attend_in_tiles(
    queries: Array,
    cache: Array,
    keys: Array,
    scale: float,
    soft_cap: float,
    out: Array,
    thread: int,
    threads: int,
) -> None:
    """Each of `keys` is a slot, and the half-open range of the queries that see it.

    A tile is LANES pairs of a query and a head, all of one key head, each in a vector's lane.
    """
    tokens, heads, size = queries.shape
    key_heads = cache.shape[1]
    group = heads // key_heads
    tile, seen = np.zeros((size, LANES), np.float32), np.empty((len(keys), 3), np.int64)
    for job in range(thread, -(-tokens * group // LANES) * key_heads, threads):
        start, head = job // key_heads * LANES, job % key_heads
        lanes, count = min(LANES, tokens * group - start), 0
        for k in range(len(keys)):
            first, end = max(keys[k, 1] * group - start, 0), min(keys[k, 2] * group - start, lanes)
            if first < end:
                seen[count, 0], seen[count, 1], seen[count, 2] = keys[k, 0], first, end
                count += 1
        for lane in range(lanes):
            token, g = divmod(start + lane, group)
            for i in range(size):
                tile[i, lane] = widened(queries[token, head * group + g, i]) * np.float32(scale)
        sums = _attend_tile(tile, cache, head, seen[:count], np.float32(soft_cap))
        for lane in range(lanes):
            token, g = divmod(start + lane, group)
            for i in range(size):
                out[token, head * group + g, i] = narrowed(sums[i, lane], out)


@compiled
def _attend_tile(tile: Array, cache: Array, head: int, seen: Array, soft_cap: float) -> Array:
    """A softmax in one pass: what is summed so far fades whenever a higher score turns up."""
    size = len(tile)
    entries, scores = np.zeros((_BLOCK, 2 * size), np.float32), _lines(_BLOCK)
    keys, values, queries, sums = entries[:, :size], entries[:, size:].T, _lines(size), _lines(size)
    queries[:] = tile
    top, total = np.full(LANES, _UNSEEN), np.zeros(LANES, np.float32)
    fade = np.empty(LANES, np.float32)
    for start in range(0, len(seen), _BLOCK):
        count = min(_BLOCK, len(seen) - start)
        for j in range(count):
            slot = seen[start + j, 0]
            for i in range(2 * size):
                entries[j, i] = widened(cache[slot, head, i])
            for lane in range(LANES):
                scores[j, lane] = 0
        for row in range(0, count, ROWS):
            multiply_add(scores, keys, queries, row, size)
        if soft_cap:
            scores[:count] = np.tanh(scores[:count] / soft_cap) * soft_cap
        for lane in range(LANES):
            fade[lane] = top[lane]
        for j in range(count):
            for lane in range(seen[start + j, 1]):
                scores[j, lane] = -np.inf
            for lane in range(seen[start + j, 2], LANES):
                scores[j, lane] = -np.inf
            for lane in range(LANES):
                top[lane] = max(top[lane], scores[j, lane])
        for lane in range(LANES):
            fade[lane] = exp(fade[lane] - top[lane])
            total[lane] *= fade[lane]
        for j in range(count):
            for lane in range(LANES):
                score = scores[j, lane]
                scores[j, lane] = exp(score - top[lane]) if score > _UNSEEN else np.float32(0)
                total[lane] += scores[j, lane]
        for i in range(size):
            for lane in range(LANES):
                sums[i, lane] *= fade[lane]
        for row in range(0, size, ROWS):
            multiply_add(sums, values, scores, row, count)
    result: Array = sums / total
    return result


@compiled
def _lines(count: int) -> Array:
    """[count, LANES] zeros that start on a cache line, so that no vector straddles two."""
    flat = np.zeros(count * LANES + 16, np.float32)
    skip = (64 - np.int64(flat.ctypes.data % 64)) // 4
    return flat[skip : skip + count * LANES].reshape(count, LANES)
