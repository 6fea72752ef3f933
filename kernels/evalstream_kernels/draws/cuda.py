"""The launcher for sums.cu and walk.cu."""

import cupy as cp
import numpy as np

from evalstream_kernels.arrays import Array
from evalstream_kernels.draws import HEAVIEST
from evalstream_kernels.hashing import Identities, Stream, word
from evalstream_kernels.hashing.cuda import identity_arguments
from evalstream_kernels.launch import NULL, ctype, kernel

_THREADS = 256
_TEAM = 4
_ROWS_PER_TEAM = 4
_DRAWS_PER_TEAM = 4  # with replacement; they share the cost of the row's key


def walk(weights: Array, draws: int, replacement: bool, seed: np.uint64, identities: Identities, out: Array) -> bool:
    rows, classes = weights.shape
    bad = cp.zeros(1, np.int32)
    trees, height = _build_trees(weights, bad)
    teams = -(-draws // _DRAWS_PER_TEAM) if replacement else 1
    taken = NULL if replacement else cp.zeros((rows, -(-classes // 16), _TEAM), np.uint8)
    tree = (weights, np.int64(rows), np.int32(classes), trees, np.int64(trees.shape[1]), np.int32(height), taken)
    keys = (*identity_arguments(identities), seed, word(Stream.DRAWS))
    kernel("draws/walk.cu", "walk", WEIGHT=ctype(weights.dtype), REPLACEMENT=int(replacement))(
        _grid(rows * teams),
        (_THREADS,),
        (*tree, np.float64(HEAVIEST), *keys, np.int64(draws), np.int64(teams), out, np.int64(out.shape[1]), bad),
    )
    return not bad.get()[0]


def _build_trees(weights: Array, bad: Array) -> tuple[Array, int]:
    """Return each row's stored levels, laid out for walk.cu, and their number. The top one has at most 16 nodes."""
    rows, classes = weights.shape
    sizes = [classes]
    while sizes[-1] > 16:
        sizes.append(-(-sizes[-1] // 16))
    padded = [-(-size // 4) * 4 for size in sizes[1:]]
    trees = cp.empty((rows, sum(padded)), np.float64)
    together = _ROWS_PER_TEAM if rows >= _ROWS_PER_TEAM else 1
    children, stride, heaviest = weights, classes, HEAVIEST
    for level in range(len(padded)):
        parents = trees[:, sum(padded[level + 1 :]) :]
        below = (children, np.int64(stride), np.int32(sizes[level]))
        kernel("draws/sums.cu", "sums", WEIGHT=ctype(children.dtype), ROWS=together)(
            _grid(-(-rows // together) * sizes[level + 1]),
            (_THREADS,),
            (*below, parents, np.int64(trees.shape[1]), np.int64(rows), np.float64(heaviest), bad),
        )
        children, stride, heaviest = parents, trees.shape[1], np.inf
    return trees, len(padded)


def _grid(teams: int) -> tuple[int]:
    return (-(-teams * _TEAM // _THREADS),)
