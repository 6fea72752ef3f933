"""Operations on columns that may be held in different ways."""

import sys
from collections.abc import Sequence
from functools import reduce

import numpy as np
import pyarrow as pa

from evalstream.errors import EvalError
from evalstream.sources.columns.arrow import ArrowColumn, CodedColumn, arrow_column
from evalstream.sources.columns.buffers import from_numpy, joined
from evalstream.sources.columns.dense import DenseColumn
from evalstream.sources.columns.types import TEXT, common_type
from evalstream.sources.contract import Column, Role
from evalstream_kernels.arrays import Array, module_for, to_host


def concatenate_columns(columns: Sequence[Column], name: str, role: Role = "key") -> Column:
    """Return the rows of all the columns, in their common type, on the first one's device. Mixed classes are text."""
    first, device = columns[0], columns[0].device
    if len(columns) == 1:
        return first
    xp = module_for(device)
    arrays = [column.array for column in columns if isinstance(column, DenseColumn) and column.device == device]
    if len(arrays) == len(columns) and len({(array.dtype, array.shape[1:]) for array in arrays}) == 1:
        return DenseColumn(xp.concatenate(arrays))

    def widen(a: pa.DataType, b: pa.DataType) -> pa.DataType:
        if (type := common_type(a, b)) is None:
            if role == "class" and not (pa.types.is_nested(a) or pa.types.is_nested(b)):
                return TEXT
            raise EvalError(f"Column {name!r} holds both {a} and {b} values. Give it one type throughout.")
        return type

    type = reduce(widen, {column.type: None for column in columns})
    columns = [column.cast(type).to(device) for column in columns]
    coded = [column for column in columns if isinstance(column, CodedColumn)]
    if len(coded) == len(columns):
        starts = np.cumsum([0, *(len(column.values) for column in coded[:-1])], dtype=np.int32)
        codes = xp.concatenate([column.codes + start for column, start in zip(coded, starts, strict=True)])
        return CodedColumn.of(codes, arrow_column(joined([column.values for column in coded], type), "cpu"), device)
    if any(map(in_cudf, columns)):
        from evalstream.sources.columns import cudf

        if cudf.holds(type):
            return cudf.concatenate(columns)
    return arrow_column(joined([column.to_arrow() for column in columns], type), device)


def take_or_null(column: Column, rows: Array) -> Column:
    """Return the rows at these positions, and a null for each position of -1."""
    absent = rows < 0
    if not absent.any():
        return column.take(rows)
    if column.device == "gpu" and "cudf" in sys.modules:  # worth using, but not worth seconds to import
        from evalstream.sources.columns import cudf

        if cudf.holds(column.type):
            return cudf.to_cudf(column).gather(module_for("gpu").where(absent, len(column), rows))
    return ArrowColumn(column.to_arrow().take(from_numpy(to_host(rows), to_host(absent))), column.device)


def in_cudf(column: Column) -> bool:
    return not isinstance(column, ArrowColumn | CodedColumn | DenseColumn)
