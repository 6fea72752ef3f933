"""Small questions about columns and masks, for either device."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from evalstream.sources.contract import Column
from evalstream_kernels.arrays import Array, device_of, module_for, namespace, to_device, to_host


def is_text(column: Column) -> bool:
    return bool(pa.types.is_string(column.type))


def is_list(column: Column) -> bool:
    return bool(pa.types.is_list(column.type))


def is_integer(column: Column) -> bool:
    return bool(pa.types.is_integer(column.type))


def is_number(column: Column) -> bool:
    kind = column.type
    return bool(
        is_integer(column) or pa.types.is_floating(kind) or pa.types.is_boolean(kind) or pa.types.is_decimal(kind)
    )


def is_blank(column: Column) -> bool:
    """A column of nothing but nulls may have no type."""
    return bool(pa.types.is_null(column.type))


def as_number(text: str | None) -> float | None:
    """Read a text as a number, null as NaN. None if it is no number."""
    try:
        return np.nan if text is None else float(text)
    except ValueError:
        return None


def commonest(values: Array) -> Any:
    distinct, counts = np.unique(to_host(values), return_counts=True)
    return distinct[counts.argmax()].item()


def first(mask: Array) -> int | None:
    """Return the position of the first true value."""
    return int(mask.argmax()) if mask.any() else None


def either(a: Array | None, b: Array | None) -> Array | None:
    return b if a is None else a if b is None else a | b


def value_at(column: Column, row: int) -> Any:
    return as_written(column.take(to_device(np.array([row]), column.device)).to_arrow())[0]


def as_written(values: pa.Array) -> list[Any]:
    """Return Python objects. A float32 keeps its own shortest digits, not those of the float64 that it widens to."""
    plain: list[Any] = values.to_pylist()
    return [value and float(str(np.float32(value))) for value in plain] if pa.types.is_float32(values.type) else plain


def pick(values: pa.Array, positions: NDArray[Any]) -> list[Any]:
    """Return these of the values as Python objects. Handing Arrow a NumPy array would import pandas."""
    indices = pa.Array.from_buffers(pa.int64(), len(positions), [None, pa.py_buffer(positions.astype(np.int64))])
    return list(values.take(indices).to_pylist())


def rows_of_items(offsets: Array, items: Array) -> Array:
    """Return the row that each of these positions in a list column's items belongs to."""
    return namespace(offsets).searchsorted(offsets, items.astype(offsets.dtype), side="right") - 1


def rows_with(offsets: Array, items: Array) -> Array:
    """Return bool[rows]: whether any of a row's items is true in the mask `items`."""
    xp = namespace(items)
    rows = xp.zeros(len(offsets) - 1, np.bool_)
    rows[rows_of_items(offsets, xp.flatnonzero(items))] = True
    return rows


def missing(column: Column, nan: bool) -> Array | None:
    """Return bool[rows], true where the value or one of its items is null or, with `nan`, NaN. None if none is."""
    mask = column.nulls()
    if is_list(column):
        items, offsets = column.lists()
        inside = missing(items, nan)
        return either(mask, None if inside is None else rows_with(offsets, inside))
    if nan and pa.types.is_floating(column.type):
        nans = module_for(column.device).isnan(column.numbers())
        return either(mask, nans if nans.any() else None)
    return mask


def recode(codes: Array, table: ArrayLike) -> Array:
    """Return `table[codes]` for a small host table, as int32."""
    table = np.asarray(table, np.int32)
    return codes if np.array_equal(table, np.arange(len(table))) else to_device(table, device_of(codes)).take(codes)
