"""Numbers as codes into their distinct values, on either device."""

import numpy as np
import pyarrow as pa

from evalstream.sources.columns.buffers import from_numpy, to_numpy
from evalstream_kernels.arrays import Array, device_of, namespace, to_host

_ALWAYS_NARROW = 256


def factorize(values: Array) -> tuple[Array, Array]:
    """Return int32 codes and the distinct values that they index, some of which may not occur.

    All NaNs are one value, and so are both zeros.
    """
    xp, dtype = namespace(values), values.dtype
    if not len(values):
        return xp.empty(0, np.int32), values
    if dtype.kind == "b":
        return values.astype(np.int32), xp.arange(2).astype(dtype)
    if dtype.kind == "f":
        canonical = xp.where(xp.isnan(values), dtype.type("nan"), values + dtype.type(0))
        codes, bits = factorize(canonical.view(f"i{dtype.itemsize}"))
        return codes, bits.view(dtype)
    low = int(values.min())
    span = int(values.max()) - low + 1
    if span > min(max(_ALWAYS_NARROW, 4 * len(values)), 2**31 - 1):
        return _scattered(values)
    # Both steps may wrap around, and wrap back: the true difference fits int32.
    codes = values.astype(np.int32, copy=False)
    if low:
        codes = codes - np.int32((low + 2**31) % 2**32 - 2**31)
    if span <= max(_ALWAYS_NARROW, len(values) // 16):
        return codes, xp.arange(span).astype(dtype) + dtype.type(low)
    occurs = xp.zeros(span, np.bool_)
    occurs[codes] = True
    ranks = xp.cumsum(occurs, dtype=np.int32) - np.int32(1)
    return ranks[codes], xp.flatnonzero(occurs).astype(dtype) + dtype.type(low)


def encode_numbers(values: Array, nulls: Array | None, type: pa.DataType) -> tuple[Array, pa.Array]:
    """Do `Column.encode` for a column of `type` that is stored as `values`."""
    if nulls is None:
        codes, distinct = factorize(values)
        return codes, from_numpy(to_host(distinct), type=type)
    known, distinct = factorize(values[~nulls])
    codes = namespace(values).full(len(values), len(distinct), np.int32)
    codes[~nulls] = known
    return codes, pa.concat_arrays([from_numpy(to_host(distinct), type=type), pa.nulls(1, type)])


def _scattered(values: Array) -> tuple[Array, Array]:
    if device_of(values) == "cpu":
        encoded = from_numpy(values).dictionary_encode()
        return to_numpy(encoded.indices), to_numpy(encoded.dictionary)
    distinct, codes = namespace(values).unique(values, return_inverse=True)
    return codes.astype(np.int32), distinct
