"""Intervals and p-values from replicates."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtr, stdtrit

from evalstream.analysis.estimates import ROUNDING, Estimates, Floats, Spread
from evalstream.analysis.replicates import Draws, blocks, tied_share
from evalstream.analysis.units import Evidence, Units
from evalstream.analysis.values import Finishing, covering, finished
from evalstream.metrics.registry import SHARE
from evalstream.plan import Plan
from evalstream.states.base import Summary
from evalstream.states.census import MIN_UNITS
from evalstream.states.tables import CurveTable

MAX_CELLS = 20_000
"""A metric with more values than this for one slice gets no intervals."""

_MOST_POOLED_PAIRS = 0.25
"""Pooling this share of a slice's pairs into score levels takes some 6% off an AUC's variance."""

_MOST_HIDDEN = 0.1
"""In a model's own standard errors. A wider gap between pooled and exact differences is bias, not noise."""


def with_intervals(plan: Plan, finishing: Finishing, estimates: Sequence[Estimates], draws: Draws) -> list[Estimates]:
    """Return these values and differences with their spreads. A difference's two models come before it."""
    assert plan.config.confidence is not None
    tail = (1 - plan.config.confidence.level) / 2
    sharing: dict[Summary, list[Estimates]] = {}
    spreads = {one: _blank(len(one.value)) for one in estimates}
    for one in estimates:
        if len(one.value) > MAX_CELLS and np.bincount(one.slice).max() > MAX_CELLS:
            spreads[one].notes[:] = f"no interval: a slice has over {MAX_CELLS:,} classes"
        else:
            sharing.setdefault(one.chosen.summary.for_intervals(), []).append(one)
    evidence: dict[int, Evidence] = {}
    for summary, group in sharing.items():
        bits = finishing.states[group[0].model, summary].shape.bits
        if bits not in evidence:
            evidence[bits] = Evidence.of(plan, finishing, bits)
        everything, rarer = evidence[bits]
        deciding = {one: everything if one.chosen.metric.trials else rarer for one in group}
        wanted = np.any([units.enough for units in deciding.values()], axis=0)
        if wanted.any():
            _resample(finishing, {one: spreads[one] for one in group}, draws, wanted, tail)
        for one, units in deciding.items():
            spreads[one].notes[~units.enough[one.slice]] = f"no interval: under {MIN_UNITS} units of one class"
            spreads[one].notes[~everything.enough[one.slice]] = f"no interval: under {MIN_UNITS} units"
            _widen(finishing, one, spreads[one], units, tail, draws.replicates)
    return [replace(one, spread=spreads[one]) for one in estimates]


def p_values(difference: Estimates) -> Floats:
    """Two-sided, from the standard error and Student's t."""
    assert difference.spread is not None
    value, error = difference.value, difference.spread.error
    with np.errstate(all="ignore"):
        t = np.where((value == 0) & (error == 0), 0, abs(value) / error)
    p: Floats = 2 * stdtr(difference.spread.freedom, -t)
    return p


def corrected(one: Estimates, level: float, tests: int) -> tuple[Floats, Floats]:
    """Return bounds that hold for `tests` values at once (Bonferroni), which percentiles cannot reach."""
    spread = one.spread
    assert spread is not None
    if tests == 1:
        return spread.low, spread.high
    tail = (1 - level) / 2 / tests
    reach = _student(spread.freedom, tail) * spread.error
    low, high = _wilson(one.value, spread.trials, tail)
    low = np.fmin(np.minimum(spread.low, one.value - reach), low)
    return low, np.fmax(np.maximum(spread.high, one.value + reach), high)


def _blank(values: int) -> Spread:
    low, high, error, freedom, trials = np.full((5, values), np.nan)
    return Spread(low, high, error, freedom, trials, np.full(values, None, object))


def _resample(
    finishing: Finishing, spreads: dict[Estimates, Spread], draws: Draws, wanted: NDArray[np.bool_], tail: float
) -> None:
    """Fill in each standard error and, where they are used, the percentiles as distances from the median."""
    values = {(one.chosen.name, one.model): one for one in spreads if one.baseline is None}
    exact = {one.model: finishing.table((one.model, one.chosen.summary)) for one in values.values()}
    tied = {model: tied_share(table) for model, table in exact.items() if isinstance(table, CurveTable)}
    for block in blocks(finishing, list(values.values()), draws, wanted):
        for one, spread in spreads.items():
            sides = [values[one.chosen.name, model] for model in (one.model, one.baseline) if model is not None]
            rows, replicates, pooled, _ = block[sides[0]]
            if one.baseline is None:
                error, defined = _deviation(replicates)
                if not one.chosen.metric.trials:
                    spread.low[rows], spread.high[rows] = _percentiles(replicates, defined, tail)
            else:
                other = block[sides[1]]
                error, defined = _deviation(replicates - other.replicates)
                error[error <= ROUNDING * abs(sides[0].value[rows])] = 0
                if pooled is not None and other.pooled is not None:
                    # Nearly equal models can differ only inside the levels, where no replicate sees it.
                    hidden = abs(one.value[rows] - (pooled - other.pooled))
                    error = np.maximum(error, np.minimum(hidden, _MOST_HIDDEN * spreads[sides[0]].error[rows]))
            spread.error[rows] = error
            seldom = defined < (1 - tail) * replicates.shape[1]
            spread.notes[rows[seldom]] = "no interval: the value is undefined in too many resamples"
            for side in sides:
                if (share := block[side].tied) is not None:
                    coarse = share - tied[side.model][one.slice[rows]] > _MOST_POOLED_PAIRS
                    spread.notes[rows[coarse]] = (
                        "no interval: the slice's scores lie too close together among all the data's"
                    )


def _deviation(replicates: Floats) -> tuple[Floats, NDArray[np.int64]]:
    """Return the standard deviation of each row's defined values, and their number."""
    mean, defined = replicates.mean(axis=1), np.full(len(replicates), replicates.shape[1])
    away = replicates - mean[:, None]
    with np.errstate(all="ignore"):
        if len(gappy := np.flatnonzero(np.isnan(mean))):
            part = replicates[gappy]
            defined[gappy] -= np.isnan(part).sum(axis=1)
            away[gappy] = np.nan_to_num(part - (np.nansum(part, axis=1) / defined[gappy])[:, None])
        return np.sqrt(np.einsum("ij,ij->i", away, away) / np.maximum(defined - 1, 0)), defined


def _percentiles(replicates: Floats, defined: NDArray[np.int64], tail: float) -> Floats:
    """Return [2, rows]: how far the two tails' quantiles of each row's defined values are from their median."""
    ordered = np.array(replicates, np.float64, order="C")
    ordered.sort(axis=1)
    last = np.maximum(defined - 1, 0)
    position = np.clip(np.outer([0.5, tail, 1 - tail], defined + 1) - 1, 0, last)
    below, rows = position.astype(np.int64), np.arange(len(ordered))
    lower, upper = ordered[rows, below], ordered[rows, np.minimum(below + 1, last)]
    quantiles: Floats = lower + (upper - lower) * (position - below)
    return quantiles[1:] - quantiles[:1]


def _widen(finishing: Finishing, one: Estimates, spread: Spread, units: Units, tail: float, replicates: int) -> None:
    """Turn distances into bounds that allow for few units and shares near 0 and 1. Blank those not to be trusted."""
    metric, buckets = one.chosen.metric, np.maximum(units.buckets[one.slice], 2)
    spread.freedom[:] = np.minimum(buckets, replicates) - 1
    few, t = np.sqrt(buckets / (buckets - 1)), _student(spread.freedom, tail)
    spread.error[:] *= few
    if one.baseline is not None:
        spread.low[:], spread.high[:] = one.value - t * spread.error, one.value + t * spread.error
    elif metric.trials and one.chosen.counted:
        table = finishing.table((one.model, one.chosen.counted))
        table = covering(table, one.chosen, one.slice * table.cells + one.cell)
        spread.trials[:] = finished(metric.trials, table, one.chosen)
        spread.notes[spread.trials == 0] = "no interval: its denominator has no rows"
        with np.errstate(all="ignore"):
            # Correlated or unevenly weighted rows say as much as this many independent ones.
            effective = one.value * (1 - one.value) * (ndtri(tail) / (t * spread.error)) ** 2
        trials = np.where(effective > 0, np.fmin(spread.trials, effective), spread.trials)
        spread.low[:], spread.high[:] = np.clip(_wilson(one.value, trials, tail), *metric.limits)
    else:
        if metric.limits == SHARE:
            # Resampling sees no doubt in a perfect score, so the units' own Wilson interval stands in.
            spread.trials[:] = np.where((one.value == 0) | (one.value == 1), units.number[one.slice], np.nan)
        stretch = few * t / -ndtri(tail)
        low, high = _wilson(one.value, spread.trials, tail)
        spread.low[:] = np.clip(np.fmin(one.value + stretch * spread.low, low), *metric.limits)
        spread.high[:] = np.clip(np.fmax(one.value + stretch * spread.high, high), *metric.limits)
    untrusted = spread.notes.astype(np.bool_) | np.isnan(one.value)
    for column in (spread.low, spread.high, spread.error, spread.trials):
        column[untrusted] = np.nan


def _student(freedom: Floats, tail: float) -> Floats:
    """Return the t that is passed with probability `tail`. It is slow to compute, and few degrees of freedom occur."""
    distinct, which = np.unique(freedom, return_inverse=True)
    t: Floats = -stdtrit(distinct, tail)[which]
    return t


def _wilson(share: Floats, trials: Floats, tail: float) -> tuple[Floats, Floats]:
    """Rounding must not put a share of 0 or 1 outside its own interval."""
    with np.errstate(all="ignore"):
        pull = ndtri(tail) ** 2 / trials
        centre, reach = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
        return np.minimum((centre - reach) / (1 + pull), share), np.maximum((centre + reach) / (1 + pull), share)
