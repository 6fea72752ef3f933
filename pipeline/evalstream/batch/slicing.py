"""Each row's group: its slice, and within the slice its bootstrap bucket."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalstream.batch.batch import Batch
from evalstream.batch.values import either, pick, recode
from evalstream.errors import EvalError
from evalstream.sources.contract import Wanted
from evalstream_kernels import hashing, sums
from evalstream_kernels.arrays import ONE_GROUP, Array, Groups, to_host

MAX_SLICES = 100_000
_DENSE_CROSS = 2**22

Key: TypeAlias = tuple[Any, ...]
"""A slice: one value for each column of its entry."""


class By(NamedTuple):
    """A column to slice by. With edges, a slice's value is the index of its range."""

    wanted: Wanted
    edges: tuple[float, ...] | None = None


Entry: TypeAlias = tuple[By, ...]
"""The columns of one entry of `slices`, or a window's. With none, all rows form one slice."""


def slice_order(key: Key) -> tuple[Any, ...]:
    """Sort slices by value, nulls last, whatever mix of types batches have brought."""
    return tuple(
        (value is None, "" if isinstance(value, int | float) else type(value).__name__, value) for value in key
    )


def require_few(slices: int, entry: Entry) -> None:
    if slices > MAX_SLICES:
        names = " x ".join(repr(by.wanted.column) for by in entry)
        raise EvalError(
            f"{names} has at least {slices:,} distinct values, and the limit for slices and window steps is "
            f"{MAX_SLICES:,}. Group numbers with `edges`, or cut a coarser column out of it with `columns`."
        )


@dataclass(frozen=True)
class Slicing:
    """One entry's slices in one batch."""

    batch: Batch
    entry: Entry
    keys: tuple[Key, ...]
    """The slices that occur, in `slice_order`."""
    counts: NDArray[np.int64]
    groups: Groups

    @classmethod
    def of(cls, batch: Batch, entry: Entry) -> "Slicing":
        if not entry:
            return cls(batch, entry, ((),), np.array([batch.rows]), ONE_GROUP)
        columns = [batch.shared(by, _encode, batch, by) for by in entry]
        codes, choices, counts = _cross(batch, columns, entry)
        values = [
            [_plain(value) for value in pick(column[1], chosen)]
            for column, chosen in zip(columns, choices, strict=True)
        ]
        found = list(zip(*values, strict=True))
        keys = tuple(sorted(set(found), key=slice_order))
        position = {key: i for i, key in enumerate(keys)}
        target = np.array([position[key] for key in found])
        table = np.arange(len(counts))
        table[counts > 0] = target
        totals = np.zeros(len(keys), np.int64)
        np.add.at(totals, target, counts[counts > 0])
        return cls(batch, entry, keys, totals, Groups(recode(codes, table), len(keys)))

    def codes(self, by: By) -> Array:
        """Return numbers that are equal where rows agree in one of the entry's columns."""
        return self.batch.shared(by, _encode, self.batch, by)[0]

    def bucketed(self, bits: int) -> Groups:
        """Split each slice into 2^bits buckets by a hash of each row's unit."""
        if not bits:
            return self.groups
        batch = self.batch
        return batch.shared(
            (self.entry, bits), lambda: hashing.buckets(batch.units, batch.config.seed, bits, self.groups)
        )


def _encode(batch: Batch, by: By) -> tuple[Array, pa.Array]:
    column = batch.column(by.wanted)
    if pa.types.is_nested(column.type):
        batch.refuse(0, by.wanted, "is not one value to slice by.")
    if by.edges is None:
        return column.encode()
    values, xp = batch.numbers(by.wanted), batch.xp
    # As with a threshold, a float32 0.7 lies on the edge 0.7.
    with np.errstate(over="ignore"):
        edges = np.array(by.edges, values.dtype if values.dtype.kind == "f" else None)
    if values.dtype.kind == "u":
        edges = edges.clip(0)  # the GPU would compare a negative edge as unsigned
    codes = xp.searchsorted(xp.asarray(edges), values, side="right").astype(np.int32)
    absent = either(column.nulls(), xp.isnan(values) if values.dtype.kind == "f" else None)
    if absent is not None:
        codes = xp.where(absent, np.int32(len(edges) + 1), codes)
    return codes, pa.array([*range(len(edges) + 1), None])


def _cross(
    batch: Batch, columns: Sequence[tuple[Array, pa.Array]], entry: Entry
) -> tuple[Array, list[NDArray[Any]], NDArray[np.int64]]:
    """Return each row's code, each column's own code for the codes that occur, and the rows of every code."""
    codes, size = columns[0][0], len(columns[0][1])
    choices = [np.arange(size)]
    for more, values in columns[1:]:
        if size * len(values) <= _DENSE_CROSS:
            codes, pairs = codes * np.int32(len(values)) + more, np.arange(size * len(values))
        else:
            pairs, codes = batch.xp.unique(codes.astype(np.int64) * len(values) + more, return_inverse=True)
            require_few(len(pairs), entry)
            codes, pairs = codes.astype(np.int32), to_host(pairs)
        choices = [*(chosen[pairs // len(values)] for chosen in choices), pairs % len(values)]
        size = len(pairs)
    counts = sums.tally([], None, Groups(codes, size))[:, 0]
    require_few(int(np.count_nonzero(counts)), entry)
    return codes, [chosen[counts > 0] for chosen in choices], counts


def _plain(value: Any) -> Any:
    """NaN joins the null slice, and -0.0 that of 0.0."""
    if not isinstance(value, float):
        return value
    return None if math.isnan(value) else value + 0.0
