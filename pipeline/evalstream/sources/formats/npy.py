"""NumPy's .npy files: one column, memory-mapped and never unpickled."""

import math
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy
from numpy.typing import NDArray

from evalstream.sources.columns.buffers import from_strings
from evalstream.sources.columns.convert import column_of
from evalstream.sources.contract import Role
from evalstream.sources.formats.base import Batching, DataFile, Layout, blaming, guarded
from evalstream.sources.listing import Entry

COLUMN = "values"
_KIND = "a NumPy array"


class NpyFile(DataFile):
    seekable = True

    def __init__(self, entry: Entry, layouts: list[Layout]) -> None:
        super().__init__(entry)
        with blaming(entry, _KIND), entry.open() as file:
            header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
            self._shape, self._by_column, self._dtype = header(file)
            self._offset = file.tell()
            if self._dtype.hasobject:
                raise ValueError("it holds Python objects, and reading those could run code. Save numbers or strings")
            if self._dtype.kind not in "biufUSM" or not 1 <= len(self._shape) <= 2:
                raise ValueError(
                    f"expected a vector or a matrix of numbers or strings, got {self._dtype} {self._shape}"
                )
            self._bytes = math.prod(self._shape) * self._dtype.itemsize
            if entry.size < self._offset + self._bytes:
                raise ValueError(f"it is cut short, at {entry.size:,} of {self._offset + self._bytes:,} bytes")
        self.rows = self._shape[0] if self._bytes else 0
        sample = np.zeros((1, 1)[: len(self._shape)], self._dtype)
        self.layout = Layout.shared(pa.schema([(COLUMN, column_of(_readable(sample)).type)]), layouts)

    def size(self, names: Collection[str]) -> int:
        return self._bytes

    def read(
        self, columns: Sequence[tuple[str, Role]], start: int, stop: int | None, batching: Batching
    ) -> Iterator[Sequence[Any]]:
        stop = stop or 0
        step = batching.rows or stop
        batches = ([self._rows(first, min(first + step, stop))] * len(columns) for first in range(start, stop, step))
        return guarded(self.entry, _KIND, start, batches)

    def _rows(self, start: int, stop: int) -> Any:
        """Map only these rows, so that their pages leave the process when the chunk does."""
        rows, *width = self._shape
        if self._by_column and width:
            columns = [self._items(column * rows + start, stop - start) for column in range(width[0])]
            return _readable(np.stack(columns, axis=1))
        each = math.prod(width)
        return _readable(self._items(start * each, (stop - start) * each).reshape(-1, *width))

    def _items(self, first: int, count: int) -> NDArray[Any]:
        offset = self._offset + first * self._dtype.itemsize
        if self.entry.filesystem is None and not self._by_column:  # each map holds a file descriptor
            return np.asarray(np.memmap(self.entry.path, self._dtype, "r", offset, count))
        with self.entry.open() as file:
            file.seek(offset)
            return np.frombuffer(file.read(count * self._dtype.itemsize), self._dtype, count)


def _readable(array: NDArray[Any]) -> Any:
    if array.dtype.kind in "US" and array.ndim == 1:
        return from_strings(np.char.decode(array).tolist() if array.dtype.kind == "S" else array.tolist())
    return array
