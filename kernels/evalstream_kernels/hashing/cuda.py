"""Launchers for values.cu and random.cu."""

import cupy as cp
import numpy as np

from evalstream_kernels.arrays import Array, Ragged
from evalstream_kernels.hashing import Identities, Stream, word
from evalstream_kernels.launch import NULL, ctype, grid, kernel

_THREADS = 256


def identity_arguments(identities: Identities) -> tuple[Array, np.uint64]:
    """Return `identities` as the first two arguments of mix.cuh's RowKeys."""
    return NULL if identities.values is None else identities.values, word(identities.start)


def hash_numbers(values: Array) -> Array:
    out = cp.empty(len(values), np.uint64)
    _launch(kernel("hashing/values.cu", "hash_numbers", VALUE=ctype(values.dtype)), (values,), out)
    return out


def hash_text(text: Ragged) -> Array:
    out = cp.empty(len(text), np.uint64)
    _launch(kernel("hashing/values.cu", "hash_text", VALUE=ctype(text.offsets.dtype)), (text.values, text.offsets), out)
    return out


def buckets(identities: Identities, seed: np.uint64, bits: int, groups: Array | None, out: Array) -> None:
    keys = (*identity_arguments(identities), seed, word(Stream.BUCKETS))
    _launch(kernel("hashing/random.cu", "buckets"), (*keys, np.int32(bits), NULL if groups is None else groups), out)


def uniforms(identities: Identities, seed: np.uint64, stream: np.uint64, draw: np.uint64, out: Array) -> None:
    _launch(kernel("hashing/random.cu", "uniforms"), (*identity_arguments(identities), seed, stream, draw), out)


def _launch(function: cp.RawKernel, arguments: tuple[object, ...], out: Array) -> None:
    function(grid(len(out), _THREADS, 32), (_THREADS,), (*arguments, np.int64(len(out)), out))
