"""Short pairs on the CPU: pairs of like size share a vector, one in each lane."""

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from evalstream_kernels.arrays import Array
from evalstream_kernels.edits.cpu_tile import (
    HN,
    HP,
    HYPOTHESIS,
    REFERENCE,
    TILE,
    VN,
    VP,
    WIDTH,
    advance,
    new_tiles,
    rise,
    tile_count,
    walk,
)
from evalstream_kernels.edits.simd import LANES, equal_bits, load, splat, store, where_less
from evalstream_kernels.jit import inline, jit

SHORT = 2048
"""The most tokens on either side of a short pair."""

_WIDTH_CLASSES = SHORT // 8 + 1
_CLASSES = (SHORT // TILE + 1) * _WIDTH_CLASSES


@inline
def _differences(layers: Array, reference: int, hypothesis: int) -> int:
    """Return a bit for each of TILE tokens from two positions on, set where they differ."""
    same = -1
    for layer in range(len(layers)):
        start = layer * layers.shape[1]
        same &= equal_bits(load(layers, start + reference), load(layers, start + hypothesis))
    return ~same


@jit
def trim(layers: Array, offsets: Array, counts: bool) -> Array:
    """Return, for each pair less its common ends: the starts of its two sides, then their lengths.

    With `counts` a common suffix stays, since the walk back starts there and may break a tie by leaving it.
    """
    rows = len(offsets) // 2
    pairs = np.empty((rows, 4), np.int64)
    for row in range(rows):
        reference, hypothesis = offsets[row], offsets[rows + row]
        m, n = offsets[row + 1] - reference, offsets[rows + row + 1] - hypothesis
        same = TILE
        while same == TILE:
            same = min(trailing_zeros(_differences(layers, reference, hypothesis)), m, n)
            reference, hypothesis, m, n = reference + same, hypothesis + same, m - same, n - same
        same = 0 if counts else TILE
        while same == TILE:
            same = min(leading_zeros(_differences(layers, reference + m - TILE, hypothesis + n - TILE)), m, n)
            m, n = m - same, n - same
        pairs[row, 0], pairs[row, 1], pairs[row, 2], pairs[row, 3] = reference, hypothesis, m, n
    return pairs


@inline
def _size_class(m: int, n: int) -> int:
    return tile_count(m) * _WIDTH_CLASSES + (n >> 3) if max(m, n) <= SHORT else _CLASSES


@jit
def by_size(pairs: Array) -> tuple[Array, Array]:
    """Return the rows of the short pairs in order of size, and the rows of the others."""
    starts = np.zeros(_CLASSES + 2, np.int64)
    for row in range(len(pairs)):
        starts[_size_class(pairs[row, 2], pairs[row, 3]) + 1] += 1
    for size in range(_CLASSES):
        starts[size + 1] += starts[size]
    short = starts[_CLASSES]
    order = np.empty(len(pairs), np.int64)
    for row in range(len(pairs)):
        size = _size_class(pairs[row, 2], pairs[row, 3])
        order[starts[size]] = row
        starts[size] += 1
    return order[:short], order[short:]


@jit
def solve_short(layers: Array, pairs: Array, order: Array, counts: bool, results: Array) -> None:
    """For each row in `order`, put its distance in `results[0]` and, with `counts`, its diagonals in `results[1]`."""
    tiles = new_tiles()
    lanes = np.zeros((5, LANES), np.int64)
    references, hypotheses, m, n, distances = lanes[0], lanes[1], lanes[2], lanes[3], lanes[4]
    tops = np.empty((SHORT // TILE, 2, LANES), np.int64)
    trace = np.empty((SHORT * SHORT // TILE if counts else 0, 2, LANES), np.int64)
    for first in range(0, len(order), LANES):
        used = min(LANES, len(order) - first)
        height = width = 0
        for lane in range(LANES):
            for field in range(4):
                lanes[field, lane] = pairs[order[first + lane], field] if lane < used else 0
            distances[lane] = n[lane]
            height, width = max(height, m[lane]), max(width, n[lane])
        for r in range(tile_count(height)):
            store(tiles, VP * LANES, splat(-1))
            store(tiles, VN * LANES, splat(0))
            store(tiles, REFERENCE * LANES, load(references, 0) + splat(r * TILE))
            for c in range(tile_count(width)):
                store(tiles, HP * LANES, load(tops, 2 * c * LANES) if r else splat(-1))
                store(tiles, HN * LANES, load(tops, (2 * c + 1) * LANES) if r else splat(0))
                store(tiles, HYPOTHESIS * LANES, load(hypotheses, 0) + splat(c * TILE))
                columns = load(n, 0) + splat(-c * TILE)
                store(tiles, WIDTH * LANES, where_less(splat(r * TILE), load(m, 0), columns, splat(0)))
                advance(layers, tiles, trace[r * width + c * TILE :])
                store(tops, 2 * c * LANES, load(tiles, HP * LANES))
                store(tops, (2 * c + 1) * LANES, load(tiles, HN * LANES))
            for lane in range(used):
                distances[lane] += rise(tiles[VP, lane], tiles[VN, lane], m[lane] - r * TILE)
        for lane in range(used):
            results[0, order[first + lane]] = distances[lane]
            if counts:
                results[1, order[first + lane]] = walk(trace, width, lane, m[lane] - 1, n[lane] - 1)[2]
