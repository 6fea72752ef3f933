"""Metrics of curves: areas, operating points, and the areas of one class against the rest."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from pydantic import Field

from evalstream.config.base import Name
from evalstream.config.spec import Task
from evalstream.metrics.binary import NO_POSITIVE, ONE_CLASS
from evalstream.metrics.registry import SHARE, Breakdown, Options, metric
from evalstream.states.base import Summary
from evalstream.states.curve import MAX_POINTS
from evalstream.states.curves import ScoreCurve
from evalstream.states.entities import GroupAreas
from evalstream.states.tables import CurveTable, Table
from evalstream_kernels.arrays import Array

MAX_BINS = 2**24

_ROUNDING = 1e-12
"""Sums of weights round with the order of the rows, which must not decide whether a point meets a target exactly."""


class OfCurve(Options):
    max_points: int = Field(MAX_POINTS, ge=2, le=2**30)

    def summary(self) -> Summary:
        return ScoreCurve(self.max_points)


class OfBinnedCurve(OfCurve):
    bins: int | None = Field(None, ge=1, le=MAX_BINS)

    def summary(self) -> Summary:
        return ScoreCurve(self.max_points if self.bins is None else MAX_POINTS, self.bins)


class AtPrecision(OfCurve):
    precision: float = Field(gt=0, le=1)


class AtFpr(OfCurve):
    fpr: float = Field(ge=0, le=1)


class OfGroups(Options):
    group: Name

    def summary(self) -> Summary:
        return GroupAreas(self.group)


class AgainstTheRest(OfCurve):
    average: Literal["macro", "micro", "weighted", "none"] = "macro"

    def summary(self) -> Summary:
        return ScoreCurve(self.max_points, classes="pooled" if self.average == "micro" else "each")

    @property
    def breakdown(self) -> Breakdown:
        return "class" if self.average == "none" else "slice"


def _auc_bound(c: CurveTable) -> Array:
    return c.areas.tied / (2 * c.areas.negatives * c.areas.positives)


def _precision_bound(c: CurveTable) -> Array:
    return c.areas.precision_slack / c.areas.positives


@metric("binary", OfBinnedCurve, better="higher", limits=SHARE, undefined=ONE_CLASS, bound=_auc_bound)
def auc(c: CurveTable) -> Array:
    """The area under the ROC curve: the chance that a positive outscores a negative, a tie counting half."""
    return c.areas.ordered / (c.areas.negatives * c.areas.positives)


@metric("binary", OfBinnedCurve, better="higher", limits=SHARE, undefined=NO_POSITIVE, bound=_precision_bound)
def average_precision(c: CurveTable) -> Array:
    """The step sum under the precision-recall curve."""
    return c.areas.precision / c.areas.positives


@metric("binary", OfGroups, better="higher", limits=SHARE, undefined="no group has both classes")
def gauc(groups: Table) -> Array:
    """The mean of each group's AUC, weighted by its rows, over the groups with both classes."""
    return groups.auc / groups.mass


def _recall_among(c: CurveTable, allowed: Array) -> Array:
    """Predicting nothing positive is always allowed, and has a recall of 0."""
    return np.maximum(c.highest(c.tp, allowed), 0) / c.areas.positives


def _threshold_among(c: CurveTable, allowed: Array) -> Array:
    return c.threshold(allowed & (c.tp == c.spread(c.highest(c.tp, allowed))))


def _precise(c: CurveTable, o: AtPrecision, spared: Array = 0) -> Array:
    """Whether each point has the precision, not counting `spared` of its false positives."""
    predicted = c.tp + c.fp
    return c.tp >= o.precision * (predicted * (1 - _ROUNDING) - spared)


def _strict(c: CurveTable, o: AtFpr) -> Array:
    return c.fpr <= o.fpr * (1 + _ROUNDING)


def _past_equal_errors(c: CurveTable) -> Array:
    return c.fpr + c.tpr >= 1 - _ROUNDING


def _recall_at_precision_bound(c: CurveTable, o: AtPrecision) -> Array:
    """At best, a point's positives all come before its negatives."""
    return _recall_among(c, _precise(c, o, c.negative)) - _recall_among(c, _precise(c, o))


def _largest_point(c: CurveTable) -> Array:
    """Inside a point, neither rate moves by more than the point's share of its class."""
    shares = [
        c.highest(mass, mass > 0) / total
        for mass, total in ((c.negative, c.areas.negatives), (c.positive, c.areas.positives))
    ]
    return np.maximum(*shares)


@metric(
    "binary",
    AtPrecision,
    better="higher",
    limits=SHARE,
    undefined=NO_POSITIVE,
    bound=_recall_at_precision_bound,
    threshold=lambda c, o: _threshold_among(c, _precise(c, o)),
)
def recall_at_precision(c: CurveTable, o: AtPrecision) -> Array:
    """The highest recall of any threshold with at least this precision."""
    return _recall_among(c, _precise(c, o))


@metric(
    "binary",
    AtFpr,
    better="higher",
    limits=SHARE,
    undefined=ONE_CLASS,
    bound=_largest_point,
    threshold=lambda c, o: _threshold_among(c, _strict(c, o)),
)
def recall_at_fpr(c: CurveTable, o: AtFpr) -> Array:
    """The highest recall of any threshold with at most this false-positive rate."""
    return _with_both_classes(c, _recall_among(c, _strict(c, o)))


@metric(
    "binary",
    OfCurve,
    better="lower",
    limits=SHARE,
    undefined=ONE_CLASS,
    bound=_largest_point,
    threshold=lambda c: c.threshold(_past_equal_errors(c)),
)
def eer(c: CurveTable) -> Array:
    """Equal error rate: where the ROC curve, its points joined by lines, has equal false-positive and miss rates."""
    fp, tp, negative, positive = c.at_top(_past_equal_errors(c), c.fp, c.tp, c.negative, c.positive)
    fpr, across = fp / c.areas.negatives, negative / c.areas.negatives
    tpr, up = tp / c.areas.positives, positive / c.areas.positives
    return fpr - across * (fpr + tpr - 1) / (across + up)  # back along the last line, to the crossing


def _widest_gap(c: CurveTable) -> Array:
    return c.threshold(abs(c.tpr - c.fpr) >= c.spread(ks(c)) - _ROUNDING)


@metric(
    "binary", OfCurve, better="higher", limits=SHARE, undefined=ONE_CLASS, bound=_largest_point, threshold=_widest_gap
)
def ks(c: CurveTable) -> Array:
    """Kolmogorov-Smirnov: the widest gap between the two classes' score distributions."""
    gap = abs(c.tpr - c.fpr)
    return _with_both_classes(c, c.highest(gap, gap >= 0))


def _with_both_classes(c: CurveTable, values: Array) -> Array:
    return np.where((c.areas.negatives > 0) & (c.areas.positives > 0), values, np.nan)


def _averaged(per_curve: Callable[[CurveTable], Array]) -> Callable[[CurveTable, AgainstTheRest], Array]:
    def finish(c: CurveTable, o: AgainstTheRest) -> Array:
        values = per_curve(c)
        if o.average in ("none", "micro"):
            return values
        defined = np.isfinite(values)
        weights = defined * (c.areas.positives if o.average == "weighted" else 1)
        return c.per_slice(np.where(defined, values, 0) * weights) / c.per_slice(weights)

    finish.__doc__ = (
        f"The binary `{per_curve.__name__}` of each class against the rest, over the classes where it is defined."
    )
    return finish


_AGAINST_THE_REST: tuple[Task, ...] = ("multiclass", "multilabel")
for _task in _AGAINST_THE_REST:
    for _area, _bound, _undefined in (
        (auc, _auc_bound, "a class needs rows with it and rows without it"),
        (average_precision, _precision_bound, "a class needs rows with it"),
    ):
        metric(
            _task,
            AgainstTheRest,
            name=_area.__name__,
            better="higher",
            limits=SHARE,
            undefined=_undefined,
            bound=_averaged(_bound),
        )(_averaged(_area))
