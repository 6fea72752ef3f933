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

MAX_CELLS = 20_000
"""A metric with more values than this for one slice gets no intervals."""

_BLOCK = {"cpu": 2**21, "gpu": 2**26}
"""How many entries times replicates are in memory at once."""

_DRAW = 2**63
"""The resampling's own draw number, which no sample uses."""


@dataclass(frozen=True, eq=False)
class Draws:
    """One set of draws for all models, metrics and slices, so that differences are paired."""

    census: Sums
    """The rows in each bucket of all the data."""
    replicates: int
    seed: int
    _counts: dict[int, Floats] = field(default_factory=dict)

    def counts(self, bits: int) -> Floats:
        """Return [replicates, 2^bits], scaled so that each replicate has the data's number of rows."""
        if bits not in self._counts:
            census = self.census.with_bits(bits)
            drawn, rows = (
                _multinomial(len(census.keys), self.replicates, self.seed),
                census.values[:, 0].astype(np.float64),
            )
            counts = drawn * (rows.sum() / (drawn @ rows))[:, None]
            if len(rows) < 1 << bits:
                counts, occupied = np.zeros((self.replicates, 1 << bits)), counts
                counts[:, census.keys] = occupied
            self._counts[bits] = counts
        return self._counts[bits]


class Block(NamedTuple):
    """The replicates of some neighbouring slices."""

    values: dict[Estimates, tuple[slice, Floats]]
    """Which of each estimate's values these are, and [replicates, values]."""
    slices: slice
    pooled_pairs: dict[str, Floats]
    """For curves, by model: the share of each slice's positive-negative pairs that share a score level."""


def blocks(finishing: Finishing, estimates: Sequence[Estimates], draws: Draws) -> Iterator[Block]:
    """Resample estimates that have one summary, a few slices at a time."""
    summary = estimates[0].chosen.summary.for_intervals()
    states: dict[str, Bucketed] = {one.model: finishing.states[one.model, summary] for one in estimates}
    some = next(iter(states.values()))
    counts, slices = draws.counts(some.shape.bits), some.shape.slices
    budget = _BLOCK[device_of(some.cells.keys) if isinstance(some, Sketch) else "cpu"]
    outputs = [np.bincount(one.slice, minlength=slices) for one in estimates]
    ends = np.cumsum(np.max([*outputs, *(state.sizes() for state in states.values())], axis=0))
    first = 0
    while first < slices:
        start = ends[first - 1] if first else 0
        last = max(first + 1, int(np.searchsorted(ends, start + budget // len(counts), side="right")))
        step = max(1, budget // int(ends[last - 1] - start))
        block = Block({}, slice(first, last), {})
        for model, state in states.items():
            resampler = state.resampler(first, last)
            own = [one for one in estimates if one.model == model]
            block.values.update(
                _replicated(resampler, own, first, last, [counts[i : i + step] for i in range(0, len(counts), step)])
            )
            if isinstance(resampler.whole, CurveTable):
                block.pooled_pairs[model] = tied_share(resampler.whole)
        yield block
        first = last


def tied_share(table: CurveTable) -> Floats:
    pairs = table.per_slice(table.areas.negatives * table.areas.positives)
    share: Floats = table.per_slice(table.areas.tied) / np.where(pairs > 0, pairs, 1)
    return share


def _replicated(
    resampler: Resampler, estimates: Sequence[Estimates], first: int, last: int, pieces: Sequence[Floats]
) -> dict[Estimates, tuple[slice, Floats]]:
    spans = {one: slice(*np.searchsorted(one.slice, [first, last])) for one in estimates}

    def values(one: Estimates, table: View) -> Floats:
        keys = (one.slice[spans[one]] - first) * table.cells + one.cell[spans[one]]
        replicates: Floats = finished(one.chosen.metric.finish, covering(table, one.chosen, keys), one.chosen)
        return replicates

    found = [[values(one, table) for one in estimates] for table in map(resampler.replicate, pieces)]
    return {
        one: (spans[one], np.concatenate(parts)) for one, parts in zip(estimates, zip(*found, strict=True), strict=True)
    }


@lru_cache(maxsize=4)
def _multinomial(buckets: int, replicates: int, seed: int) -> NDArray[np.float64]:
    """Return [replicates, buckets]: how often each bucket comes up in as many draws as there are buckets."""
    uniforms = hashing.uniforms(hashing.Identities(replicates * buckets, "cpu"), seed, _DRAW).reshape(
        replicates, buckets
    )
    picks = (uniforms * buckets).astype(np.int64) + np.arange(replicates)[:, None] * buckets
    return np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape).astype(np.float64)
