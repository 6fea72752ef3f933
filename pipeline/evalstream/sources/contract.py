"""What a run asks of its data, and what it gets back. The rest of the package sees sources only through these."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol, Self, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalstream.config.inputs import Condition, ExtraColumn, Files
from evalstream.config.spec import Missing
from evalstream_kernels.arrays import Array, Device, Ragged
from evalstream_kernels.hashing import Identities

Role: TypeAlias = Literal["number", "class", "text", "key", "step"]
"""What a column is for. In a text file this, not a guess, decides its type; other formats keep their stored types.

number: float64. class: text, which the task then interprets. text: text, an empty cell being the empty text.
key (ids, slices, units): text. step (a window's): numbers or dates if they are such, else text.
"""


class Wanted(NamedTuple):
    """One column that a run needs."""

    column: str | None
    """None: the only column besides the keys."""
    role: Role
    files: Files | None = None
    """None: the data, with its extra `columns`."""


@dataclass(frozen=True, slots=True)
class Request:
    wanted: tuple[Wanted, ...]
    folder: Path
    """What relative paths start from."""
    keys: tuple[str, ...] = ()
    """The columns that other files are joined on. With none, they are matched by row position."""
    where: Mapping[str, Condition] = field(default_factory=dict)
    columns: Mapping[str, ExtraColumn] = field(default_factory=dict)
    missing: Missing = "error"
    keep_unmatched: bool = False
    """Whether a join keeps the rows that only one side has, with nulls, as ranking needs."""
    together: Wanted | None = None
    """A column whose equal values must all arrive in one chunk."""
    identified: bool = True
    """Whether `Chunk.identities` will be called. For a Dask frame that costs a pass to count its partitions' rows."""


class Column(ABC):
    """A column of one chunk. The arrays that it returns are contiguous, on `device`, and not to be written to."""

    device: Device

    @property
    @abstractmethod
    def type(self) -> pa.DataType:
        """The values' type, whatever their encoding: never a dictionary, a view or an extension.

        All text is `pa.string()`, and all lists and matrices are `pa.list_(item)`.
        """

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def nulls(self) -> Array | None:
        """Return bool[rows], true at each null, or None if there is none. NaN is not null."""

    @abstractmethod
    def numbers(self) -> Array:
        """Return a boolean or numeric column in its stored type. Nulls hold any value.

        Decimals come as float64, and dates and times as their stored integers.
        """

    @abstractmethod
    def text(self) -> Ragged:
        """Return a text column as valid UTF-8. Nulls are empty."""

    @abstractmethod
    def lists(self) -> tuple["Column", Array]:
        """Return a list column's items and offsets[rows + 1], which run from 0 to len(items). Nulls are empty."""

    @abstractmethod
    def width(self) -> int | None:
        """Return the length that all of a list column's rows share, or None if they differ."""

    @abstractmethod
    def encode(self) -> tuple[Array, pa.Array]:
        """Return int32 codes[rows] and the values that they index: distinct, in any order, null among them.

        A value need not occur, so a narrow range of integers or a stored dictionary serves as it is.
        """

    @abstractmethod
    def take(self, rows: Array) -> "Column":
        """Return the rows at these integer positions, which are on `device`."""

    @abstractmethod
    def slice(self, start: int, stop: int) -> "Column":
        """Return a view of these rows, where 0 <= start <= stop <= len(self)."""

    @abstractmethod
    def cast(self, type: pa.DataType) -> "Column":
        """Return the values in a type that holds them, such as a wider number or, for ids, text."""

    @abstractmethod
    def to(self, device: Device) -> "Column": ...

    @abstractmethod
    def to_arrow(self) -> pa.Array: ...


class Chunk(Protocol):
    """Some rows of all the wanted columns, joined and filtered."""

    @property
    def rows(self) -> int: ...

    @property
    def device(self) -> Device: ...

    @property
    def read(self) -> int:
        """The rows of a batch in memory before `where`."""

    @property
    def columns(self) -> Mapping[Wanted, Column]: ...

    @property
    def dropped(self) -> Mapping[str, int]:
        """The rows that a join left out under `missing: drop`, by reason."""

    def name(self, wanted: Wanted) -> str:
        """Return the column's name for messages and output."""

    def place(self, row: int, wanted: Wanted) -> str:
        """Return where a user finds this row of this column, such as "logs/a.parquet, row 17"."""

    def numbering(self) -> tuple[list[str], NDArray[np.int32], NDArray[np.int64]]:
        """Return the names of the data's files, each row's index into them, and its number there, from 1."""

    def identities(self) -> Identities:
        """Return each row's identity by file and row number, or by position: the same for any partitioning."""

    def take(self, rows: Array) -> Self:
        """Return the rows at these positions, with their places and identities."""


class Input(NamedTuple):
    """One file that a run reads, as it was when it was listed."""

    role: Literal["data", "joined", "lookup", "memory"]
    """A lookup only describes the data's rows. Rows in memory count as one input, with a random digest."""
    path: str
    """Absolute and free of links, or a URL."""
    name: str
    """Its path below the data's root, which its rows' identities follow."""
    keys: str = ""
    """What its folders' names say of its rows, as in `day=3`."""
    size: int = 0
    stamp: str = ""
    """Changes whenever the file does."""
    digest: str = ""
    """Of its first and last bytes, to know a copy by."""


END = 2**53
"""Beyond any file's last row."""


class Span(NamedTuple):
    """Rows [start, stop) of the file at this position in `Source.inputs()`."""

    file: int
    start: int = 0
    stop: int = END


class Part(Protocol):
    """A stretch of the data that one task reads. It can be pickled."""

    @property
    def size(self) -> int:
        """Its share of `Source.size`."""

    @property
    def needs(self) -> Sequence[Hashable]:
        """The keys in `Feed.graph` whose results `read` takes."""

    @property
    def spans(self) -> Sequence[Span]:
        """The rows that it reads. Empty unless the source is `divisible` and the part reads for itself."""

    def read(self, *inputs: Any) -> Iterator[Chunk]: ...

    def read_smaller(self, most: int, *inputs: Any) -> Iterator[Chunk]:
        """Yield the same rows in the same order, holding only about `most` at a time if it can."""


def dealt(parts: Iterable[Part], inputs: Iterable[Any]) -> list[list[Any]]:
    """Divide the results of all these parts' `needs` among them."""
    given = iter(inputs)
    return [list(islice(given, len(part.needs))) for part in parts]


@dataclass(frozen=True, slots=True)
class Feed:
    parts: Sequence[Part]
    graph: Mapping[Hashable, Any] = field(default_factory=dict)
    """The Dask tasks that parts depend on, such as a shuffle's. Empty where each part reads for itself."""


class Source(Protocol):
    """Data whose files are listed and whose columns are checked, but whose rows are not yet read."""

    @property
    def name(self) -> str:
        """The data, for messages."""

    @property
    def files(self) -> int:
        """How many files it reads, joined ones included."""

    @property
    def rows(self) -> int | None:
        """The rows before `where`, less those of folders that it rules out, if they are known without a scan."""

    @property
    def size(self) -> int:
        """About how many bytes the wanted columns take in memory."""

    @property
    def device(self) -> Device | None:
        """Where the data already is; None for files."""

    @property
    def delivers(self) -> int | None:
        """The rows of all its chunks together, if no filter, join or text file leaves that open."""

    @property
    def divisible(self) -> bool:
        """Whether any rows of its files can be scored without the rest: not so in a join, or by entity."""

    @property
    def schema(self) -> str:
        """The files' formats, and the types that their columns are read in."""

    def inputs(self) -> list[Input]:
        """Return its files, the data's first. This reads a little of each."""

    def without(self, done: Sequence[Span]) -> "Source":
        """Return the source less these rows, which are all of them unless it is `divisible`."""

    def feed(self, device: Device, partition_rows: int | None, readers: int) -> Feed:
        """Plan parts for `readers` threads. No chunk has more than `partition_rows` rows, entities and joins aside."""
