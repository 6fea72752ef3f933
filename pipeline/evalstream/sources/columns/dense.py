"""A column that is one NumPy or CuPy array."""

import numpy as np
import pyarrow as pa

from evalstream.sources.columns.arrow import ArrowColumn
from evalstream.sources.columns.buffers import from_numpy
from evalstream.sources.columns.encoding import encode_numbers
from evalstream.sources.columns.types import ARROW_TYPES, NUMPY_TYPES
from evalstream.sources.contract import Column
from evalstream_kernels.arrays import Array, Device, Ragged, device_of, namespace, to_device, to_host


class DenseColumn(Column):
    """A vector of booleans or numbers, or a matrix of them as a list column. It has no nulls.

    The array may be strided: it is made contiguous when its values are asked for, so a chunk at a time.
    """

    def __init__(self, array: Array) -> None:
        self.array = array
        self.device = device_of(array)

    @property
    def type(self) -> pa.DataType:
        item = ARROW_TYPES[self.array.dtype]
        return item if self.array.ndim == 1 else pa.list_(item)

    def __len__(self) -> int:
        return len(self.array)

    def nulls(self) -> None:
        return None

    def numbers(self) -> Array:
        return self.array if self.array.flags.c_contiguous else namespace(self.array).ascontiguousarray(self.array)

    def text(self) -> Ragged:
        raise TypeError(f"{self.type} values are not text")

    def lists(self) -> tuple[Column, Array]:
        rows, width = self.array.shape
        return DenseColumn(self.numbers().reshape(-1)), namespace(self.array).arange(rows + 1, dtype=np.int64) * width

    def width(self) -> int:
        return int(self.array.shape[1])

    def encode(self) -> tuple[Array, pa.Array]:
        return encode_numbers(self.numbers(), None, self.type)

    def take(self, rows: Array) -> Column:
        return DenseColumn(self.array.take(rows, axis=0))

    def slice(self, start: int, stop: int) -> Column:
        return DenseColumn(self.array[start:stop])

    def cast(self, type: pa.DataType) -> Column:
        dtype = NUMPY_TYPES.get(type.value_type if pa.types.is_list(type) else type)
        if dtype is None:
            return ArrowColumn(self.to_arrow(), self.device).cast(type)
        return DenseColumn(self.array.astype(dtype, copy=False))

    def to(self, device: Device) -> Column:
        return self if device == self.device else DenseColumn(to_device(self.numbers(), device))

    def to_arrow(self) -> pa.Array:
        if self.array.ndim == 1:
            return from_numpy(to_host(self.array))
        items, offsets = self.to("cpu").lists()
        return pa.ListArray.from_arrays(from_numpy(offsets).cast(pa.int32()), items.to_arrow())
