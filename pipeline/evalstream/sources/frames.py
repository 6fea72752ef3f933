"""Frames in memory: cuDF, pandas, Polars, Arrow, or a dict of columns."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from evalstream.errors import EvalError, suggest
from evalstream.sources.columns.arrow import ArrowColumn
from evalstream.sources.columns.convert import column_of, library_of
from evalstream.sources.columns.types import stored_dtype
from evalstream.sources.contract import Column, Wanted
from evalstream.sources.names import Asked, find, resolve
from evalstream.sources.origin import Origin, Run, Unit
from evalstream.sources.rows import Rows
from evalstream.sources.table import Pace, Reading, Stream
from evalstream_kernels.arrays import Device, module_for

FRAME = "the data frame"

_RESIDENT_ROWS = 2**28
"""The rows in a chunk of data that is already on the GPU, where nothing is read and only temporaries take room."""


def labels_of(frame: Any, name: str) -> dict[str, Any]:
    """Return each column's name, with the label that selects it."""
    if isinstance(frame, Mapping):
        labels = list(frame)
    elif isinstance(frame, pa.Table | pa.RecordBatch):
        labels = frame.column_names
    elif (
        library_of(frame) in ("cudf", "dask", "dask_cudf", "pandas", "polars") and len(getattr(frame, "shape", ())) == 2
    ):
        labels = list(frame.columns) if hasattr(frame, "columns") else []
    else:
        raise EvalError(
            f"Cannot read {name}, which is a {type(frame).__name__}. Give a dict of columns, or a Dask-cuDF, cuDF, "
            "Dask, pandas, Polars or Arrow table."
        )
    return {str(label): label for label in labels}


def locate(asked: str | None, names: Collection[str], keys: Collection[str], table: str) -> tuple[str, ...]:
    """Return the column that `asked` means, followed by the steps into its nested fields."""
    if asked and find(asked, names, table) is None:
        outer, *steps = asked.split(".")
        if steps and (found := find(outer, names, table)):
            return (found, *steps)
    return (resolve(asked, names, keys, table),)


def rows_of(frame: Any, asked: Asked, keys: Collection[str], unit: Unit, device: Device | None) -> Rows:
    """Return a whole frame's columns, on `device` or by default on the GPU if any of them is there."""
    columns, names = _columns(frame, asked, keys, unit.name)
    return _assembled(columns, names, Run(unit, 0, _length(columns, names, unit.name)), device)


def row_bytes(type: pa.DataType, width: int | None = None) -> int:
    """Return about how much memory a value takes, where no file says."""
    if pa.types.is_list(type):
        return (width or 16) * row_bytes(type.value_type)
    dtype = stored_dtype(type)
    return 64 if dtype is None else dtype.itemsize


class FrameTable:
    files = 0
    name = FRAME
    drifts = False

    def __init__(self, frame: Any, asked: Asked, keys: Collection[str]) -> None:
        self._columns, self._names = _columns(frame, asked, keys, FRAME, keep_chunks=True)
        self._length = _length(self._columns, self._names, FRAME)
        if not self._length:
            raise EvalError("The data frame has no rows.")
        self.rows: int | None = self._length
        self.size = sum(map(size_of, self._columns.values()))
        resident = any(getattr(column, "device", None) == "gpu" for column in self._columns.values())
        self.device: Device | None = "gpu" if resident else "cpu"
        if resident:
            module_for("gpu").cuda.get_current_stream().synchronize()  # other threads will read, on other streams

    def units(self) -> Sequence[Unit]:
        return [Unit(FRAME, 0)]

    def reaches_gpu(self) -> bool:
        return self.device == "gpu"

    def head(self) -> Rows:
        return next(self.between(0, 0, Pace("cpu", None, 1)).read())

    def stream(self, pace: Pace) -> Stream:
        if self.device == pace.device == "gpu":
            pace = Pace("gpu", pace.partition_rows or _RESIDENT_ROWS, pace.readers)
        return Stream([self.between(start, stop, pace) for start, stop in pace.stretches(self.size, self._length)])

    def between(self, start: int, stop: int, pace: Pace) -> Reading:
        run = Run(self.units()[0], start, stop - start)
        read = partial(_read, _sliced(self._columns, start, stop), self._names, run, pace.device)
        return Reading(partial(read, pace.chunk_rows(self.size / self._length)), self.size * run.rows // self._length)


def _read(columns: dict[Wanted, Any], names: dict[Wanted, str], run: Run, device: Device, step: int) -> Iterator[Rows]:
    for start in range(0, max(run.rows, 1), step):
        stop = min(start + step, run.rows)
        stretch = {wanted: column_of(values) for wanted, values in _sliced(columns, start, stop).items()}
        yield _assembled(stretch, names, Run(run.unit, run.first + start, stop - start), device)


def _sliced(columns: dict[Wanted, Any], start: int, stop: int) -> dict[Wanted, Any]:
    return {
        wanted: values.slice(start, stop) if isinstance(values, Column) else values[start:stop]
        for wanted, values in columns.items()
    }


def _assembled(columns: dict[Wanted, Column], names: dict[Wanted, str], run: Run, device: Device | None) -> Rows:
    devices = {column.device for column in columns.values()}
    device = device or ("gpu" if "gpu" in devices else "cpu")
    if devices != {device}:
        columns = {wanted: column.to(device) for wanted, column in columns.items()}
    return Rows(run.rows, device, columns, names, (Origin((run,)),))


def _columns(
    frame: Any, asked: Asked, keys: Collection[str], table: str, keep_chunks: bool = False
) -> tuple[dict[Wanted, Any], dict[Wanted, str]]:
    """Return the columns and their names. `keep_chunks` leaves chunked Arrow arrays, to be joined a part at a time."""
    columns, names = {}, {}
    for wanted, name in asked.items():
        if type(frame) is dict and name is not None and name in frame:
            values = frame[name]
        else:
            name, values = _select(frame, name, keys, table)
        try:
            chunked = keep_chunks and isinstance(values, pa.ChunkedArray) and values.num_chunks > 1
            columns[wanted], names[wanted] = values if chunked else column_of(values), name
        except EvalError as error:
            raise EvalError(f"In {table}, column {name!r}: {error}") from None
    return columns, names


def _select(frame: Any, asked: str | None, keys: Collection[str], table: str) -> tuple[str, Any]:
    labels = labels_of(frame, table)
    name, *steps = locate(asked, labels, keys, table)
    if not isinstance(frame, Mapping):
        every = frame.column_names if isinstance(frame, pa.Table | pa.RecordBatch) else list(frame.columns)
        if len(every) > len(labels) and every.count(labels[name]) > 1:
            raise EvalError(f"In {table}, several columns are named {name!r}.")
    values = frame[labels[name]]
    for step in steps:
        on_gpu = library_of(values) == "cudf"
        if on_gpu:
            fields = list(getattr(values.dtype, "fields", None) or ())
        else:
            column = column_of(values)
            values = column.array if isinstance(column, ArrowColumn) else None
            fields = [field.name for field in column.type] if pa.types.is_struct(column.type) else []
        if (field := find(step, fields, table)) is None:
            raise EvalError(f"In {table}, column {name!r} has no field {step!r}. {suggest(step, fields)}")
        name, values = f"{name}.{field}", values.struct.field(field) if on_gpu else pc.struct_field(values, [field])
    return name, values


def _length(columns: dict[Wanted, Any], names: dict[Wanted, str], table: str) -> int:
    lengths = set(map(len, columns.values()))
    if len(lengths) > 1:
        each = {names[wanted]: len(column) for wanted, column in columns.items()}
        listed = ", ".join(f"{name!r} has {rows:,} rows" for name, rows in each.items())
        raise EvalError(f"In {table}, the columns differ in length: {listed}.")
    return lengths.pop()


def size_of(values: Any) -> int:
    """Return about how many bytes a column or a chunked array takes."""
    held = getattr(values, "array", values)
    if hasattr(held, "nbytes"):
        return int(held.nbytes)
    return len(values) * row_bytes(values.type, values.width() if pa.types.is_list(values.type) else None)
