"""Where a chunk's rows came from, which gives their places in messages and their identities."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalstream_kernels.arrays import Array, Device, module_for, namespace, to_device, to_host
from evalstream_kernels.hashing import Identities

_ROWS_OF_A_UNIT = 2**40
_FEW_RUNS = 32
"""Up to so many, a step for each run is cheaper than finding each row's run."""


class Unit(NamedTuple):
    """Something whose rows a user can count: a file, a frame, a partition or a batch."""

    name: str
    seed: int
    """The identity of its first row."""
    number: int = 0
    """Its position among its table's units."""
    locate: Callable[[int], str] | None = None
    """Names a row's place, where that is not its row number."""

    def place(self, row: int) -> str:
        return self.locate(row) if self.locate else f"{self.name}, row {row + 1:,}"


class Run(NamedTuple):
    """Consecutive rows of one unit."""

    unit: Unit
    first: int
    rows: int


class Origin(NamedTuple):
    """Runs laid end to end, and which of their rows the chunk has. Nothing is stored per row until rows are taken."""

    runs: Sequence[Run]
    picked: Array | None = None
    """Positions in the runs, -1 for a row that this table lacks. None: all, in order."""

    @classmethod
    def at(cls, units: Sequence[Unit], addresses: Array) -> "Origin":
        """Undo `addresses`, given all of the table's units."""
        return cls([Run(unit, 0, _ROWS_OF_A_UNIT) for unit in units], addresses)

    @classmethod
    def concatenate(cls, origins: Sequence["Origin"], device: Device) -> "Origin":
        runs = [run for origin in origins for run in origin.runs]
        if all(origin.picked is None for origin in origins):
            return cls(runs)
        xp, pieces, start = module_for(device), [], 0
        for origin in origins:
            positions = origin._positions(device)
            pieces.append(xp.where(positions < 0, positions, positions + start))
            start += sum(run.rows for run in origin.runs)
        return cls(runs, xp.concatenate(pieces))

    def take(self, rows: Array) -> "Origin":
        return Origin(self.runs, rows if self.picked is None else self.picked.take(rows))

    def take_or_none(self, rows: Array) -> "Origin":
        """Return the rows at these positions, where -1 is a row that this table lacks."""
        if self.picked is None or not len(self.picked):
            return Origin(self.runs, rows)
        return Origin(self.runs, namespace(rows).where(rows < 0, rows, self.picked[rows]))

    def slice(self, start: int, stop: int) -> "Origin":
        if self.picked is not None:
            return Origin(self.runs, self.picked[start:stop])
        runs = []
        for unit, first, rows in self.runs:
            if (kept := min(stop, rows) - max(start, 0)) > 0:
                runs.append(Run(unit, first + max(start, 0), kept))
            start, stop = start - rows, stop - rows
        return Origin(runs)

    def to(self, device: Device) -> "Origin":
        return self if self.picked is None else Origin(self.runs, to_device(self.picked, device))

    def absent(self) -> Array | None:
        """Return a mask of the rows that this table lacks, or None if it has them all."""
        return None if self.picked is None or not (mask := self.picked < 0).any() else mask

    def place(self, row: int) -> str | None:
        """Return the row's place, or None if this table lacks it."""
        position = int(row if self.picked is None else self.picked[row])
        for run in self.runs:
            if 0 <= position < run.rows:
                return run.unit.place(run.first + position)
            position -= run.rows
        return None

    def identities(self, rows: int, device: Device) -> Identities:
        starts = self._starts(lambda unit: unit.seed)
        if self.picked is None and len(set(starts)) <= 1:
            return Identities(rows, device, starts[0] if starts else 0)
        return Identities(rows, device, values=self._numbered(starts, device))

    def addresses(self, device: Device) -> Array:
        """Return one int64 for each row that says its unit and row number, to travel through a shuffle."""
        addresses = self._numbered(self._starts(lambda unit: unit.number * _ROWS_OF_A_UNIT), device).view(np.int64)
        if (absent := self.absent()) is not None:
            addresses[absent] = -1
        return addresses

    def numbering(self, device: Device) -> tuple[list[str], NDArray[np.int32], NDArray[np.int64]]:
        """Return the units' names and, on the host, each row's index into them and its number in its unit, from 1."""
        names = dict(sorted((run.unit.number, run.unit.name) for run in self.runs))
        unit, row = np.divmod(to_host(self.addresses(device)), _ROWS_OF_A_UNIT)
        return list(names.values()), np.searchsorted(list(names), unit).astype(np.int32), row + 1

    def _starts(self, first_of: Callable[[Unit], int]) -> list[int]:
        """Return what to add to a position in each run to number the rows of each unit from `first_of(unit)`."""
        starts, position = [], 0
        for run in self.runs:
            starts.append((first_of(run.unit) + run.first - position) % 2**64)
            position += run.rows
        return starts

    def _numbered(self, starts: list[int], device: Device) -> Array:
        xp, positions = module_for(device), self._positions(device)
        if len(set(starts)) <= 1:
            return positions.view(np.uint64) + np.uint64(starts[0] if starts else 0)
        if self.picked is None and len(self.runs) <= _FEW_RUNS:
            numbers, first = positions.view(np.uint64), 0
            for run, start in zip(self.runs, starts, strict=True):
                numbers[first : first + run.rows] += np.uint64(start)
                first += run.rows
            return numbers
        ends = xp.asarray(np.cumsum([run.rows for run in self.runs]))
        run_of_row = xp.searchsorted(ends, positions, side="right")
        return positions.view(np.uint64) + xp.asarray(np.array(starts, np.uint64)).take(run_of_row)

    def _positions(self, device: Device) -> Array:
        if self.picked is None:
            return module_for(device).arange(sum(run.rows for run in self.runs), dtype=np.int64)
        return to_device(self.picked, device).astype(np.int64, copy=False)
