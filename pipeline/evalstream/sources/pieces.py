"""Reading stretches of files into chunks."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from evalstream.errors import EvalError
from evalstream.sources.columns.arrow import ArrowColumn, CodedColumn, arrow_column
from evalstream.sources.columns.buffers import from_strings
from evalstream.sources.columns.combine import concatenate_columns
from evalstream.sources.columns.convert import column_of
from evalstream.sources.columns.utf8 import first_invalid
from evalstream.sources.contract import END, Column, Role, Span, Wanted
from evalstream.sources.formats.base import Batching, DataFile
from evalstream.sources.frames import size_of
from evalstream.sources.listing import Entry
from evalstream.sources.names import resolve
from evalstream.sources.origin import Origin, Run
from evalstream.sources.rows import Rows
from evalstream.sources.table import Pace, Reading
from evalstream_kernels.arrays import Array, Device, module_for

FILE_COLUMN = "file"

_MOST_BATCH_BYTES = 64 * 2**20
"""Text goes to the GPU in batches no larger, so that parsing and scoring overlap."""
_MOST_MERGED = 256
"""The most batches that wait to be merged. A memory-mapped one holds a file descriptor."""
_TINY_BYTES, _TINY_RUN = 2**16, 64
_TURNS = threading.Semaphore(2)
"""Arrow lets go of the GIL several times for each tiny file, and more threads would only pass it back and forth."""


class Piece(NamedTuple):
    """Rows [start, stop) of a file. A text file is one piece, with no stop."""

    file: DataFile
    number: int
    start: int
    stop: int | None
    size: int

    @property
    def rows(self) -> int:
        return 0 if self.stop is None else self.stop - self.start

    def run(self, first: int, rows: int) -> Run:
        return Run(self.file.unit(self.number), first, rows)


def part_of(
    pieces: Sequence[Piece], read: Callable[[], Iterator[Rows]], smaller: Callable[[int], Iterator[Rows]]
) -> Reading:
    spans = [Span(piece.number, piece.start, END if piece.stop is None else piece.stop) for piece in pieces]
    return Reading(read, sum(piece.size for piece in pieces), (), spans, smaller)


class Field(NamedTuple):
    wanted: Wanted
    name: str
    type: pa.DataType | None
    """The type that all files' values are given. None in text, where the role decides."""

    def typed(self, column: Column) -> Column:
        if self.type is None or column.type == self.type:
            return column
        if column.type == pa.uint64():  # only Arrow notices a value that is too large for a signed type
            column = ArrowColumn(column.to_arrow(), column.device)
        try:
            return column.cast(self.type)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise EvalError(
                f"Column {self.name!r} has several types, which {self.type} cannot hold: {error}."
            ) from None


class _Batch(NamedTuple):
    columns: Sequence[Column]
    runs: Sequence[Run]
    size: int


def _is_tiny(piece: Piece, batching: Batching) -> bool:
    """Whether it is a whole local file, and a run of its like fits in one batch."""
    fits = piece.size < _TINY_BYTES and piece.rows * _TINY_RUN <= (batching.rows or 0)
    return fits and piece.rows == piece.file.rows and piece.file.entry.filesystem is None


def path_value(entry: Entry, name: str) -> str | None:
    """Return a file's value in a column that its path gives."""
    return entry.folder_keys().get(name, entry.relative if name == FILE_COLUMN else None)


@dataclass(frozen=True, slots=True)
class Selection:
    """The columns to read from a table's files."""

    stored: Sequence[Field]
    from_paths: Sequence[Field]
    names: Mapping[Wanted, str]
    """The columns to hand on. One more is read where only those from paths are wanted, to count the rows."""
    row_bytes: float | None

    def columns_in(self, file: DataFile) -> list[tuple[str, Role]]:
        return [(resolve(field.name, file.names, (), file.entry.name), field.wanted.role) for field in self.stored]

    def read(self, pieces: Sequence[Piece], pace: Pace, sharers: int | None = None) -> Iterator[Rows]:
        """Read on the host, on one thread or on a share of this machine's cores.

        Small batches are merged, so that many small files cost few kernel launches.
        """
        threads = -(-pa.cpu_count() // sharers) if sharers else 1
        most = pace.chunk_rows(self.row_bytes) if self.row_bytes else pace.partition_rows
        batch_bytes = min(pace.chunk_bytes, _MOST_BATCH_BYTES)
        batches: list[list[Column]] = []
        runs: list[Run] = []
        rows = size = 0

        def merged() -> Rows:
            nonlocal batches, runs, rows, size
            each = zip(self.stored, *batches, strict=True)
            chunk = self.assemble(
                [concatenate_columns(rest, field.name, field.wanted.role) for field, *rest in each],
                runs,
                pieces,
                pace.device,
            )
            batches, runs, rows, size = [], [], 0, 0
            return chunk

        for batch in self._batches(pieces, Batching(most, batch_bytes, threads)):
            count = len(batch.columns[0])
            if most and batches and rows + count > most:
                yield merged()
            batches.append(list(map(Field.typed, self.stored, batch.columns)))
            runs += batch.runs
            rows, size = rows + count, size + batch.size
            if size >= batch_bytes // 4 or len(batches) == _MOST_MERGED:
                yield merged()
        if batches:
            yield merged()

    def _batches(self, pieces: Sequence[Piece], batching: Batching) -> Iterator[_Batch]:
        # A file with no names is blank text, such as an empty part that Spark compressed.
        named = (piece for piece in pieces if piece.file.names)
        for tiny, run in groupby(named, lambda piece: _is_tiny(piece, batching) and piece.file.layout):
            if tiny:
                while some := list(islice(run, _TINY_RUN)):
                    yield self._together(some)
            else:
                for piece in run:
                    yield from self._alone(piece, batching)

    def _alone(self, piece: Piece, batching: Batching) -> Iterator[_Batch]:
        first = piece.start
        for arrays in piece.file.read(self.columns_in(piece.file), piece.start, piece.stop, batching):
            count, size = len(arrays[0]), sum(array.nbytes for array in arrays)
            yield _Batch(list(map(column_of, arrays)), [piece.run(first, count)], size)
            first += count

    def _together(self, pieces: Sequence[Piece]) -> _Batch:
        files = [piece.file for piece in pieces]
        with _TURNS:
            columns = files[0].read_together(files, self.columns_in(files[0]))
        return _Batch(columns, [piece.run(0, piece.rows) for piece in pieces], sum(map(size_of, columns)))

    def assemble(self, stored: Sequence[Column], runs: Sequence[Run], pieces: Sequence[Piece], device: Device) -> Rows:
        """Return the chunk of these stored columns, with the columns that the files' paths give."""
        origin, columns = Origin(runs), {}
        for field, column in zip(self.stored, stored, strict=True):
            if field.type is not None and (row := first_invalid(column)) is not None:
                raise EvalError(f"{origin.place(row)}, column {field.name!r}: the text is not valid UTF-8.")
            if field.wanted in self.names:
                columns[field.wanted] = field.typed(column).to(device)
        if self.from_paths:
            entries = {piece.number: piece.file.entry for piece in pieces}
            for field in self.from_paths:
                values = from_strings([path_value(entries[run.unit.number], field.name) for run in runs])
                codes, distinct = arrow_column(values.cast(field.type), "cpu").encode()
                columns[field.wanted] = CodedColumn(_repeated(codes, runs, device), distinct, device)
        return Rows(len(stored[0]), device, columns, self.names, (origin,))


def _repeated(codes: Sequence[int], runs: Sequence[Run], device: Device) -> Array:
    """Return each run's code for each of its rows."""
    lengths = [run.rows for run in runs]
    if device == "cpu":
        return np.repeat(codes, lengths)
    xp = module_for(device)
    steps = xp.zeros(sum(lengths), np.int32)
    steps[xp.asarray(np.cumsum([0, *lengths[:-1]]))] = xp.asarray(np.diff(codes, prepend=0).astype(np.int32))
    return xp.cumsum(steps, dtype=np.int32)
