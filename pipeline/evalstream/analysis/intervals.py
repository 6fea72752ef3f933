"""Intervals and p-values from replicates."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtr, stdtrit

from evalstream.analysis.estimates import Estimates, Floats, Spread
from evalstream.analysis.replicates import MAX_CELLS, Draws, blocks, tied_share
from evalstream.analysis.values import Finishing, covering, finished
from evalstream.metrics.registry import SHARE
from evalstream.plan import Plan
from evalstream.states.base import Summary
from evalstream.states.sums import Sums
from evalstream.states.tables import CurveTable

MIN_UNITS = 20
_MOST_POOLED_PAIRS = 0.25
"""Pooling this share of a slice's pairs into score levels takes some 6% off an AUC's variance."""


class _Units(NamedTuple):
    """For each slice."""

    units: NDArray[np.int64]
    """Units are counted by their buckets, unless they are rows."""
    buckets: NDArray[np.int64]
    """The buckets that are resampled and hold any."""


def with_intervals(plan: Plan, finishing: Finishing, estimates: Sequence[Estimates], draws: Draws) -> list[Estimates]:
    """Return these values and differences with their spreads. A difference's two models are among the values."""
    sharing: dict[Summary, list[Estimates]] = {}
    spreads = {one: _blank(len(one.value)) for one in estimates}
    for one in estimates:
        if len(one.value) > MAX_CELLS and np.bincount(one.slice).max() > MAX_CELLS:
            spreads[one].notes[:] = f"no interval: a slice has over {MAX_CELLS:,} classes"
        else:
            sharing.setdefault(one.chosen.summary.for_intervals(), []).append(one)
    for summary, group in sharing.items():
        bits = finishing.states[group[0].model, summary].shape.bits
        _resample(plan, finishing, {one: spreads[one] for one in group}, draws)
        units = _units(plan, finishing, bits)
        for one in group:
            _widen(plan, finishing, one, spreads[one], units)
    return [replace(one, spread=spreads[one]) for one in estimates]


def p_values(difference: Estimates) -> Floats:
    """Two-sided, from the standard error and Student's t."""
    assert difference.spread is not None
    with np.errstate(all="ignore"):
        t = np.where(
            (difference.value == 0) & (difference.spread.error == 0), 0, abs(difference.value) / difference.spread.error
        )
    p: Floats = 2 * stdtr(difference.spread.freedom, -t)
    return p


def corrected(one: Estimates, level: float, tests: int) -> tuple[Floats, Floats]:
    """Return bounds that hold for `tests` values at once (Bonferroni), which percentiles cannot reach."""
    assert one.spread is not None
    if tests == 1:
        return one.spread.low, one.spread.high
    tail = (1 - level) / 2 / tests
    reach = -stdtrit(one.spread.freedom, tail) * one.spread.error
    low, high = _wilson(one.value, one.spread.trials, tail)
    return np.fmin(np.minimum(one.spread.low, one.value - reach), low), np.fmax(
        np.maximum(one.spread.high, one.value + reach), high
    )


def _blank(values: int) -> Spread:
    low, high, error, freedom, trials = np.full((5, values), np.nan)
    return Spread(low, high, error, freedom, trials, np.full(values, None, object))


def _level(plan: Plan) -> float:
    assert plan.config.confidence is not None
    return plan.config.confidence.level


def _resample(plan: Plan, finishing: Finishing, spreads: dict[Estimates, Spread], draws: Draws) -> None:
    """Fill in each standard error and, as distances from the replicates' median, the percentiles."""
    tail = (1 - _level(plan)) / 2
    values = {(one.chosen.name, one.model): one for one in spreads if one.baseline is None}
    exact = {one.model: finishing.table((one.model, one.chosen.summary)) for one in values.values()}
    tied = {model: tied_share(table) for model, table in exact.items() if isinstance(table, CurveTable)}
    for block in blocks(finishing, list(values.values()), draws):
        for one, spread in spreads.items():
            span, replicates = block.values[values[one.chosen.name, one.model]]
            if one.baseline is not None:
                replicates = replicates - block.values[values[one.chosen.name, one.baseline]][1]
            ordered = np.array(replicates.T, np.float64, order="C")
            ordered.sort(axis=1)
            defined = ordered.shape[1] - np.isnan(ordered).sum(axis=1)
            low, middle, high = (_quantile(ordered, defined, share) for share in (tail, 0.5, 1 - tail))
            away = np.nan_to_num(ordered - middle[:, None], copy=False)
            with np.errstate(all="ignore"):
                variance = (np.einsum("ij,ij->i", away, away) - away.sum(axis=1) ** 2 / defined) / (defined - 1)
            spread.low[span], spread.high[span], spread.error[span] = (
                low - middle,
                high - middle,
                np.sqrt(np.maximum(variance, 0)),
            )
            spread.notes[span][defined < (1 - tail) * ordered.shape[1]] = (
                "no interval: the value is undefined in too many resamples"
            )
            for model in (name for name in tied if name in (one.model, one.baseline)):
                coarse = block.pooled_pairs[model] - tied[model][block.slices] > _MOST_POOLED_PAIRS
                spread.notes[span][coarse[one.slice[span] - block.slices.start]] = (
                    "no interval: the slice's scores lie too close together among all the data's"
                )


def _quantile(ordered: Floats, defined: NDArray[np.int64], share: float) -> Floats:
    """Of each row's first `defined` values."""
    last = np.maximum(defined - 1, 0)
    position = np.clip(share * (defined + 1) - 1, 0, last)
    below, rows = position.astype(np.int64), np.arange(len(ordered))
    lower, upper = ordered[rows, below], ordered[rows, np.minimum(below + 1, last)]
    quantile: Floats = lower + (upper - lower) * (position - below)
    return quantile


def _units(plan: Plan, finishing: Finishing, bits: int) -> tuple[_Units, _Units | None]:
    """Return each slice's units and, for the binary task, those of its rarer class."""
    assert plan.census is not None
    by_row = plan.layout.unit is None and plan.layout.id is None and not plan.layout.aggregated

    def count(state: Sums, *columns: int) -> _Units:
        def occupied(at: Sums) -> NDArray[np.int64]:
            return np.bincount(at.keys[at.values[:, columns].any(axis=1)] >> at.shape.bits, minlength=at.shape.slices)

        rows = state.values[:, columns].sum(axis=1)
        units = (
            np.bincount(state.keys >> state.shape.bits, rows, state.shape.slices).astype(np.int64)
            if by_row
            else occupied(state)
        )
        return _Units(units, occupied(state.with_bits(bits)))

    everything = count(finishing.states[plan.census], 0)
    if plan.class_census is None:
        return everything, None
    outcomes = finishing.states[plan.class_census]
    negative, positive = count(outcomes, 0, 1), count(outcomes, 2, 3)
    return everything, _Units(*map(np.minimum, negative, positive))


def _widen(
    plan: Plan, finishing: Finishing, one: Estimates, spread: Spread, units: tuple[_Units, _Units | None]
) -> None:
    """Turn distances into bounds that allow for few units and shares near 0 and 1. Blank those not to be trusted."""
    metric, tail, (everything, rarer) = one.chosen.metric, (1 - _level(plan)) / 2, units
    deciding = everything if rarer is None or metric.trials else rarer
    buckets = np.maximum(deciding.buckets[one.slice], 2)
    spread.freedom[:] = buckets - 1
    few = np.sqrt(buckets / (buckets - 1))
    sizes, size = np.unique(buckets, return_inverse=True)
    t = -stdtrit(sizes - 1, tail)[size]
    spread.error[:] *= few
    if one.baseline is not None:
        spread.low[:], spread.high[:] = one.value - t * spread.error, one.value + t * spread.error
    else:
        if metric.trials and one.chosen.counted:
            table = finishing.table((one.model, one.chosen.counted))
            spread.trials[:] = finished(
                metric.trials, covering(table, one.chosen, one.slice * table.cells + one.cell), one.chosen
            )
        elif metric.limits == SHARE:
            # Resampling sees no doubt in a perfect score, so the units' own Wilson interval stands in.
            spread.trials[:] = np.where((one.value == 0) | (one.value == 1), deciding.units[one.slice], np.nan)
        stretch = few * t / -ndtri(tail)
        low, high = _wilson(one.value, spread.trials, tail)
        spread.low[:] = np.clip(np.fmin(one.value + stretch * spread.low, low), *metric.limits)
        spread.high[:] = np.clip(np.fmax(one.value + stretch * spread.high, high), *metric.limits)
    spread.notes[deciding.units[one.slice] < MIN_UNITS] = f"no interval: under {MIN_UNITS} units of one class"
    spread.notes[everything.units[one.slice] < MIN_UNITS] = f"no interval: under {MIN_UNITS} units"
    untrusted = spread.notes.astype(np.bool_) | np.isnan(one.value)
    for column in (spread.low, spread.high, spread.error, spread.trials):
        column[untrusted] = np.nan


def _wilson(share: Floats, trials: Floats, tail: float) -> tuple[Floats, Floats]:
    with np.errstate(all="ignore"):
        pull = ndtri(tail) ** 2 / trials
        reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
        return (share + pull / 2 - reach) / (1 + pull), (share + pull / 2 + reach) / (1 + pull)
