"""Columns in GPU memory, held by cuDF's library. Imported only when such data exists."""

from collections.abc import Sequence
from typing import Any

import cudf
import cupy as cp
import numpy as np
import pyarrow as pa
import pylibcudf as plc

from evalstream.sources.columns.arrow import ArrowColumn, CodedColumn, arrow_column, shared_length
from evalstream.sources.columns.dense import DenseColumn
from evalstream.sources.columns.encoding import encode_numbers
from evalstream.sources.columns.types import NUMPY_TYPES, TEXT, plain, stored_dtype
from evalstream.sources.contract import Column
from evalstream_kernels.arrays import Array, Device, Ragged

_NULLS_EQUAL = plc.types.NullEquality.EQUAL


def holds(type: pa.DataType) -> bool:
    """Return whether cuDF has this plain type."""
    if pa.types.is_list(type):
        return holds(type.value_type)
    number = type in NUMPY_TYPES and type != pa.float16()
    return bool(number or type in (TEXT, pa.date32()) or pa.types.is_timestamp(type))


def cudf_column(column: plc.Column, type: pa.DataType) -> Column:
    """Return the column, as a bare array if it is one. `type` is plain, and says what cuDF does not: a time zone."""
    wrapped = CudfColumn(column, type)
    return DenseColumn(wrapped.numbers()) if type in NUMPY_TYPES and not column.null_count() else wrapped


def from_series(series: cudf.Series) -> Column:
    if isinstance(series.dtype, cudf.CategoricalDtype):
        codes, values = from_series(series.cat.codes), series.cat.categories.to_arrow()
        indices = codes.numbers().astype(np.int32, copy=False)
        if series.null_count:
            indices = cp.where(series.isna().values, np.int32(len(values)), indices)
            values = pa.concat_arrays([values, pa.nulls(1, values.type)])
        return CodedColumn.of(indices, arrow_column(values, "cpu"), "gpu")
    column = series.to_pylibcudf()[0]
    zone = getattr(series.dtype, "tz", None)
    return cudf_column(column, pa.timestamp(series.dtype.unit, str(zone)) if zone else type_of(column))


def type_of(column: plc.Column) -> pa.DataType:
    if column.type().id() == plc.TypeId.LIST:
        return pa.list_(type_of(column.list_view().child()))
    return pa.struct([]) if column.type().id() == plc.TypeId.STRUCT else plain(column.type().to_arrow(precision=38))


def to_cudf(column: Column) -> "CudfColumn":
    """Return any column of a type that cuDF `holds` in cuDF's own form."""
    if isinstance(column, CudfColumn):
        return column
    if isinstance(column, DenseColumn) and column.array.size:
        return CudfColumn(plc.Column.from_cuda_array_interface(column.to("gpu").numbers()), column.type)
    if isinstance(column, CodedColumn):
        return to_cudf(ArrowColumn(column.values, "gpu")).gather(cp.asarray(column.codes))
    return CudfColumn(plc.Column.from_arrow(column.to_arrow()), column.type)


def to_frame(columns: Sequence[Column]) -> cudf.DataFrame:
    """Return a frame whose columns are named by their positions."""
    table = plc.Table([to_cudf(column).column for column in columns])
    return cudf.DataFrame.from_pylibcudf(table, metadata={"columns": [str(i) for i in range(len(columns))]})


def concatenate(columns: Sequence[Column]) -> Column:
    return cudf_column(plc.concatenate.concatenate([to_cudf(column).column for column in columns]), columns[0].type)


class CudfColumn(Column):
    """A pylibcudf column. A slice of one keeps its parent's buffers, and has an offset into them."""

    device = "gpu"

    def __init__(self, column: plc.Column, type: pa.DataType) -> None:
        self.column = column
        self._type = type

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (to_frame([self]), self.type)

    @property
    def type(self) -> pa.DataType:
        return self._type

    def __len__(self) -> int:
        return int(self.column.size())

    def nulls(self) -> Array | None:
        return _view(plc.unary.is_null(self.column), np.bool_) if self.column.null_count() else None

    def numbers(self) -> Array:
        if pa.types.is_decimal(self.type):
            return ArrowColumn(self.to_arrow(), "gpu").numbers()
        if (dtype := stored_dtype(self.type)) is None:
            raise TypeError(f"{self.type} values are not numbers")
        return _view(self.column, dtype)

    def text(self) -> Ragged:
        data = self.column.data()
        return Ragged(_memory(data, np.uint8, 0, 0 if data is None else data.size), self._offsets())

    def lists(self) -> tuple[Column, Array]:
        offsets = self._offsets()
        items = plc.copying.slice(self.column.list_view().child(), [int(offsets[0]), int(offsets[-1])])[0]
        return cudf_column(items, self.type.value_type), offsets - offsets[0]

    def width(self) -> int | None:
        return shared_length(self._offsets())

    def encode(self) -> tuple[Array, pa.Array]:
        if stored_dtype(self.type) is not None:
            return encode_numbers(self.numbers(), self.nulls(), self.type)
        codes, distinct = self.factorize()
        return codes, distinct.to_arrow()

    def factorize(self) -> tuple[Array, Column]:
        """Do `encode` by hashing, and leave the values on the GPU."""
        codes = cp.empty(len(self), np.int32)
        if not len(self):
            return codes, self
        table, keep = plc.Table([self.column]), plc.stream_compaction.DuplicateKeepOption.KEEP_ANY
        distinct = plc.stream_compaction.distinct(table, [0], keep, _NULLS_EQUAL, plc.types.NanEquality.ALL_EQUAL)
        rows, matches = plc.join.inner_join(table, distinct, _NULLS_EQUAL)
        codes[_view(rows, np.int32)] = _view(matches, np.int32)
        return codes, CudfColumn(distinct.columns()[0], self.type)

    def take(self, rows: Array) -> Column:
        return cudf_column(self.gather(rows).column, self.type)

    def gather(self, rows: Array) -> "CudfColumn":
        """Return the rows at these positions, and a null for each position past the end."""
        if not len(rows):
            return CudfColumn(plc.copying.empty_like(self.column), self.type)
        positions = plc.Column.from_cuda_array_interface(cp.ascontiguousarray(rows, np.int32))
        table = plc.copying.gather(plc.Table([self.column]), positions, plc.copying.OutOfBoundsPolicy.NULLIFY)
        return CudfColumn(table.columns()[0], self.type)

    def slice(self, start: int, stop: int) -> Column:
        return cudf_column(plc.copying.slice(self.column, [start, stop])[0], self.type)

    def cast(self, type: pa.DataType) -> Column:
        if type == self.type:
            return self
        if type == TEXT and pa.types.is_integer(self.type):
            return CudfColumn(plc.strings.convert.convert_integers.from_integers(self.column), type)
        numbers = type in NUMPY_TYPES and self.type in NUMPY_TYPES
        if holds(type) and (numbers or (pa.types.is_temporal(type) and pa.types.is_temporal(self.type))):
            zoneless = pa.timestamp(type.unit) if pa.types.is_timestamp(type) else type
            return cudf_column(plc.unary.cast(self.column, plc.DataType.from_arrow(zoneless)), type)
        return ArrowColumn(self.to_arrow(), "gpu").cast(type)

    def to(self, device: Device) -> Column:
        return self if device == "gpu" else ArrowColumn(self.to_arrow(), "cpu")

    def to_arrow(self) -> pa.Array:
        if not len(self):
            return pa.nulls(0, self.type)
        array = self.column.to_arrow()
        return array if pa.types.is_struct(self.type) else array.cast(self.type)

    def _offsets(self) -> Array:
        if not len(self):
            return cp.zeros(1, np.int32)
        offsets = self.column.child(0)
        dtype = np.int64 if offsets.type().id() == plc.TypeId.INT64 else np.int32
        return _memory(offsets.data(), dtype, offsets.offset() + self.column.offset(), len(self) + 1)


def _restored(frame: cudf.DataFrame, type: pa.DataType) -> Column:
    return from_series(frame["0"]).cast(type)


def _view(column: plc.Column, dtype: Any) -> Array:
    return _memory(column.data(), dtype, column.offset(), column.size())


def _memory(span: Any, dtype: Any, first: int, count: int) -> Array:
    """Return `count` values of a buffer from the `first`, as an array that keeps the buffer alive."""
    if not count:
        return cp.empty(0, dtype)
    memory = cp.cuda.UnownedMemory(span.ptr, span.size, span, cp.cuda.runtime.getDevice())
    return cp.ndarray(count, dtype, cp.cuda.MemoryPointer(memory, first * np.dtype(dtype).itemsize))
