"""The CPU twin of sums.cu and walk.cu. It builds one row's tree at a time, which keeps the tree in cache."""

from typing import Any

import numpy as np

from evalstream_kernels.arrays import Array
from evalstream_kernels.draws import HEAVIEST
from evalstream_kernels.hashing import Identities, Stream, word
from evalstream_kernels.hashing.cpu import row_key, uniform
from evalstream_kernels.jit import inline, jit

_SMALLEST = 2.0**-1074


def walk(weights: Array, draws: int, replacement: bool, seed: np.uint64, identities: Identities, out: Array) -> bool:
    weights = weights.astype(np.promote_types(weights.dtype, np.float32), copy=False)  # Numba has no float16
    # The levels lie end to end, from the leaves to the root, each padded with zeros to whole families of four.
    sizes = [weights.shape[1]]
    while len(sizes) == 1 or sizes[-1] > 1:
        sizes.append(-(-sizes[-1] // 4))
    starts = np.cumsum([0] + [-(-size // 4) * 4 for size in sizes])
    tree = np.zeros(starts[-1])
    return _walk(weights, draws, replacement, seed, word(Stream.DRAWS), identities.array(), tree, starts, out)


@jit
def _walk(
    weights: Array,
    draws: int,
    replacement: bool,
    seed: np.uint64,
    stream: np.uint64,
    identities: Array,
    tree: Array,
    starts: Array,
    out: Array,
) -> bool:
    height = len(starts) - 2
    for i in range(len(weights)):
        valid = True
        for j in range(weights.shape[1]):
            tree[j] = weight = weights[i, j]
            valid &= (weight >= 0) & (weight <= HEAVIEST)
        if not valid:
            return False
        for level in range(height):
            _add_families(tree[starts[level] : starts[level + 1]], tree[starts[level + 1] :])

        key = row_key(seed, stream, identities[i])
        for draw in range(draws):
            total = tree[starts[height]]
            if total == 0:
                return False
            node, share = 0, _share(uniform(key, draw), total)
            for level in range(height - 1, -1, -1):
                child, share = _pick(tree, starts[level] + 4 * node, share)
                node = 4 * node + child
            out[i, draw] = node
            if not replacement:
                tree[node] = 0
                for level in range(height):
                    node >>= 2
                    tree[starts[level + 1] + node] = _sum(_family(tree, starts[level] + 4 * node))
    return True


@inline
def _family(nodes: Array, first: int) -> tuple[float, float, float, float]:
    at = np.uint64(first)  # an unsigned index skips Numba's test for negative ones
    return nodes[at], nodes[at + np.uint64(1)], nodes[at + np.uint64(2)], nodes[at + np.uint64(3)]


@inline
def _sum(family: tuple[float, float, float, float]) -> float:
    return family[0] + family[1] + family[2] + family[3]


@inline
def _add_families(children: Array, parents: Array) -> None:
    for parent in range(len(children) // 4):
        parents[parent] = _sum(_family(children, 4 * parent))


@inline
def _share(fraction: Any, total: float) -> Any:
    """Return `fraction` of `total`. Near the smallest float it must round down, or the first class would lose out."""
    return fraction * total if total > 2.0**-960 else np.floor(fraction * (total / _SMALLEST)) * _SMALLEST


@inline
def _pick(tree: Array, first: int, share: float) -> tuple[int, float]:
    """Return the last positive child that starts at or before `share`, and how far into that child `share` is."""
    family = _family(tree, first)
    child, rest, before = 0, share, family[0]
    for j in range(1, 4):
        reached = (family[j] > 0) & (before <= share)
        child = j if reached else child
        rest = share - before if reached else rest
        before += family[j]
    return child, rest
