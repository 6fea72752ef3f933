"""Arrow IPC files and streams (Feather, and Hugging Face's datasets), memory-mapped."""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate, pairwise
from typing import Any

import pyarrow as pa

from evalstream.sources.conditions import Test
from evalstream.sources.contract import Role
from evalstream.sources.formats.base import Batching, DataFile, Layout, blaming, clipped, guarded
from evalstream.sources.frames import row_bytes
from evalstream.sources.listing import Entry

MAGIC = b"ARROW1"


class IpcFile(DataFile):
    layout: Layout

    def __init__(self, entry: Entry, layouts: list[Layout]) -> None:
        super().__init__(entry)
        with blaming(entry, "Arrow IPC"):
            with self._reader() as reader:
                self.layout = Layout.shared(reader.schema, layouts)
            # The footer has no row counts. They come with any column, which costs nothing unless it is compressed.
            narrowest = min(self.layout.types, key=lambda name: row_bytes(self.layout.types[name]))
            self.starts = [0, *accumulate(map(len, self._stored([narrowest], 0)))]
        self.rows = self.starts[-1]

    def stretches(self, tests: Mapping[str, Test]) -> Sequence[tuple[int, int | None]]:
        return [(start, stop) for start, stop in pairwise(self.starts) if stop > start]

    def size(self, names: Collection[str]) -> int:
        with blaming(self.entry, "Arrow IPC"):
            batch = next(batch for batch in self._stored(names, 0) if len(batch))
            return int(sum(self.layout.column(batch, name).nbytes for name in names) * self.starts[-1] / len(batch))

    def read(
        self, columns: Sequence[tuple[str, Role]], start: int, stop: int | None, batching: Batching
    ) -> Iterator[Sequence[Any]]:
        names = [name for name, _ in columns]
        return guarded(self.entry, "Arrow IPC", start, self._batches(names, start, stop or 0, batching.rows))

    def _batches(self, names: Sequence[str], start: int, stop: int, most: int | None) -> Iterator[Sequence[Any]]:
        first = bisect_right(self.starts, start) - 1
        for batch in clipped(self._stored(names, first), self.starts[first], start, stop):
            arrays = [self.layout.column(batch, name) for name in names]
            for array in arrays:
                array.validate(full=True)  # offsets and codes come straight from the file
            for offset in range(0, len(batch), most or len(batch)):
                yield [array.slice(offset, most) for array in arrays]

    def _stored(self, names: Collection[str], first: int) -> Iterator[pa.RecordBatch]:
        outer = {self.layout.paths[name][0] for name in names}
        fields = [index for index, name in enumerate(self.layout.schema.names) if name in outer]
        with self._reader(pa.ipc.IpcReadOptions(included_fields=fields)) as reader:
            if isinstance(reader, pa.ipc.RecordBatchFileReader):
                yield from map(reader.get_batch, range(first, reader.num_record_batches))
            else:
                yield from (batch for index, batch in enumerate(reader) if index >= first)

    @contextmanager
    def _reader(self, options: pa.ipc.IpcReadOptions | None = None) -> Iterator[Any]:
        with pa.memory_map(self.entry.path) if self.entry.filesystem is None else self.entry.open() as source:
            is_file = source.read(len(MAGIC)) == MAGIC
            source.seek(0)
            yield (pa.ipc.open_file if is_file else pa.ipc.open_stream)(source, options=options)
