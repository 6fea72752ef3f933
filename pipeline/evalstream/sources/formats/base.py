"""What a table needs of a file, whatever its format."""

import hashlib
import threading
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any, NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc

from evalstream.errors import EvalError
from evalstream.sources.columns.combine import concatenate_columns
from evalstream.sources.columns.convert import column_of
from evalstream.sources.columns.types import flat_fields, plain
from evalstream.sources.conditions import Test
from evalstream.sources.contract import Column, Role
from evalstream.sources.listing import Entry
from evalstream.sources.origin import Unit

_SHARING = threading.Lock()


class Layout:
    """A stored schema, with nested fields named `a.b`. Files with equal schemas share one."""

    def __init__(self, schema: pa.Schema) -> None:
        fields = flat_fields(schema)
        self.schema = schema.remove_metadata()
        self.paths = {name: path for name, (path, _) in fields.items()}
        self.types = {name: plain(type) for name, (_, type) in fields.items()}

    @classmethod
    def shared(cls, schema: pa.Schema, known: list["Layout"]) -> "Layout":
        with _SHARING:  # files are opened on several threads
            layout = next((layout for layout in reversed(known) if layout.schema.equals(schema)), None)
            if layout is None:
                known.append(layout := cls(schema))
        return layout

    def column(self, batch: pa.RecordBatch | pa.Table, name: str) -> Any:
        outer, *steps = self.paths[name]
        if len(batch.schema.get_all_field_indices(outer)) > 1:
            raise ValueError(f"several of its columns are named {outer!r}")
        return reduce(lambda array, step: pc.struct_field(array, [step]), steps, batch.column(outer))


class Batching(NamedTuple):
    rows: int | None
    """The most rows in a batch. None only where the bytes in a row are not known."""
    bytes: int
    threads: int = 1
    """To decode on."""


class DataFile(ABC):
    """A file whose columns are known. It holds nothing open, and can be pickled."""

    rows: int | None = None
    layout: Layout | None = None
    """None for text, whose types come from the columns' roles."""
    seekable = False
    """Whether reading can start at any row at no cost."""

    def __init__(self, entry: Entry) -> None:
        self.entry = entry

    @property
    def names(self) -> Collection[str]:
        return self.layout.types if self.layout else ()

    def unit(self, number: int) -> Unit:
        digest = hashlib.blake2b(self.entry.relative.encode(errors="surrogateescape"), digest_size=8).digest()
        return Unit(self.entry.name, int.from_bytes(digest, "little"), number)

    def stretches(self, tests: Mapping[str, Test]) -> Sequence[tuple[int, int | None]]:
        """Return the starts and stops of the rows that are stored together, less those that cannot pass `tests`."""
        return [(0, self.rows)]

    def divided(self, columns: Sequence[tuple[str, Role]], size: int) -> Sequence[tuple[int, Self]]:
        """Return stand-ins for a file that has no `stretches`, each with its first row and about `size` bytes."""
        return [(0, self)]

    @abstractmethod
    def size(self, names: Collection[str]) -> int:
        """Return about how many bytes these columns take in memory."""

    @abstractmethod
    def read(
        self, columns: Sequence[tuple[str, Role]], start: int, stop: int | None, batching: Batching
    ) -> Iterator[Sequence[Any]]:
        """Yield batches of rows [start, stop), each as one Arrow or NumPy array for each column."""

    @classmethod
    def read_together(cls, files: Sequence[Self], columns: Sequence[tuple[str, Role]]) -> list[Column]:
        """Return all the rows of a few tiny files that share a layout."""
        batches = (batch for file in files for batch in file.read(columns, 0, file.rows, Batching(file.rows, 0)))
        each = zip(columns, *batches, strict=True)
        return [concatenate_columns(list(map(column_of, arrays)), name) for (name, _), *arrays in each]

    def preview(self, rows: int) -> pa.Table:
        columns: list[tuple[str, Role]] = [(name, "key") for name in self.names]
        batches = self.read(columns, 0, min(rows, self.rows or 0), Batching(rows, 0))
        tables = [
            pa.Table.from_arrays([column_of(array).to_arrow() for array in batch], list(self.names))
            for batch in batches
        ]
        return pa.concat_tables(tables)


@contextmanager
def blaming(entry: Entry, kind: str, row: int | None = None) -> Iterator[None]:
    """Turn a reader's failure into an error that names the file."""
    try:
        yield
    except (EvalError, MemoryError):
        raise
    except (OSError, ValueError, EOFError, pa.ArrowException) as error:
        place = "" if row is None else f" at or after row {row + 1:,}"
        cause = str(error).strip().rstrip(".")
        raise EvalError(f"Cannot read {entry.name} as {kind}{place}: {cause}.") from None


def clipped(batches: Iterator[pa.RecordBatch], first: int, start: int, stop: int) -> Iterator[pa.RecordBatch]:
    """Yield rows [start, stop) of batches that begin at row `first`."""
    while first < stop:
        if (batch := next(batches, None)) is None:
            raise ValueError("it has fewer rows than its footer says")
        if first + len(batch) > start and len(batch):
            yield batch[max(start - first, 0) : stop - first]
        first += len(batch)


def guarded(entry: Entry, kind: str, start: int, batches: Iterator[Sequence[Any]]) -> Iterator[Sequence[Any]]:
    """Yield the batches, and name the place at which they fail."""
    while True:
        with blaming(entry, kind, start):
            batch = next(batches, None)
        if batch is None:
            return
        start += len(batch[0])
        yield batch
