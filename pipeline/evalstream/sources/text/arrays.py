"""Small bridges between Python, NumPy and Arrow.

Arrow's own (`pa.array`, `pa.scalar`, `to_numpy`, a Python value as a compute argument) import pandas, which takes
longer than a small run.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_PROBED = 16


def from_numpy(values: NDArray[Any]) -> pa.Array:
    """Wrap contiguous integers or floats."""
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])


def to_numpy(values: pa.Array) -> NDArray[Any]:
    """View integers or floats that have no nulls."""
    return np.from_dlpack(values)


def slices(data: bytes | bytearray, bounds: Sequence[int] | NDArray[Any], type: pa.DataType) -> pa.Array:
    """Return the stretches of `data` between consecutive bounds as strings or binaries, without a copy."""
    offsets = pa.py_buffer(np.asarray(bounds, np.int32))
    return pa.Array.from_buffers(type, len(bounds) - 1, [None, offsets, pa.py_buffer(data)])


def booleans(values: Sequence[bool]) -> pa.Array:
    bits = np.packbits(np.array(values, np.bool_), bitorder="little")
    return pa.Array.from_buffers(pa.bool_(), len(values), [None, pa.py_buffer(bits)])


def strings(values: Sequence[str | None]) -> pa.Array:
    encoded = [(value or "").encode() for value in values]
    array = slices(b"".join(encoded), np.cumsum([0, *map(len, encoded)]), pa.string())
    return null_where(booleans([value is None for value in values]), array)


@lru_cache(maxsize=64)
def scalar(value: str | int) -> pa.Scalar:
    return (strings([value]) if isinstance(value, str) else from_numpy(np.array([value], np.int32)))[0]


def whole(column: pa.ChunkedArray) -> pa.Array:
    """Return a column as one array."""
    if column.num_chunks == 1:
        return column.chunk(0)
    return column.combine_chunks() if column.num_chunks else pa.nulls(0, column.type)


def text_buffers(cells: pa.Array) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """View a string array's bytes, and each cell's bounds in them."""
    _, offsets, data = cells.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(cells) + 1, 4 * cells.offset) if len(cells) else np.zeros(1, np.int32)
    return np.frombuffer(data or b"", np.uint8), bounds


def holds(cells: pa.Array, text: str) -> bool:
    """Return whether some cell is `text`. Lengths mostly settle that, and much faster than Arrow compares."""
    bounds = text_buffers(cells)[1]
    same_length = (bounds[1:] - bounds[:-1] == len(text.encode())).any()
    return bool(same_length and pc.equal(cells, scalar(text)).true_count)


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
