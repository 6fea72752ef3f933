"""The one implementation of `Chunk`."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self, cast

import numpy as np
from numpy.typing import NDArray

from evalstream.sources.columns.combine import concatenate_columns, take_or_null
from evalstream.sources.contract import Chunk, Column, Wanted
from evalstream.sources.origin import Origin
from evalstream_kernels.arrays import Array, Device, module_for
from evalstream_kernels.hashing import Identities


@dataclass(slots=True)
class Rows:
    """Treated as immutable. It is not frozen because that would slow the making of small batches."""

    rows: int
    device: Device
    columns: Mapping[Wanted, Column]
    names: Mapping[Wanted, str]
    origins: Sequence[Origin]
    """One for each table that the columns come from, the data's first."""
    tables: Mapping[Wanted, int] = field(default_factory=dict)
    """Each column's index into `origins`, where that is not 0."""
    dropped: Mapping[str, int] = field(default_factory=dict)

    @property
    def read(self) -> int:
        return sum(run.rows for run in self.origins[0].runs)

    def name(self, wanted: Wanted) -> str:
        return self.names[wanted]

    def place(self, row: int, wanted: Wanted) -> str:
        origins = [self.origins[self.tables.get(wanted, 0)], *self.origins]
        return next(place for origin in origins if (place := origin.place(row)))

    def numbering(self) -> tuple[list[str], NDArray[np.int32], NDArray[np.int64]]:
        return self.origins[0].numbering(self.device)

    def identities(self) -> Identities:
        identities, absent = self.origins[0].identities(self.rows, self.device), self.origins[0].absent()
        if absent is None:
            return identities
        xp, values = module_for(self.device), identities.array()
        for origin in self.origins[1:]:
            # Complemented, since files of one name in two tables number their rows alike.
            values = xp.where(absent, ~origin.identities(self.rows, self.device).array(), values)
            if (also := origin.absent()) is None:
                break
            absent = absent & also
        return Identities(self.rows, self.device, values=values)

    def take(self, rows: Array) -> Self:
        return self._each(len(rows), lambda column: column.take(rows), lambda origin: origin.take(rows))

    def take_or_null(self, rows: Array) -> Self:
        """Return the rows at these positions, and a row of nulls for each position of -1."""
        return self._each(
            len(rows), lambda column: take_or_null(column, rows), lambda origin: origin.take_or_none(rows)
        )

    def none(self) -> Self:
        """Return no rows, and hold none of their memory."""
        return self.take(module_for(self.device).empty(0, np.int64))

    def keep(self, mask: Array) -> Self:
        return self if mask.all() else self.take(module_for(self.device).flatnonzero(mask))

    def slice(self, start: int, stop: int) -> Self:
        if (start, stop) == (0, self.rows):
            return self
        return self._each(
            stop - start, lambda column: column.slice(start, stop), lambda origin: origin.slice(start, stop)
        )

    def split(self, most: int | None) -> Iterator[Self]:
        """Yield stretches of at most `most` rows, none of them empty."""
        step = most or max(self.rows, 1)
        return (self.slice(start, min(start + step, self.rows)) for start in range(0, self.rows, step))

    def to(self, device: Device) -> Self:
        if device == self.device:
            return self
        moved = self._each(self.rows, lambda column: column.to(device), lambda origin: origin.to(device))
        return replace(moved, device=device)

    def only(self, wanted: Iterable[Wanted]) -> Self:
        return replace(self, columns={key: self.columns[key] for key in wanted})

    def beside(self, other: "Rows") -> Self:
        """Return these rows with the columns of another table's, row for row."""
        tables = {wanted: len(self.origins) + other.tables.get(wanted, 0) for wanted in other.columns}
        return replace(
            self,
            columns={**self.columns, **other.columns},
            names={**self.names, **other.names},
            origins=[*self.origins, *other.origins],
            tables={**self.tables, **tables},
        )

    def _each(self, rows: int, column: Callable[[Column], Column], origin: Callable[[Origin], Origin]) -> Self:
        columns = {wanted: column(values) for wanted, values in self.columns.items()}
        return replace(self, rows=rows, columns=columns, origins=[origin(each) for each in self.origins])


def halves(chunk: Chunk, together: Wanted | None) -> Sequence[Chunk]:
    """Divide a chunk in two, with equal values of `together` on one side. Return nothing if that cannot be done."""
    rows = cast(Rows, chunk)
    if rows.rows < 2:
        return []
    if together is None:
        first, second = rows.slice(0, rows.rows // 2), rows.slice(rows.rows // 2, rows.rows)
    else:
        codes, _ = rows.columns[together].encode()
        lower = codes <= (int(codes.min()) + int(codes.max())) // 2
        first, second = rows.keep(lower), rows.keep(~lower)
    return [first, replace(second, dropped={})] if second.rows else []


def rows_after(chunk: Chunk, count: int) -> Chunk:
    """Return a chunk without its first rows."""
    return replace(cast(Rows, chunk).slice(count, chunk.rows), dropped={})


def concatenate(chunks: Sequence[Chunk]) -> Rows:
    """Return the rows of one or more chunks of one request, with their places and identities, on the first's device."""
    pieces = cast(Sequence[Rows], chunks)
    first = pieces[0]
    if len(pieces) == 1:
        return first
    dropped: Counter[str] = Counter()
    for piece in pieces:
        if piece.dropped:
            dropped.update(piece.dropped)
    pieces = [piece for piece in pieces if piece.rows] or [first]  # the types of no rows say nothing
    columns = {
        wanted: concatenate_columns([piece.columns[wanted] for piece in pieces], first.names[wanted], wanted.role)
        for wanted in first.columns
    }
    columns = {wanted: column.to(first.device) for wanted, column in columns.items()}
    origins = [
        Origin.concatenate(table, first.device) for table in zip(*(piece.origins for piece in pieces), strict=True)
    ]
    return replace(first, rows=sum(piece.rows for piece in pieces), columns=columns, origins=origins, dropped=dropped)
