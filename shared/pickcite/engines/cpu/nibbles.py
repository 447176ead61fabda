"""Rounding weights to 4 bits, in the layout that `tiles` reads.

A weight is `scale * (step * nibble + OFFSET_UNIT * offset)`. Each RUN weights of a row share a step
and an offset of one byte each, and each GROUP a scale: 4.75 bits a weight in all.
"""

from typing import Any

import numpy as np

from pickcite.engines.cpu.primitives import Array, compiled, widened
from pickcite.engines.cpu.tiles import GROUP, OFFSET_UNIT, RUN, RUNS, STEP_BYTES, WIDTH

# With 16-bit inputs, a GROUP of products with weights up to this, and their rounding, fit 32 bits.
_LARGEST = 500
# Into how many steps a run's range is tried. More than 15 clip its extremes, to suit the rest.
_DIVISIONS = (14.5, 15.0, 15.5, 16.0, 16.5)


@compiled
def round_to_nibbles(rows: Array, weights: Array, scales: Array, index: int, count: int) -> None:
    """A thread's share of the blocks of `rows`, which are padded to whole blocks and groups."""
    blocks, groups, panels, _ = weights.shape
    values, fits = np.empty((RUNS, RUN), np.float32), np.empty((RUNS, 2), np.float32)
    for block in range(index, blocks, count):
        weights[block] = 0
        for output in range(panels * WIDTH):
            row = rows[block * panels * WIDTH + output]
            for group in range(groups):
                top = np.float32(1e-30)
                for run in range(RUNS):
                    for i in range(RUN):
                        values[run, i] = widened(row[group * GROUP + run * RUN + i])
                    step, low = fits[run] = _fit(values[run])
                    top = max(top, abs(low), abs(low + np.float32(15) * step))
                scale = scales[block, group, output] = top / np.float32(_LARGEST)
                _store(values, fits, scale, weights[block, group, output // WIDTH], output % WIDTH)


@compiled
def _fit(values: Array) -> tuple[Any, Any]:
    """The step and the lowest level with the least squared error."""
    f = np.float32
    least, most, total = values[0], values[0], f(0)
    for i in range(RUN):
        least, most, total = min(least, values[i]), max(most, values[i]), total + values[i]
    best, most_explained = (f(0), total / f(RUN)), f(0)
    for divisions in _DIVISIONS:
        per_step, middle = f(divisions) / max(most - least, f(1e-30)), (most + least) / f(2)
        levels, squares, products = f(0), f(0), f(0)
        for i in range(RUN):
            level = min(max(np.rint((values[i] - middle) * per_step + f(7.5)), f(0)), f(15))
            levels += level
            squares += level * level
            products += level * values[i]
        spread, shared = squares - levels * levels / f(RUN), products - levels * total / f(RUN)
        if spread > 0 and shared * shared / spread > most_explained:
            step, most_explained = shared / spread, shared * shared / spread
            best = step, (total - step * levels) / f(RUN)
    return best


@compiled
def _store(values: Array, fits: Array, scale: Any, panel: Array, output: int) -> None:
    f, half, lane = np.float32, output // (WIDTH // 2), output % (WIDTH // 2)
    levels = np.empty(RUN, np.uint8)
    for run in range(RUNS):
        step = np.rint(fits[run, 0] / scale)
        low = (fits[run, 1] + f(7.5) * fits[run, 0]) / scale - f(7.5) * step
        offset = np.rint(low / f(OFFSET_UNIT))
        panel[2 * run * WIDTH + output] = np.uint8(step)
        panel[(2 * run + 1) * WIDTH + output] = np.int8(offset)
        for i in range(RUN):
            level = (values[run, i] / scale - offset * f(OFFSET_UNIT)) / max(step, f(1))
            levels[i] = np.int32(min(max(np.rint(level), f(0)), f(15)))
        for i in range(RUN):
            at = STEP_BYTES + (run * RUN + i) // 4 * 2 * WIDTH + 4 * lane + i % 2 * 2 + i // 2 % 2
            panel[at] |= levels[i] << 4 * half
