"""Parquet read by cuDF, as the partitions of a Dask-cuDF frame."""

import resource
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import groupby
from typing import cast
from uuid import uuid4

import cudf
import dask
import dask.dataframe as dd
import dask_cudf  # noqa: F401  (makes a Dask frame of cuDF partitions a Dask-cuDF one)
import pyarrow as pa
import pylibcudf as plc

from evalstream.errors import EvalError
from evalstream.sources.columns.arrow import ArrowColumn
from evalstream.sources.columns.combine import concatenate_columns
from evalstream.sources.columns.cudf import cudf_column, from_series, to_frame, type_of
from evalstream.sources.contract import Column
from evalstream.sources.formats.parquet import ParquetFile
from evalstream.sources.partitions import partition_stream
from evalstream.sources.pieces import Piece, Selection, part_of
from evalstream.sources.rows import Rows
from evalstream.sources.table import Pace, Stream

_MOST_FILES = 1024


@dataclass(frozen=True, slots=True)
class Partition:
    """Stretches of files. Dask-cuDF's own reader fuses files, and so would lose which row came from where."""

    selection: Selection
    pieces: Sequence[Piece]

    def __dask_tokenize__(self) -> str:
        return uuid4().hex  # far quicker than hashing thousands of pieces, and the files may have changed

    def read(self) -> cudf.DataFrame:
        # cuDF holds two descriptors for each file of a call, and several threads read at once.
        most = max(1, min(_MOST_FILES, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 32))
        runs = [list(pieces) for _, pieces in groupby(self.pieces, _compatible)]
        reads = [self._columns(run[first : first + most]) for run in runs for first in range(0, len(run), most)]
        names = [field.name for field in self.selection.stored]
        return to_frame([concatenate_columns(each, name) for name, *each in zip(names, *reads, strict=True)])

    def unpack(self, pace: Pace, frame: cudf.DataFrame) -> Iterator[Rows]:
        columns = [from_series(frame[label]) for label in frame.columns]
        runs = [piece.run(piece.start, piece.rows) for piece in self.pieces]
        return self.selection.assemble(columns, runs, self.pieces, "gpu").split(pace.partition_rows)

    def read_smaller(self, pace: Pace, most: int) -> Iterator[Rows]:
        for piece in self.pieces:
            stop = piece.start + piece.rows
            for start in range(piece.start, stop, most):
                smaller = replace(self, pieces=[piece._replace(start=start, stop=min(start + most, stop))])
                yield from smaller.unpack(pace, smaller.read())

    def _columns(self, pieces: Sequence[Piece]) -> list[Column]:
        try:
            columns = _read(self.selection, pieces)
        except (RuntimeError, ValueError, TypeError, IndexError, OverflowError, OSError) as error:
            # cuDF names neither the file nor the row. Arrow does, or else it reads what cuDF cannot, such as Brotli.
            stored = replace(self.selection, names={field.wanted: field.name for field in self.selection.stored})
            chunks = list(stored.read(pieces, Pace("gpu", None, 1)))
            warnings.warn(f"cuDF could not read {pieces[0].file.entry.name}, so Arrow did: {error}", stacklevel=1)
            columns = [
                concatenate_columns([chunk.columns[field.wanted] for chunk in chunks], field.name)
                for field in self.selection.stored
            ]
        return [field.typed(column) for field, column in zip(self.selection.stored, columns, strict=True)]


def plan(selection: Selection, parts: Sequence[Sequence[Piece]], pace: Pace) -> Stream:
    partitions = [Partition(selection, pieces) for pieces in parts]
    meta = _meta(tuple(field.type for field in selection.stored))
    with dask.config.set({"dataframe.convert-string": False}):
        frame = dd.from_map(Partition.read, partitions, meta=meta, label="read-parquet")
    sizes = [sum(piece.size for piece in pieces) for pieces in parts]
    stream = partition_stream(frame, [partial(partition.unpack, pace) for partition in partitions], sizes)
    if stream.graph:
        return stream
    each = zip(partitions, stream.parts, strict=True)
    return Stream([part_of(one.pieces, part.read, partial(one.read_smaller, pace)) for one, part in each])


@lru_cache(maxsize=16)
def _meta(types: tuple[pa.DataType, ...]) -> cudf.DataFrame:
    return to_frame([ArrowColumn(pa.nulls(0, type), "gpu") for type in types])


def _compatible(piece: Piece) -> object:
    """One call reads whole row groups from files of one schema, or any rows from one file."""
    file = cast(ParquetFile, piece.file)
    return file.layout if piece.start in file.starts and piece.stop in file.starts else id(piece)


def _read(selection: Selection, pieces: Sequence[Piece]) -> list[Column]:
    files = [cast(ParquetFile, piece.file) for piece in pieces]
    layout, names = files[0].layout, [name for name, _ in selection.columns_in(files[0])]
    source = plc.io.SourceInfo([file.entry.path for file in files])
    options = plc.io.parquet.ParquetReaderOptions.builder(source).use_pandas_metadata(False).build()
    options.set_column_names([name for name in layout.paths if name in names])  # in file order, so reads run forward
    if _compatible(pieces[0]) is not layout:
        options.set_skip_rows(pieces[0].start)
        options.set_num_rows(pieces[0].rows)
    elif any(piece.rows != piece.file.rows for piece in pieces):
        spans = zip(files, pieces, strict=True)
        options.set_row_groups([list(file.groups(piece.start, piece.start + piece.rows)) for file, piece in spans])
    table = plc.io.parquet.read_parquet(options)
    if table.tbl.num_rows() != sum(piece.rows for piece in pieces):
        raise EvalError(f"{files[0].entry.name}, or a file after it, changed while it was being read.")
    return [_field(table, layout.paths[name], layout.types[name]) for name in names]


def _field(table: plc.io.TableWithMetadata, path: Sequence[str], type: pa.DataType) -> Column:
    columns, names = table.columns, table.column_names(include_children=True)
    for step in path:
        index = [name for name, _ in names].index(step)
        column, names = columns[index], names[index][1]
        columns = column.children()
    if pa.types.is_timestamp(type):  # cuDF has no time zones, and may pick another unit
        return cudf_column(column, pa.timestamp(type_of(column).unit, type.tz))
    return cudf_column(column, type_of(column))
