"""Many draws without replacement at once, in array operations that both devices share.

Each class arrives after an exponential time divided by its weight. The order of arrival has the distribution of
successive draws without replacement.
"""

import math

import numpy as np

from evalstream_kernels.arrays import Array, as_float64, device_of, namespace
from evalstream_kernels.hashing import Identities, Stream, hash_numbers, uniforms

_NEVER = 2**63 - 1
_BLOCK_WEIGHTS = {"cpu": 2**15, "gpu": 2**24}


def finish(weights: Array, done: int, seed: int, identities: Identities, drawn: Array) -> bool:
    """Fill `drawn[:, done:]` from the classes not in `drawn[:, :done]`. Return False if a row runs out of them."""
    xp = namespace(weights)
    rows, classes = weights.shape
    # Each row's classes get a run of identities that starts at a random place.
    starts = hash_numbers(identities.array())
    size = _BLOCK_WEIGHTS[identities.device]
    step = max(1, size // classes)
    for first in range(0, rows, step):
        block = slice(first, first + step)
        times = xp.empty(weights[block].shape, np.int64)
        for low in range(0, classes, size):
            cells = starts[block, None] + xp.arange(low, min(low + size, classes), dtype=np.uint64)
            chances = uniforms(Identities(cells.size, identities.device, values=cells.ravel()), seed, 0, Stream.RACE)
            times[:, low : low + size] = _arrival_times(weights[block, low : low + size], chances.reshape(cells.shape))
        row = xp.arange(len(times))[:, None]
        times[row, drawn[block, :done]] = _NEVER
        order = _earliest(times, drawn.shape[1] - done)
        if (times[row, order[:, -1:]] == _NEVER).any():
            return False
        drawn[block, done:] = order
    return True


def _earliest(times: Array, count: int) -> Array:
    """Return the positions of each row's lowest times, in order. The lower position wins a tie."""
    if device_of(times) == "cpu":
        # NumPy's unstable selection and sort use SIMD, and are right unless a tie shows.
        few = np.argpartition(times, count, axis=1)[:, : count + 1]
        few = np.take_along_axis(few, np.take_along_axis(times, few, 1).argsort(axis=1), 1)
        if np.diff(np.take_along_axis(times, few, 1), axis=1).all():
            return few[:, :count]
    return namespace(times).argsort(times, axis=1, kind="stable")[:, :count]


def _arrival_times(weights: Array, chances: Array) -> Array:
    """Return int64 values that order as -log(chances) / weights does, even where that is beyond float64's range."""
    xp = namespace(weights)
    mantissa, exponent = xp.frexp(as_float64(weights))
    weightless = mantissa == 0
    times = (-_log(chances) / (mantissa + weightless)).view(np.int64)
    # A float's bits are its biased exponent above 52 bits of mantissa.
    return xp.where(weightless, _NEVER, times - (1023 << 52) - (exponent.astype(np.int64) << 52))


def _log(x: Array) -> Array:
    """Return log(x) to 15 digits by arithmetic alone: the two devices' own logarithms differ in the last bit."""
    xp = namespace(x)
    exponent = xp.frexp(x * math.sqrt(0.5))[1]
    near_one = xp.ldexp(x, -exponent)
    ratio = (near_one - 1) / (near_one + 1)
    square = ratio * ratio
    series = xp.zeros_like(x)
    for odd in range(19, 0, -2):  # log((1 + r) / (1 - r)) = 2 (r + r^3 / 3 + r^5 / 5 + ...)
        series *= square
        series += 2 / odd
    return series * ratio + exponent * math.log(2)
