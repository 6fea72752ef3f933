"""Myers' recurrence on tiles of 64 x 64 cells, one tile in each SIMD lane, and the walk back through its result.

Rows are reference tokens and columns are hypothesis tokens. Neighbouring cells differ by at most 1, so an edge of a
tile is two words: vp and vn mark the rows that are one more and one less than the row above, and hp and hn mark the
columns that are one more and one less than the column to their left.
"""

import numpy as np

from evalstream_kernels.arrays import Array
from evalstream_kernels.edits.simd import LANES, equal_bits, load, popcount, splat, store, where_less
from evalstream_kernels.jit import inline, jit

TILE = 64

# Rows of `tiles`, which has a column for each lane: the tile's edges, where its tokens start in the layers, and its
# number of columns (0 or less for an idle lane). The TILE rows from EQUAL on are scratch.
VP, VN, HP, HN, REFERENCE, HYPOTHESIS, WIDTH, EQUAL = range(8)


@inline
def new_tiles() -> Array:
    return np.zeros((EQUAL + TILE, LANES), np.int64)


@inline
def tile_count(tokens: int) -> int:
    return (tokens + TILE - 1) >> 6


@inline
def rise(plus: int, minus: int, cells: int) -> int:
    """Return the change in distance along the first `cells` cells of an edge."""
    mask = -1 if cells >= TILE else (1 << max(cells, 0)) - 1
    return int(popcount(plus & mask) - popcount(minus & mask))


@inline
def _match(layers: Array, tiles: Array) -> int:
    """Note, for each column of each tile, the rows that hold its token. Return the width of the widest tile."""
    widest = 0
    for lane in range(LANES):
        width = min(tiles[WIDTH, lane], TILE)
        widest = max(widest, width)
        if width <= 0:
            continue
        reference, hypothesis = tiles[REFERENCE, lane], tiles[HYPOTHESIS, lane]
        rows = load(layers, reference)
        for j in range(width):  # an unsigned index spares the test for a negative one
            tiles[EQUAL + j, lane] = equal_bits(rows, splat(layers[0, np.uint64(hypothesis + j)]))
        for layer in range(1, len(layers)):
            rows = load(layers, layer * layers.shape[1] + reference)
            for j in range(width):
                tiles[EQUAL + j, lane] &= equal_bits(rows, splat(layers[layer, np.uint64(hypothesis + j)]))
    return widest


@jit
def advance(layers: Array, tiles: Array, trace: Array) -> None:
    """Replace each tile's left and top edges by its right and bottom ones.

    If `trace` is not empty, `trace[j]` gets column j's hp and vp, for `walk`.
    """
    widest = _match(layers, tiles)
    vp, vn, width = load(tiles, VP * LANES), load(tiles, VN * LANES), load(tiles, WIDTH * LANES)
    hp_top, hn_top = load(tiles, HP * LANES), load(tiles, HN * LANES)
    hp_bottom, hn_bottom, one, last = splat(0), splat(0), splat(1), splat(TILE - 1)
    for j in range(widest):
        column = splat(j)
        equal = load(tiles, (EQUAL + j) * LANES)
        seeds = equal & vp
        hn_above = (vp + (hn_top >> column & one) + seeds) ^ seeds ^ vp  # the carries of this sum are hn, one row down
        free = hn_above | equal | vn  # cells that equal their diagonal neighbour
        hp = vn | ~(free | vp)
        hp_above = hp << one | hp_top >> column & one
        hp_bottom = hp_bottom | hp >> last << column
        hn_bottom = hn_bottom | (free & vp) >> last << column
        vp = where_less(column, width, hn_above | ~(free | hp_above), vp)
        vn = where_less(column, width, hp_above & free, vn)
        if len(trace):
            store(trace, 2 * j * LANES, hp)
            store(trace, (2 * j + 1) * LANES, vp)
    store(tiles, VP * LANES, vp)
    store(tiles, VN * LANES, vn)
    store(tiles, HP * LANES, hp_bottom)
    store(tiles, HN * LANES, hn_bottom)


@inline
def walk(trace: Array, stride: int, lane: int, i: int, j: int) -> tuple[int, int, int]:
    """Walk back from cell (i, j) until either index is -1. Return that cell and the number of diagonal steps.

    Each row of tiles takes `stride` columns of `trace`.
    """
    diagonals = 0
    while i >= 0 and j >= 0:
        at = np.uint64((i >> 6) * stride + j)
        inserts = trace[at, 0, lane] >> (i & 63) & 1
        deletes = trace[at, 1, lane] >> (i & 63) & 1 & ~inserts
        diagonals += 1 - inserts - deletes
        i -= 1 - inserts
        j -= 1 - deletes
    return i, j, diagonals
