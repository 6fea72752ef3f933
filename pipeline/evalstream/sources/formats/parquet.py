"""Parquet files: their footers, and reading them with Arrow."""

import json
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate, pairwise
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from evalstream.sources.columns.arrow import arrow_column
from evalstream.sources.columns.types import TEXT, stored_dtype
from evalstream.sources.conditions import Test
from evalstream.sources.contract import Column, Role
from evalstream.sources.formats.base import Batching, DataFile, Layout, blaming, clipped, guarded
from evalstream.sources.listing import Entry

_BUFFER_BYTES = 2**20
"""Each column is read through a buffer, so that a huge row group is never in memory whole."""
_CODE_BYTES = 3
"""Text that takes fewer bytes a value than this is stored as a dictionary, and is read as one."""
_UNITS = {"milliseconds": "ms", "microseconds": "us", "nanoseconds": "ns"}


class ParquetFile(DataFile):
    layout: Layout

    def __init__(self, entry: Entry, layouts: list[Layout]) -> None:
        super().__init__(entry)
        with blaming(entry, "Parquet"), self._reader() as reader:
            footer = reader.metadata
            self.layout = Layout.shared(reader.schema_arrow, layouts)
            self.starts = [0, *accumulate(footer.row_group(i).num_rows for i in range(footer.num_row_groups))]
        self.rows = self.starts[-1]

    def groups(self, start: int, stop: int) -> range:
        """Return the row groups that hold rows [start, stop)."""
        return range(bisect_right(self.starts, start) - 1, bisect_left(self.starts, stop))

    def stretches(self, tests: Mapping[str, Test]) -> Sequence[tuple[int, int | None]]:
        groups = dict(enumerate(pairwise(self.starts)))
        if tests:
            with blaming(self.entry, "Parquet"), self._reader() as reader:
                for name, test in tests.items():
                    leaf, type = self._leaves(reader, name)[0], self.layout.types[name]
                    chunks = {group: reader.metadata.row_group(group).column(leaf) for group in groups}
                    groups = {group: rows for group, rows in groups.items() if _may_pass(chunks[group], type, test)}
        return [(start, stop) for start, stop in groups.values() if stop > start]

    def size(self, names: Collection[str]) -> int:
        dtypes = {name: stored_dtype(self.layout.types[name]) for name in names}
        row_bytes: float = sum(dtype.itemsize for dtype in dtypes.values() if dtype is not None)
        if varying := [name for name, dtype in dtypes.items() if dtype is None]:
            with blaming(self.entry, "Parquet"), self._reader() as reader:
                group = reader.metadata.row_group(self.groups(0, 1)[0])
                chunks = [group.column(leaf) for name in varying for leaf in self._leaves(reader, name)]
                row_bytes += sum(map(_decoded_bytes, chunks)) / group.num_rows
        return int(row_bytes * self.starts[-1])

    def read(
        self, columns: Sequence[tuple[str, Role]], start: int, stop: int | None, batching: Batching
    ) -> Iterator[Sequence[Any]]:
        return guarded(self.entry, "Parquet", start, self._batches(columns, start, stop or 0, batching))

    @classmethod
    def read_together(cls, files: Sequence[Self], columns: Sequence[tuple[str, Role]]) -> list[Column]:
        """Python would take twice as long over each file as Arrow does, so plain columns are joined in Arrow first."""
        layout, names, leaves, tables = files[0].layout, [name for name, _ in columns], None, []
        if not all(layout.types[name] == TEXT or stored_dtype(layout.types[name]) for name in names):
            return super().read_together(files, columns)
        for file in files:
            with blaming(file.entry, "Parquet", 0), file._reader() as reader:
                leaves = leaves or sorted({leaf for name in names for leaf in file._leaves(reader, name)})
                tables.append(reader.read_all(leaves, use_threads=False))
                if len(tables[-1]) != file.rows:
                    raise ValueError("it changed during the run")
        with blaming(files[0].entry, "Parquet"):
            table = pa.concat_tables(tables)
            return [arrow_column(layout.column(table, name).cast(layout.types[name]), "cpu") for name in names]

    def _batches(
        self, columns: Sequence[tuple[str, Role]], start: int, stop: int, batching: Batching
    ) -> Iterator[Sequence[Any]]:
        groups = self.groups(start, stop)
        with self._reader() as reader:
            footer, leaves = reader.metadata, {name: self._leaves(reader, name) for name, _ in columns}
            texts = [leaves[name][0] for name, role in columns if role != "text" and self.layout.types[name] == TEXT]
            coded = [leaf for leaf in texts if _is_coded(footer.row_group(groups[0]).column(leaf))]
            if coded:
                with self._reader(metadata=footer, read_dictionary=coded) as reader:
                    yield from self._decode(reader, columns, leaves, start, stop, batching)
            else:
                yield from self._decode(reader, columns, leaves, start, stop, batching)

    def _decode(
        self,
        reader: pq.ParquetReader,
        columns: Sequence[tuple[str, Role]],
        leaves: Mapping[str, list[int]],
        start: int,
        stop: int,
        batching: Batching,
    ) -> Iterator[Sequence[Any]]:
        groups, indices = self.groups(start, stop), sorted({leaf for each in leaves.values() for leaf in each})
        first, end = self.starts[groups[0]], self.starts[groups[-1] + 1]
        rows = min(batching.rows or end, end - first)
        # Arrow cannot put the dictionaries of several row groups into one batch of a nested column.
        nested = any(len(self.layout.paths[name]) > 1 or pa.types.is_list(self.layout.types[name]) for name in leaves)
        runs = [[group] for group in groups] if nested else [list(groups)]
        batches = (batch for run in runs for batch in reader.iter_batches(rows, run, indices, batching.threads > 1))
        for batch in clipped(batches, first, start, stop):
            yield [self.layout.column(batch, name) for name, _ in columns]

    def _leaves(self, reader: pq.ParquetReader, name: str) -> list[int]:
        path = list(self.layout.paths[name])
        return [index for index, leaf in enumerate(reader.column_paths) if leaf[: len(path)] == path]

    @contextmanager
    def _reader(self, **options: Any) -> Iterator[pq.ParquetReader]:
        with pa.OSFile(self.entry.path) if self.entry.filesystem is None else self.entry.open() as source:
            reader = pq.ParquetReader()
            reader.open(source, buffer_size=_BUFFER_BYTES, pre_buffer=False, **options)
            yield reader


def _is_coded(chunk: pq.ColumnChunkMetaData) -> bool:
    return bool(chunk.has_dictionary_page and chunk.total_uncompressed_size < _CODE_BYTES * chunk.num_values)


def _decoded_bytes(chunk: pq.ColumnChunkMetaData) -> int:
    """Estimate a column chunk's size in memory, which a dictionary can make far larger than its size in the file."""
    each, statistics = 4 if chunk.physical_type in ("BOOLEAN", "INT32", "FLOAT") else 8, chunk.statistics
    if chunk.physical_type == "BYTE_ARRAY":
        known = statistics is not None and statistics.has_min_max
        each = 4 + (max(len(statistics.min_raw), len(statistics.max_raw)) if known else 28)
    return int(max(chunk.total_uncompressed_size, each * chunk.num_values))


def _may_pass(chunk: pq.ColumnChunkMetaData, type: pa.DataType, test: Test) -> bool:
    statistics = chunk.statistics
    if statistics is None or not statistics.has_min_max:
        return True
    if pa.types.is_timestamp(type):
        comparable = _UNITS.get(json.loads(statistics.logical_type.to_json()).get("timeUnit")) == type.unit
    else:
        comparable = type in (TEXT, pa.date32(), pa.float32(), pa.float64(), pa.bool_()) or pa.types.is_integer(type)
    if not comparable:
        return True
    if pa.types.is_unsigned_integer(type):
        return test.may_match(type, statistics.min, statistics.max)
    return test.may_match(type, statistics.min_raw, statistics.max_raw)
