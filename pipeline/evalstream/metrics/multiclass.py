"""Multiclass metrics of sums."""

import numpy as np
from pydantic import Field

from evalstream.metrics import classes
from evalstream.metrics.binary import InBins
from evalstream.metrics.registry import NOT_NEGATIVE, SHARE, Breakdown, Options, metric
from evalstream.states.base import Summary
from evalstream.states.multiclass import (
    ClassCounts,
    ClassProbabilities,
    Confusion,
    DrawnClasses,
    DrawnHits,
    Hits,
    TopReliability,
)
from evalstream.states.tables import Table
from evalstream_kernels.arrays import Array

MAX_DRAWS = 1024


class OfClassCounts(Options):
    def summary(self) -> Summary:
        return ClassCounts()


class ForEachClass(OfClassCounts):
    @property
    def breakdown(self) -> Breakdown:
        return "class"


class _Averaged(classes.Averaged, OfClassCounts):
    pass


class _AveragedF1(classes.AveragedF1, OfClassCounts):
    pass


class TopK(Options):
    k: int = Field(1, ge=1)

    def summary(self) -> Summary:
        return Hits(self.k)


class OfPairs(Options):
    def summary(self) -> Summary:
        return Confusion()

    @property
    def breakdown(self) -> Breakdown:
        return "pair"


class OfClassProbabilities(Options):
    def summary(self) -> Summary:
        return ClassProbabilities()


class InTopBins(InBins):
    def summary(self) -> Summary:
        return TopReliability(self.bins)


class Drawn(Options):
    draws: int = Field(1, ge=1, le=MAX_DRAWS)
    replacement: bool = False

    def summary(self) -> Summary:
        return DrawnHits(self.draws, self.replacement)


class DrawnForEachClass(Drawn):
    def summary(self) -> Summary:
        return DrawnClasses(self.draws, self.replacement)

    @property
    def breakdown(self) -> Breakdown:
        return "class"


@metric("multiclass", TopK, better="higher", limits=SHARE, trials=lambda t: t.mass)
def accuracy(t: Table) -> Array:
    """The share of rows whose label is among the first k classes. Of equal scores, the lower class index is first."""
    return t.hits / t.mass


classes.register("multiclass", _Averaged, _AveragedF1)


@metric("multiclass", ForEachClass, better="higher", limits=NOT_NEGATIVE)
def tp(c: Table) -> Array:
    """For each class: its rows that are predicted as it."""
    return c.tp


@metric("multiclass", ForEachClass, better="lower", limits=NOT_NEGATIVE)
def fp(c: Table) -> Array:
    """For each class: other rows that are predicted as it."""
    return c.fp


@metric("multiclass", ForEachClass, better="higher", limits=NOT_NEGATIVE)
def tn(c: Table) -> Array:
    """For each class: other rows that are not predicted as it."""
    return np.maximum(c.spread(c.per_slice(c.tp + c.fn)) - (c.tp + c.fn) - c.fp, 0)


@metric("multiclass", ForEachClass, better="lower", limits=NOT_NEGATIVE)
def fn(c: Table) -> Array:
    """For each class: its rows that are predicted as another."""
    return c.fn


@metric("multiclass", OfPairs, better=None, limits=NOT_NEGATIVE)
def confusion_matrix(pairs: Table) -> Array:
    """The rows of each pair of `class` and `predicted` class that occurs."""
    return pairs.mass


@metric("multiclass", OfClassCounts, better="higher", limits=SHARE)
def balanced_accuracy(c: Table) -> Array:
    """The mean recall of the classes that occur as labels."""
    occurs = c.tp + c.fn > 0
    return c.per_slice(np.where(occurs, c.tp / (c.tp + c.fn), 0)) / c.per_slice(occurs)


def _agreement(c: Table) -> tuple[Array, Array, Array]:
    """Return the share of rows predicted right, and each class's share of the labels and of the predictions."""
    labels, predictions = (side / c.spread(c.per_slice(side)) for side in (c.tp + c.fn, c.tp + c.fp))
    return c.per_slice(c.tp) / c.per_slice(c.tp + c.fn), labels, predictions


@metric("multiclass", OfClassCounts, better="higher", limits=(-1, 1), undefined="only one class occurs or is predicted")
def mcc(c: Table) -> Array:
    """Matthews' correlation of the predicted class with the label."""
    right, labels, predictions = _agreement(c)
    spread = (1 - c.per_slice(labels**2)) * (1 - c.per_slice(predictions**2))
    return (right - c.per_slice(labels * predictions)) / np.sqrt(spread)


@metric(
    "multiclass", OfClassCounts, better="higher", limits=(-1, 1), undefined="only one class occurs and is predicted"
)
def kappa(c: Table) -> Array:
    """Cohen's kappa: the agreement beyond chance."""
    right, labels, predictions = _agreement(c)
    chance = c.per_slice(labels * predictions)
    return (right - chance) / (1 - chance)


@metric("multiclass", OfClassProbabilities, better="lower", limits=NOT_NEGATIVE)
def log_loss(p: Table) -> Array:
    """The mean of -ln(the label's probability), with scores clipped to [eps, 1 - eps] of their type."""
    return p.log_loss / p.mass


@metric("multiclass", OfClassProbabilities, better="lower", limits=(0, 2))
def brier(p: Table) -> Array:
    """The mean of a row's squared distance from its one-hot label, from 0 to 2."""
    return p.squared_error / p.mass


@metric("multiclass", InTopBins, better="lower", limits=SHARE)
def ece(bins: Table) -> Array:
    """Expected calibration error: |mean top score - accuracy| in equal-width bins, weighted by the bins' rows."""
    return bins.per_slice(abs(bins.score - bins.hits)) / bins.per_slice(bins.mass)


@metric("multiclass", Drawn, better="higher", limits=SHARE)
def sampled_accuracy(t: Table) -> Array:
    """The share of rows whose label is among the classes drawn from the row's scores, which need not sum to 1."""
    return t.hits / t.mass


@metric("multiclass", DrawnForEachClass, better=None, limits=NOT_NEGATIVE)
def sampled_classes(c: Table) -> Array:
    """For each class: how often it is drawn."""
    return c.mass
