"""The CPU twin of values.cu, random.cu and mix.cuh."""

from typing import Any

import numpy as np

from evalstream_kernels.arrays import Array, Ragged
from evalstream_kernels.hashing import Identities, Stream, word
from evalstream_kernels.jit import inline, jit

# Each kind of value is hashed under its own key, so that -1 and 2^64 - 1 differ although their bits agree.
_NATURAL, _NEGATIVE, _FLOAT, _TEXT = range(4)
_NAN_BITS = 0x7FF8000000000000


@inline
def mix(key: Any, counter: Any) -> np.uint64:
    # Numba adds signed to unsigned integers as floats, hence the casts.
    z = np.uint64(key) + (np.uint64(counter) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inline
def row_key(seed: np.uint64, stream: np.uint64, identity: np.uint64) -> np.uint64:
    return mix(mix(mix(0, seed), stream), identity)


@inline
def uniform(key: np.uint64, draw: Any) -> np.float64:
    return np.int64((mix(key, draw) >> np.uint64(11)) | np.uint64(1)) * 2.0**-53


def hash_numbers(values: Array) -> Array:
    out = np.empty(len(values), np.uint64)
    if values.dtype.kind == "f":
        _hash_floats(values.astype(np.float64, copy=False), out)
    else:
        _hash_integers(values.astype(np.int64, copy=False), values.dtype.kind == "i", out)
    return out


@jit
def _hash_integers(values: Array, signed: bool, out: Array) -> None:
    for i in range(len(out)):
        out[i] = mix(mix(0, _NEGATIVE if signed and values[i] < 0 else _NATURAL), values[i])


@jit
def _hash_floats(values: Array, out: Array) -> None:
    bits = values.view(np.int64)
    for i in range(len(out)):
        x = values[i]
        if x != np.floor(x) or not -(2.0**63) <= x < 2.0**64:
            out[i] = mix(mix(0, _FLOAT), bits[i] if x == x else _NAN_BITS)
        elif x < 0:
            out[i] = mix(mix(0, _NEGATIVE), np.int64(x))
        else:
            out[i] = mix(mix(0, _NATURAL), np.uint64(x))


def hash_text(text: Ragged) -> Array:
    out = np.empty(len(text), np.uint64)
    _hash_text(text.values, text.offsets.astype(np.int64, copy=False), out)
    return out


@jit
def _hash_text(text: Array, offsets: Array, out: Array) -> None:
    for i in range(len(out)):
        begin, end = offsets[i], offsets[i + 1]
        key = mix(mix(0, _TEXT), end - begin)
        for at in range(begin, end, 8):
            packed = np.uint64(0)
            for j in range(min(8, end - at)):
                packed |= np.uint64(text[np.uint64(at + j)]) << np.uint64(8 * j)
            key = mix(key, packed)
        out[i] = key


def buckets(identities: Identities, seed: np.uint64, bits: int, groups: Array | None, out: Array) -> None:
    _buckets(identities.values, word(identities.start), seed, word(Stream.BUCKETS), bits, groups, out)


@jit
def _buckets(
    values: Array | None, start: np.uint64, seed: np.uint64, stream: np.uint64, bits: int, groups: Array, out: Array
) -> None:
    for i in range(len(out)):
        key = row_key(seed, stream, identity(values, start, i))
        # Two shifts, since one by 64 is undefined.
        bucket = np.int64(key >> np.uint64(32)) >> (32 - bits)
        out[i] = bucket if groups is None else (groups[i] << bits) | bucket


def uniforms(identities: Identities, seed: np.uint64, stream: np.uint64, draw: np.uint64, out: Array) -> None:
    _uniforms(identities.values, word(identities.start), seed, stream, draw, out)


@jit
def _uniforms(
    values: Array | None, start: np.uint64, seed: np.uint64, stream: np.uint64, draw: np.uint64, out: Array
) -> None:
    for i in range(len(out)):
        out[i] = uniform(row_key(seed, stream, identity(values, start, i)), draw)


@inline
def identity(values: Array | None, start: np.uint64, row: int) -> Any:
    return start + np.uint64(row) if values is None else values[row]
