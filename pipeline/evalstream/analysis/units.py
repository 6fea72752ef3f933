"""How much evidence each slice has: its units, and the buckets that they fill."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalstream.analysis.values import Finishing
from evalstream.plan import Plan
from evalstream.states.census import MIN_UNITS, Roster
from evalstream.states.sums import Sums


class Units(NamedTuple):
    """For each slice."""

    enough: NDArray[np.bool_]
    number: NDArray[np.int64]
    """Exact for rows. Other units are counted by their buckets, which gives too few where there are hundreds."""
    buckets: NDArray[np.int64]
    """The buckets that are resampled and hold any."""


class Evidence(NamedTuple):
    everything: Units
    rarer: Units
    """For the binary task the units of the rarer class, else all."""

    @classmethod
    def of(cls, plan: Plan, finishing: Finishing, bits: int) -> "Evidence":
        assert plan.census is not None
        census: Sums = finishing.states[plan.census]
        buckets = _by_class(census.with_bits(bits), occupied=True)
        known = count = _by_class(census, occupied=plan.layout.unit is not None or plan.layout.aggregated)
        if plan.roster is not None:
            roster: Roster = finishing.states[plan.roster]
            known = roster.without_classes().counts()[:, 0], roster.counts().min(axis=1)
        return cls(*(Units(known[i] >= MIN_UNITS, np.maximum(count[i], known[i]), buckets[i]) for i in (0, 1)))


def _by_class(census: Sums, occupied: bool) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Count each slice's rows, or its `occupied` buckets: of all classes, and of the class that has the fewest."""
    starts = np.searchsorted(census.keys, np.arange(census.shape.slices) << census.shape.bits)

    def total(rows: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.add.reduceat(rows > 0 if occupied else rows, starts, dtype=np.int64)

    if len(census.fields) == 1:
        return (total(census.values[:, 0]),) * 2
    tn, fp, fn, tp = census.values.T
    negatives, positives = tn + fp, fn + tp
    return total(negatives + positives), np.minimum(total(negatives), total(positives))
