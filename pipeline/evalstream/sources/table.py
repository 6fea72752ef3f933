"""What files and frames have in common: one table, read in parts of a fitting size."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, groupby
from typing import Any, Protocol, TypeVar

from evalstream.sources.contract import Span
from evalstream.sources.origin import Unit
from evalstream.sources.rows import Rows
from evalstream_kernels.arrays import Device

Item = TypeVar("Item")

_MIB = 2**20
# On the CPU every reader holds a chunk and its temporaries. On the GPU a read has a fixed cost of milliseconds.
_CHUNK_BYTES = {"cpu": 32 * _MIB, "gpu": 512 * _MIB}
_CHUNK_ROWS = {"cpu": 2**21, "gpu": 2**27}
_LEAST_PART_BYTES = {"cpu": _MIB, "gpu": 32 * _MIB}
_MOST_PART_BYTES = {"cpu": 128 * _MIB, "gpu": 512 * _MIB}


@dataclass(frozen=True, slots=True)
class Pace:
    """How a run wants its rows: where, how many at a time, and on how many threads."""

    device: Device
    partition_rows: int | None
    readers: int

    @property
    def chunk_bytes(self) -> int:
        return _CHUNK_BYTES[self.device]

    @property
    def held_bytes(self) -> int:
        """The size of the chunks that all readers hold at once."""
        return self.readers * self.chunk_bytes

    def chunk_rows(self, row_bytes: float) -> int:
        return self.partition_rows or max(1, min(_CHUNK_ROWS[self.device], int(self.chunk_bytes / max(row_bytes, 1))))

    def part_count(self, size: int, rows: int | None) -> int:
        """Return how many parts keep all readers busy to the end, unless that would make them tiny."""
        if self.partition_rows and rows:
            return -(-rows // self.partition_rows)
        rounds = -(-size // (_MOST_PART_BYTES[self.device] * self.readers))
        return max(1, min(rounds * self.readers, size // _LEAST_PART_BYTES[self.device]))

    def stretches(self, size: int, rows: int) -> list[tuple[int, int]]:
        """Cut rows that can be read from any position into the starts and stops of parts."""
        step = self.partition_rows or max(1, -(-rows // self.part_count(size, rows)))
        return [(start, min(start + step, rows)) for start in range(0, rows, step)]


@dataclass(frozen=True, slots=True)
class Reading:
    """The one implementation of `Part`."""

    read: Callable[..., Iterator[Rows]]
    size: int
    needs: Sequence[Hashable] = ()
    spans: Sequence[Span] = ()
    smaller: Callable[[int], Iterator[Rows]] | None = None
    divided: Callable[[int], Sequence["Reading"]] | None = None
    """For text: the same rows in parts of about so many bytes, at the cost of a pass over them."""

    def read_smaller(self, most: int, *inputs: Any) -> Iterator[Rows]:
        return self.smaller(most) if self.smaller else self.read(*inputs)

    def map(self, change: Callable[[Rows], Rows]) -> "Reading":
        smaller = self.smaller and partial(_changed, change, self.smaller)
        divided = self.divided and partial(_each_changed, change, self.divided)
        return replace(self, read=partial(_changed, change, self.read), smaller=smaller, divided=divided)


@dataclass(frozen=True, slots=True)
class Stream:
    """A `Feed` whose chunks are known to be `Rows`."""

    parts: Sequence[Reading]
    graph: Mapping[Hashable, Any] = field(default_factory=dict)

    def map(self, change: Callable[[Rows], Rows]) -> "Stream":
        """Return the stream of changed chunks, less those that are left with nothing to say."""
        return Stream([part.map(change) for part in self.parts], self.graph)


def _changed(change: Callable[[Rows], Rows], read: Callable[..., Iterator[Rows]], *inputs: Any) -> Iterator[Rows]:
    return (rows for rows in map(change, read(*inputs)) if rows.rows or rows.dropped)


def _each_changed(
    change: Callable[[Rows], Rows], divided: Callable[[int], Sequence[Reading]], size: int
) -> Sequence[Reading]:
    return [part.map(change) for part in divided(size)]


class Table(Protocol):
    """The wanted columns of one set of files or one frame. Its first five members are as in `Source`."""

    name: str
    files: int
    rows: int | None
    size: int
    device: Device | None
    drifts: bool
    """Whether the type of its classes can differ from chunk to chunk."""

    def units(self) -> Sequence[Unit]: ...

    def reaches_gpu(self) -> bool:
        """Return whether, in a run on the GPU, its rows get there without passing through host arrays."""

    def head(self) -> Rows:
        """Return no rows, on the CPU, in the columns' types."""

    def stream(self, pace: Pace) -> Stream:
        """Plan parts that hold the rows in order."""


class CountedTable(Table, Protocol):
    """A table that knows its `rows`."""

    def between(self, start: int, stop: int, pace: Pace) -> Reading:
        """Plan one part with these rows."""


def pack(items: Sequence[Item], sizes: Sequence[int], count: int) -> list[list[Item]]:
    """Deal consecutive items into at most `count` lists of about equal size."""
    total = max(sum(sizes), 1)
    bins = [(2 * end - size) * count // (2 * total + 1) for end, size in zip(accumulate(sizes), sizes, strict=True)]
    return [[item for _, item in group] for _, group in groupby(zip(bins, items, strict=True), lambda pair: pair[0])]
