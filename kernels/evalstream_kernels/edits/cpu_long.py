"""One long pair on the CPU: the lanes are LANES rows of tiles (a strip), each one tile behind the lane above it.

Only a band around the diagonal is computed. Cells outside it count as reached by insertions and deletions alone, so
every value is the cost of some path, and is exact on any cheapest path that stays inside.
"""

from typing import NamedTuple

import numpy as np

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
from evalstream_kernels.edits.simd import LANES
from evalstream_kernels.jit import inline, jit

_STRIP = LANES * TILE
_FIRST_MARGIN = 256


class Pair(NamedTuple):
    """Where the two sides start in the layers, and their lengths."""

    reference: int
    hypothesis: int
    m: int
    n: int


def solve_long(layers: Array, pair: Pair, counts: bool) -> tuple[int, int]:
    """Return the distance and, with `counts`, the diagonal steps.

    A path that strays k diagonals beyond those of the table's two corners costs at least `gap` + 2k. So the distance
    within a narrow band tells how wide a band holds every cheapest path.
    """
    shorter, gap = min(pair.m, pair.n), abs(pair.m - pair.n)
    if not shorter:
        return gap, 0
    margin = _FIRST_MARGIN if 4 * (gap + _STRIP) < shorter else shorter // 2  # a first band must be narrow to pay
    while True:
        tops = np.empty((-(-pair.m // _STRIP) if counts else 0, 2, tile_count(pair.n)), np.int64)
        distance = _forward(layers, pair, margin, tops)
        if (needed := min(distance - gap, shorter) // 2) <= margin:
            return distance, _backward(layers, pair, margin, tops) if counts else 0
        margin = needed


@inline
def _band(pair: Pair, margin: int, top: int) -> tuple[int, int]:
    """Return the range of tile columns to compute in the strip that starts at row `top`."""
    first = max(0, top + min(0, pair.n - pair.m) - margin) // TILE
    return first, tile_count(min(pair.n, top + _STRIP + max(0, pair.n - pair.m) + margin))


@jit
def _sweep(layers: Array, pair: Pair, top: int, first: int, stop: int, edge: Array, entries: Array) -> int:
    """Turn `edge` from a strip's top edge into its bottom edge, and return the rise down its right edge.

    If `entries` is not empty, it gets the left and top edges of each tile.
    """
    tiles, no_trace = new_tiles(), np.empty((0, 2, LANES), np.int64)
    used = min(LANES, tile_count(pair.m - top))
    for lane in range(used):
        tiles[VP, lane] = -1
        tiles[REFERENCE, lane] = pair.reference + top + lane * TILE
    for step in range(first, stop + used - 1):
        for lane in range(used):
            c = step - lane
            tiles[WIDTH, lane] = pair.n - c * TILE if first <= c < stop else 0
            if first <= c < stop:
                tiles[HYPOTHESIS, lane] = pair.hypothesis + c * TILE
                tiles[HP, lane], tiles[HN, lane] = edge[0, c], edge[1, c]
                if len(entries):
                    for side in range(HN + 1):
                        entries[c, lane, side] = tiles[side, lane]
        advance(layers, tiles, no_trace)
        for lane in range(used):
            if tiles[WIDTH, lane]:
                edge[0, step - lane], edge[1, step - lane] = tiles[HP, lane], tiles[HN, lane]
    total = 0
    for lane in range(used):
        total += rise(tiles[VP, lane], tiles[VN, lane], pair.m - top - lane * TILE)
    return total


@jit
def _forward(layers: Array, pair: Pair, margin: int, tops: Array) -> int:
    """Return the distance within the band. If `tops` is not empty, it gets each strip's top edge."""
    edge, no_entries = np.zeros((2, tile_count(pair.n)), np.int64), np.empty((0, LANES, HN + 1), np.int64)
    edge[0] = -1
    distance = pair.n  # at the right end of `edge`
    for top in range(0, pair.m, _STRIP):
        first, stop = _band(pair, margin, top)
        if len(tops):
            for c in range(first, stop):
                tops[top // _STRIP, 0, c], tops[top // _STRIP, 1, c] = edge[0, c], edge[1, c]
        distance += _sweep(layers, pair, top, first, stop, edge, no_entries)
    return distance


@jit
def _backward(layers: Array, pair: Pair, margin: int, tops: Array) -> int:
    """Count the walk's diagonal steps, computing each strip again from its top edge, then each tile on the way."""
    tiles, trace = new_tiles(), np.empty((TILE, 2, LANES), np.int64)
    entries = np.empty((tile_count(pair.n), LANES, HN + 1), np.int64)
    i, j, diagonals = pair.m - 1, pair.n - 1, 0
    while i >= 0 and j >= 0:
        top = i - i % _STRIP
        _sweep(layers, pair, top, _band(pair, margin, top)[0], j // TILE + 1, tops[top // _STRIP], entries)
        while i >= top and j >= 0:
            row, column = i - i % TILE, j - j % TILE
            for side in range(HN + 1):
                tiles[side, 0] = entries[column // TILE, (row - top) // TILE, side]
            tiles[REFERENCE, 0], tiles[HYPOTHESIS, 0] = pair.reference + row, pair.hypothesis + column
            tiles[WIDTH, 0] = j - column + 1
            advance(layers, tiles, trace)
            i, j, steps = walk(trace, 0, 0, i - row, j - column)
            i, j, diagonals = i + row, j + column, diagonals + steps
    return diagonals
