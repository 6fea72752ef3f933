"""Binary metrics of sums: at a threshold, and of probabilities."""

import numpy as np
from pydantic import Field

from evalstream.metrics.registry import NOT_NEGATIVE, SHARE, Options, metric
from evalstream.states.base import Summary
from evalstream.states.binary import Outcomes, Probabilities, Reliability
from evalstream.states.tables import Table
from evalstream_kernels.arrays import Array

ONE_CLASS = "only one class occurs"
NO_POSITIVE = "no label is positive"
MAX_ECE_BINS = 1000


class AtThreshold(Options):
    threshold: float = 0.5

    def summary(self) -> Summary:
        return Outcomes(self.threshold)


class OfProbabilities(Options):
    def summary(self) -> Summary:
        return Probabilities()


class InBins(Options):
    bins: int = Field(15, ge=1, le=MAX_ECE_BINS)

    def summary(self) -> Summary:
        return Reliability(self.bins)


def _total(c: Table) -> Array:
    return c.tn + c.fp + c.fn + c.tp


@metric(
    "binary",
    AtThreshold,
    better="higher",
    limits=SHARE,
    undefined="no row is predicted positive",
    trials=lambda c: c.tp + c.fp,
)
def precision(c: Table) -> Array:
    """tp / (tp + fp)."""
    return c.tp / (c.tp + c.fp)


@metric("binary", AtThreshold, better="higher", limits=SHARE, undefined=NO_POSITIVE, trials=lambda c: c.tp + c.fn)
def recall(c: Table) -> Array:
    """tp / (tp + fn)."""
    return c.tp / (c.tp + c.fn)


@metric("binary", AtThreshold, better="higher", limits=SHARE, undefined="no label or prediction is positive")
def f1(c: Table) -> Array:
    """2 tp / (2 tp + fp + fn)."""
    return 2 * c.tp / (2 * c.tp + c.fp + c.fn)


@metric("binary", AtThreshold, better="higher", limits=SHARE, trials=_total)
def accuracy(c: Table) -> Array:
    """The share of rows that are predicted right."""
    return (c.tp + c.tn) / _total(c)


@metric("binary", AtThreshold, better="higher", limits=(-1, 1), undefined="only one class occurs or is predicted")
def mcc(c: Table) -> Array:
    """Matthews' correlation of the predicted class with the label."""
    tn, fp, fn, tp = (count / _total(c) for count in (c.tn, c.fp, c.fn, c.tp))
    return (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))


@metric("binary", AtThreshold, better="higher", limits=NOT_NEGATIVE)
def tp(c: Table) -> Array:
    """Positives that are predicted positive."""
    return c.tp


@metric("binary", AtThreshold, better="lower", limits=NOT_NEGATIVE)
def fp(c: Table) -> Array:
    """Negatives that are predicted positive."""
    return c.fp


@metric("binary", AtThreshold, better="higher", limits=NOT_NEGATIVE)
def tn(c: Table) -> Array:
    """Negatives that are predicted negative."""
    return c.tn


@metric("binary", AtThreshold, better="lower", limits=NOT_NEGATIVE)
def fn(c: Table) -> Array:
    """Positives that are predicted negative."""
    return c.fn


@metric("binary", OfProbabilities, better="lower", limits=NOT_NEGATIVE)
def log_loss(p: Table) -> Array:
    """The mean of -ln(the label's probability), with scores clipped to [eps, 1 - eps] of their type."""
    return p.log_loss / (p.negatives + p.positives)


@metric("binary", OfProbabilities, better="lower", limits=SHARE)
def brier(p: Table) -> Array:
    """The mean of (score - label)²."""
    return p.squared_error / (p.negatives + p.positives)


@metric("binary", OfProbabilities, better="lower", limits=NOT_NEGATIVE, undefined=ONE_CLASS)
def normalized_entropy(p: Table) -> Array:
    """The log loss over that of always predicting the positive rate."""
    return p.log_loss / (
        p.positives * np.log1p(p.negatives / p.positives) + p.negatives * np.log1p(p.positives / p.negatives)
    )


@metric("binary", OfProbabilities, better=None, limits=NOT_NEGATIVE, undefined=NO_POSITIVE)
def calibration(p: Table) -> Array:
    """The mean score over the positive rate; 1 is best."""
    return p.score / p.positives


@metric("binary", InBins, better="lower", limits=SHARE)
def ece(bins: Table) -> Array:
    """Expected calibration error: |mean score - positive rate| in equal-width bins, weighted by the bins' rows."""
    return bins.per_slice(abs(bins.score - bins.positives)) / bins.per_slice(bins.negatives + bins.positives)
