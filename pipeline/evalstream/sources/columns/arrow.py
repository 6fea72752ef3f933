"""Columns in host memory, which serve the GPU by uploading what is asked for."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalstream.sources.columns.buffers import (
    bytes_of,
    from_numpy,
    from_strings,
    null_mask,
    offsets_of,
    to_numpy,
    whole,
)
from evalstream.sources.columns.encoding import encode_numbers
from evalstream.sources.columns.types import TEXT, plain, stored_dtype
from evalstream.sources.contract import Column
from evalstream_kernels.arrays import Array, Device, Ragged, module_for, to_device, to_host


def arrow_column(array: pa.Array | pa.ChunkedArray, device: Device) -> Column:
    """Return the column for an array in any of Arrow's encodings."""
    if isinstance(array, pa.ChunkedArray):
        array = whole(array)
    type = array.type
    if isinstance(type, pa.BaseExtensionType):
        return arrow_column(array.storage, device)
    if isinstance(type, pa.DictionaryType):
        return _from_dictionary(array, device)
    if isinstance(type, pa.RunEndEncodedType):
        return arrow_column(pc.run_end_decode(array), device)
    if isinstance(type, pa.ListViewType | pa.LargeListViewType):
        lists = pa.LargeListArray.from_arrays(from_numpy(_packed_offsets(array)), array.flatten(), mask=array.is_null())
        return arrow_column(lists, device)
    if pa.types.is_string_view(type):
        array = array.cast(pa.large_string())
    elif plain(type) == pa.binary():
        array = array.cast(pa.binary())
    elif isinstance(type, pa.ListType | pa.LargeListType) and pa.types.is_string_view(type.value_type):
        array = array.cast(pa.large_list(pa.large_string()))
    return ArrowColumn(array, device)


class ArrowColumn(Column):
    def __init__(self, array: pa.Array, device: Device) -> None:
        self.array = array
        self.device = device

    def __reduce__(self) -> tuple[Any, ...]:
        return ArrowColumn, (pa.concat_arrays([self.array]), self.device)  # a slice would take all of its parent along

    @property
    def type(self) -> pa.DataType:
        return plain(self.array.type)

    def __len__(self) -> int:
        return len(self.array)

    def nulls(self) -> Array | None:
        mask = null_mask(self.array)
        return None if mask is None else to_device(mask, self.device)

    def numbers(self) -> Array:
        array = self.array
        if pa.types.is_decimal(array.type) or pa.types.is_null(array.type):
            # By way of text, since Arrow's direct cast can miss the nearest float and so cross a threshold.
            array = array.cast(TEXT).cast(pa.float64())
        return to_device(to_numpy(array), self.device)

    def text(self) -> Ragged:
        array = self.array.cast(TEXT) if pa.types.is_null(self.array.type) else self.array
        if array.null_count:
            array = array.fill_null(from_strings([""]).cast(array.type)[0])
        values, offsets = bytes_of(array), offsets_of(array)
        if self.device == "cpu":
            return Ragged(values, offsets)
        uploaded = to_device(values[offsets[0] : offsets[-1]], "gpu")
        return Ragged(uploaded, to_device(offsets - offsets[0] if offsets[0] else offsets, "gpu"))

    def lists(self) -> tuple[Column, Array]:
        return arrow_column(self.array.flatten(), self.device), to_device(self._offsets(), self.device)

    def width(self) -> int | None:
        if isinstance(self.array.type, pa.FixedSizeListType) and not self.array.null_count:
            return int(self.array.type.list_size)
        return shared_length(self._offsets())

    def encode(self) -> tuple[Array, pa.Array]:
        if stored_dtype(self.type) is not None:
            return encode_numbers(self.numbers(), self.nulls(), self.type)
        if pa.types.is_null(self.type):
            return module_for(self.device).zeros(len(self), np.int32), pa.nulls(1)
        encoded = self.array.dictionary_encode(null_encoding="encode")
        return to_device(to_numpy(encoded.indices), self.device), _in_plain_type(encoded.dictionary)

    def take(self, rows: Array) -> Column:
        return ArrowColumn(self.array.take(from_numpy(to_host(rows))), self.device)

    def slice(self, start: int, stop: int) -> Column:
        return ArrowColumn(self.array.slice(start, stop - start), self.device)

    def cast(self, type: pa.DataType) -> Column:
        # Large integers may round to floats, as they do on the GPU.
        return (
            self
            if type == self.type
            else ArrowColumn(self.array.cast(type, not pa.types.is_floating(type)), self.device)
        )

    def to(self, device: Device) -> Column:
        return ArrowColumn(self.array, device)

    def to_arrow(self) -> pa.Array:
        return _in_plain_type(self.array)

    def _offsets(self) -> Array:
        if self.array.null_count:
            return _packed_offsets(self.array)
        if isinstance(self.array.type, pa.FixedSizeListType):
            return np.arange(len(self) + 1, dtype=np.int64) * self.array.type.list_size
        offsets = offsets_of(self.array)
        return offsets - offsets[0] if offsets[0] else offsets


class CodedColumn(Column):
    """Codes on the device into distinct values on the host: a stored dictionary, a folder's key, a cut."""

    def __init__(self, codes: Array, values: pa.Array, device: Device) -> None:
        self.codes = to_device(codes, device)
        self.values = values
        self.device = device

    @classmethod
    def of(cls, codes: Array, values: Column, device: Device) -> "CodedColumn":
        """Return the column `values[codes]`, where the values may repeat."""
        renumbered, distinct = values.to("cpu").encode()
        codes = to_device(codes, device)
        if not np.array_equal(renumbered, np.arange(len(values))):
            codes = to_device(renumbered, device).take(codes)
        return cls(codes, distinct, device)

    @property
    def type(self) -> pa.DataType:
        return self.values.type

    def __len__(self) -> int:
        return len(self.codes)

    def nulls(self) -> Array | None:
        among_values = null_mask(self.values)
        if among_values is None:
            return None
        mask = to_device(among_values, self.device).take(self.codes)
        return mask if mask.any() else None

    def numbers(self) -> Array:
        return ArrowColumn(self.values, self.device).numbers().take(self.codes)

    def text(self) -> Ragged:
        return self.decoded().text()

    def lists(self) -> tuple[Column, Array]:
        return self.decoded().lists()

    def width(self) -> int | None:
        return self.decoded().width()

    def encode(self) -> tuple[Array, pa.Array]:
        return self.codes, self.values

    def take(self, rows: Array) -> Column:
        return CodedColumn(self.codes.take(rows), self.values, self.device)

    def slice(self, start: int, stop: int) -> Column:
        return CodedColumn(self.codes[start:stop], self.values, self.device)

    def cast(self, type: pa.DataType) -> Column:
        if type == self.type:
            return self
        return CodedColumn.of(self.codes, ArrowColumn(self.values, "cpu").cast(type), self.device)

    def to(self, device: Device) -> Column:
        return CodedColumn(self.codes, self.values, device)

    def to_arrow(self) -> pa.Array:
        return self.decoded().to_arrow()

    def decoded(self) -> Column:
        values = self.values.cast(pa.large_string()) if self.type == TEXT else self.values
        return ArrowColumn(values, self.device).take(self.codes)


def shared_length(offsets: Array) -> int | None:
    """Return the length that all rows have, or None. With no rows it is 0."""
    if len(offsets) == 1:
        return 0
    lengths = offsets[1:] - offsets[:-1]
    return int(lengths[0]) if (lengths == lengths[0]).all() else None


def _from_dictionary(array: pa.DictionaryArray, device: Device) -> Column:
    values = arrow_column(array.dictionary, "cpu")
    codes = to_numpy(array.indices).astype(np.int32, copy=False)
    if (nulls := null_mask(array.indices)) is not None:
        codes = np.where(nulls, np.int32(len(values)), codes)
        values = ArrowColumn(pa.concat_arrays([values.to_arrow(), pa.nulls(1, values.type)]), "cpu")
    return CodedColumn.of(codes, values, device)


def _packed_offsets(array: pa.Array) -> Array:
    """Return the offsets of a list array's rows into `array.flatten()`, which leaves out what lies under nulls."""
    lengths, nulls = to_numpy(array.value_lengths()), null_mask(array)
    offsets = np.zeros(len(array) + 1, np.int64)
    np.cumsum(lengths if nulls is None else np.where(nulls, 0, lengths), out=offsets[1:])
    return offsets


def _in_plain_type(array: pa.Array) -> pa.Array:
    type = plain(array.type)
    return array if array.type == type else array.cast(type)
