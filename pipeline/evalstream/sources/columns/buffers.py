"""Between Arrow and NumPy by their buffers.

`pa.array`, `pa.scalar` and `to_numpy` import pandas, which takes longer than a whole small run.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalstream.sources.columns.types import ARROW_TYPES, TEXT, stored_dtype


def to_numpy(array: pa.Array) -> NDArray[Any]:
    """Return the values of a fixed-width array, with no copy unless they are booleans."""
    dtype, data = stored_dtype(array.type), array.buffers()[1]
    if dtype is None:
        raise TypeError(f"{array.type} values are not numbers")
    if not len(array):
        return np.empty(0, dtype)
    if dtype.kind == "b":
        return _bits(data, array.offset, len(array))
    return np.frombuffer(data, dtype, len(array), array.offset * dtype.itemsize)


def null_mask(array: pa.Array) -> NDArray[np.bool_] | None:
    if not array.null_count:
        return None
    if pa.types.is_null(array.type):
        return np.ones(len(array), np.bool_)
    return ~_bits(array.buffers()[0], array.offset, len(array))


def offsets_of(array: pa.Array) -> NDArray[Any]:
    """Return the rows + 1 offsets of a text or list array."""
    dtype = np.dtype(
        np.int64 if pa.types.is_large_string(array.type) or pa.types.is_large_list(array.type) else np.int32
    )
    if not len(array):
        return np.zeros(1, dtype)
    return np.frombuffer(array.buffers()[1], dtype, len(array) + 1, array.offset * dtype.itemsize)


def bytes_of(array: pa.Array) -> NDArray[np.uint8]:
    """Return the bytes that a text array's offsets index."""
    return np.frombuffer(array.buffers()[2] or b"", np.uint8)


def whole(column: pa.ChunkedArray) -> pa.Array:
    """Return a column as one array."""
    return column.chunk(0) if column.num_chunks == 1 else joined(column.chunks, column.type)


def joined(arrays: list[pa.Array], type: pa.DataType) -> pa.Array:
    """Concatenate arrays of one type, with 64-bit offsets if text needs them."""
    if type == TEXT and sum(array.nbytes for array in arrays) >= 2**31:
        arrays = [array.cast(pa.large_string()) for array in arrays]
    return pa.concat_arrays(arrays) if arrays else pa.nulls(0, type)


def from_numpy(values: NDArray[Any], nulls: NDArray[np.bool_] | None = None, type: pa.DataType = None) -> pa.Array:
    """Return an array over a vector's memory. `type` may be a date or a time that is stored as these integers."""
    data = np.packbits(values, bitorder="little") if values.dtype.kind == "b" else np.ascontiguousarray(values)
    valid = None if nulls is None else pa.py_buffer(np.packbits(~nulls, bitorder="little"))
    return pa.Array.from_buffers(type or ARROW_TYPES[values.dtype], len(values), [valid, pa.py_buffer(data)])


def from_strings(texts: Sequence[str | None]) -> pa.Array:
    encoded = [(text or "").encode(errors="replace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    valid = np.packbits(np.array([text is not None for text in texts], np.bool_), bitorder="little")
    buffers = [pa.py_buffer(part) for part in (valid, offsets, b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def _bits(buffer: pa.Buffer, offset: int, count: int) -> NDArray[np.bool_]:
    first, skipped = divmod(offset, 8)
    packed = np.frombuffer(buffer, np.uint8, offset=first)
    return np.unpackbits(packed, count=skipped + count, bitorder="little")[skipped:].view(np.bool_)
