"""Multinomial draws from each row of a matrix of weights, identical on both devices.

A row's weights are the leaves of a tree in which each node is the float64 sum of four children, added left to right.
Both devices make the same additions in the same order, so they round alike. A draw takes a uniform share of the root
and walks down to the leaf that holds it. Without replacement, that leaf becomes zero and its ancestors are added up
afresh. Nothing is subtracted from a sum, so light weights keep their precision once the heavy ones are gone.
"""

import numpy as np

from evalstream_kernels.arrays import Array, BadValueError, backend, namespace, require
from evalstream_kernels.draws import race
from evalstream_kernels.hashing import Identities, word

_MAX_CLASSES = 2**30

HEAVIEST = 2.0**993
"""The largest weight that a tree takes: a full row of them has a finite sum."""

_TREE_DRAWS = 1024
"""Without replacement each walk waits for the last, so draws beyond this many are made all at once, by a race."""


def multinomial(weights: Array, draws: int, replacement: bool, seed: int, identities: Identities) -> Array:
    """Return int64[n, draws]: classes drawn from each row of unnormalised weights[n, classes], in the order drawn.

    A draw depends only on the seed, its row's identity and weights, and its number, so asking for more draws extends
    the same sequence. A zero weight is never drawn. Each class's chance is right to within about 1e-15.

    Bad values are a negative, NaN or infinite weight, a row with no positive weight and, without replacement, a row
    with fewer positive weights than draws.
    """
    require("weights", weights, "biuf", (None, None), weights)
    identities.require_match(weights)
    rows, classes = weights.shape
    if draws < 0 or classes > _MAX_CLASSES:
        raise ValueError(f"draws must be at least 0 and classes at most 2^30; got {draws} and {classes}")
    xp = namespace(weights)
    if not rows or not draws:
        return xp.empty((rows, draws), np.int64)
    needed = 1 if replacement else draws
    if classes >= needed:
        drawn = xp.empty((rows, draws), np.int64)
        walks = draws if replacement else min(draws, _TREE_DRAWS)
        walk = backend(__name__, weights).walk
        arguments = (walks, needed == 1, word(seed), identities, drawn)
        valid = walk(weights, *arguments) or (weights.dtype == np.float64 and walk(_lightened(weights), *arguments))
        if valid and (walks == draws or race.finish(weights, walks, seed, identities, drawn)):
            return drawn
    raise BadValueError(f"weights must be finite and not negative, with at least {needed} above zero in each row")


def _lightened(weights: Array) -> Array:
    """Scale down the rows that hold a weight above `HEAVIEST`.

    A power of two changes no ratio, except among weights below 1e-298 in such a row, which lose bits but stay positive.
    """
    xp = namespace(weights)
    scaled = weights * xp.where(weights.max(axis=1, keepdims=True) > HEAVIEST, 2.0**-31, 1.0)
    return xp.where(scaled == 0, xp.sign(weights) * 2.0**-1074, scaled)
