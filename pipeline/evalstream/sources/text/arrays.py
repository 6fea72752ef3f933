"""Small questions about cells of text, in ways that do not make Arrow import pandas (see columns/buffers.py)."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evalstream.sources.columns.buffers import bytes_of, from_numpy, from_strings, offsets_of

_PROBED = 16


def slices(data: bytes | bytearray, bounds: Sequence[int] | NDArray[Any], type: pa.DataType) -> pa.Array:
    """Return the stretches of `data` between consecutive bounds as strings or binaries, without a copy."""
    offsets = pa.py_buffer(np.asarray(bounds, np.int32))
    return pa.Array.from_buffers(type, len(bounds) - 1, [None, offsets, pa.py_buffer(data)])


@lru_cache(maxsize=64)
def scalar(value: str | int) -> pa.Scalar:
    return (from_strings([value]) if isinstance(value, str) else from_numpy(np.array([value], np.int32)))[0]


def holds(cells: pa.Array, text: str) -> bool:
    """Return whether some cell is `text`. Lengths and first bytes mostly settle that, faster than Arrow would."""
    bounds, encoded = offsets_of(cells), text.encode()
    if not (bounds[1:] - bounds[:-1] == len(encoded)).any() or (encoded and not (bytes_of(cells) == encoded[0]).any()):
        return False
    return bool(pc.equal(cells, scalar(text)).true_count)


def null_where(mask: pa.Array, values: pa.Array) -> pa.Array:
    return pc.if_else(mask, pa.nulls(1, values.type)[0], values) if mask.true_count else values


def first_true(mask: pa.Array) -> int | None:
    return int(pc.indices_nonzero(mask)[0].as_py()) if mask.true_count else None


def converted(values: pa.Array, convert: Callable[[pa.Array], pa.Array]) -> pa.Array | None:
    """Return `convert` of the values, or None if it fails."""
    try:
        convert(values[:_PROBED])  # a failing cast is slow: it goes on, and words an error for every value
        return convert(values)
    except pa.ArrowInvalid:
        return None


def first_refused(values: pa.Array, convert: Callable[[pa.Array], object]) -> int:
    """Return the position of the first value on which `convert` fails. Arrow's own errors give none."""
    low, high = 0, len(values)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if converted(values[low:middle], convert) is None else (middle, high)
    return low


def contains(data: bytes | bytearray, pattern: str) -> bool:
    """Search a whole block with RE2, which takes linear time and releases the GIL."""
    return bool(pc.match_substring_regex(slices(data, [0, len(data)], pa.binary()), pattern).true_count)
