"""Bootstrap replicates of metrics: multinomial counts of buckets, times each bucket's state."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalstream.analysis.estimates import Estimates, Floats
from evalstream.analysis.values import Finishing, covering, finished
from evalstream.states.base import Bucketed, Resampler, View
from evalstream.states.sketch import Sketch
from evalstream.states.sums import Sums
from evalstream.states.tables import CurveTable
from evalstream_kernels import hashing
from evalstream_kernels.arrays import device_of

_BLOCK = {"cpu": 2**21, "gpu": 2**26}
"""How many entries times replicates are in memory at once."""

_DRAW = 2**63
"""The resampling's own draw number, which no sample uses."""


@dataclass(frozen=True, eq=False)
class Draws:
    """One set of draws for all models, metrics and slices, so that differences are paired."""

    census: Sums
    """The rows in each bucket of all the data, over one or more fields."""
    replicates: int
    seed: int
    _counts: dict[int, Floats] = field(default_factory=dict)

    def counts(self, bits: int) -> Floats:
        """Return [replicates, 2^bits], scaled so that each replicate has the data's number of rows."""
        if bits not in self._counts:
            census = self.census.with_bits(bits)
            drawn = _multinomial(len(census.keys), self.replicates, self.seed)
            rows = census.values.sum(axis=1, dtype=np.float64)
            counts = drawn * (rows.sum() / (rows @ drawn))
            if len(rows) < 1 << bits:
                counts, occupied = np.zeros((1 << bits, self.replicates)), counts
                counts[census.keys] = occupied
            self._counts[bits] = counts.T
        return self._counts[bits]


class Replicated(NamedTuple):
    """Some of one estimate's values, resampled."""

    rows: NDArray[np.intp]
    """Which values these are."""
    replicates: Floats
    """[values, replicates]."""
    pooled: Floats | None = None
    """For curves: the values when scores are pooled into levels, as they are in the replicates."""
    tied: Floats | None = None
    """For curves: the share of the slice's positive-negative pairs that share a level."""


class _Place(NamedTuple):
    """Some of an estimate's values, and their slices among those that are resampled."""

    rows: NDArray[np.intp]
    slice: NDArray[np.int64]

    def within(self, first: int, last: int) -> "_Place":
        span = slice(*np.searchsorted(self.slice, [first, last]))
        return _Place(self.rows[span], self.slice[span] - first)


def blocks(
    finishing: Finishing, estimates: Sequence[Estimates], draws: Draws, wanted: NDArray[np.bool_]
) -> Iterator[dict[Estimates, Replicated]]:
    """Resample the `wanted` slices of estimates that have one summary, a few slices at a time."""
    summary, slices = estimates[0].chosen.summary.for_intervals(), int(wanted.sum())
    position = np.where(wanted, wanted.cumsum() - 1, -1)
    states: dict[str, Bucketed] = {one.model: finishing.states[one.model, summary] for one in estimates}
    if slices < len(wanted):
        states = {model: state.regroup(position, slices) for model, state in states.items()}
    places = {one: _Place(rows := np.flatnonzero(wanted[one.slice]), position[one.slice[rows]]) for one in estimates}
    some = next(iter(states.values()))
    counts = draws.counts(some.shape.bits)
    budget = _BLOCK[device_of(some.cells.keys) if isinstance(some, Sketch) else "cpu"]
    outputs = [np.bincount(place.slice, minlength=slices) for place in places.values()]
    ends = np.cumsum(np.max([*outputs, *(state.sizes() for state in states.values())], axis=0))
    first = 0
    while first < slices:
        start = ends[first - 1] if first else 0
        last = max(first + 1, int(np.searchsorted(ends, start + budget // len(counts), side="right")))
        step = max(1, budget // int(ends[last - 1] - start))
        pieces = [counts[i : i + step] for i in range(0, len(counts), step)]
        block: dict[Estimates, Replicated] = {}
        for model, state in states.items():
            own = {one: place.within(first, last) for one, place in places.items() if one.model == model}
            block.update(_replicated(state.resampler(first, last), own, pieces))
        yield block
        first = last


def tied_share(table: CurveTable) -> Floats:
    pairs = table.per_slice(table.areas.negatives * table.areas.positives)
    share: Floats = table.per_slice(table.areas.tied) / np.where(pairs > 0, pairs, 1)
    return share


def _replicated(
    resampler: Resampler, places: dict[Estimates, _Place], pieces: Sequence[Floats]
) -> Iterator[tuple[Estimates, Replicated]]:
    def values(one: Estimates, table: View) -> Floats:
        keys = places[one].slice * table.cells + one.cell[places[one].rows]
        found: Floats = finished(one.chosen.metric.finish, covering(table, one.chosen, keys), one.chosen)
        return found.T

    with np.errstate(invalid="ignore"):  # an infinite sum, drawn 0 times
        found = [{one: values(one, table) for one in places} for table in map(resampler.replicate, pieces)]
    for one, place in places.items():
        parts = [piece[one] for piece in found]
        replicated = Replicated(place.rows, np.hstack(parts) if len(parts) > 1 else parts[0])
        if isinstance(whole := resampler.whole, CurveTable):
            replicated = replicated._replace(pooled=values(one, whole), tied=tied_share(whole)[place.slice])
        yield one, replicated


@lru_cache(maxsize=4)
def _multinomial(buckets: int, replicates: int, seed: int) -> Floats:
    """Return [buckets, replicates]: how often each bucket comes up in as many draws as there are buckets."""
    uniforms = hashing.uniforms(hashing.Identities(replicates * buckets, "cpu"), seed, _DRAW)
    picks = (uniforms * buckets).astype(np.int64).reshape(replicates, buckets)
    picks += np.arange(replicates)[:, None] * buckets
    return np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape).T.astype(np.float64)
