"""Regression metrics."""

import math

import numpy as np

from evalstream.metrics.registry import NOT_NEGATIVE, Options, metric
from evalstream.states.base import Summary
from evalstream.states.regression import Errors
from evalstream.states.tables import Table
from evalstream_kernels.arrays import Array


class OfErrors(Options):
    def summary(self) -> Summary:
        return Errors()


@metric("regression", OfErrors, better="lower", limits=NOT_NEGATIVE)
def mse(t: Table) -> Array:
    """The mean squared error."""
    return t.squared_error / t.mass


@metric("regression", OfErrors, better="lower", limits=NOT_NEGATIVE)
def rmse(t: Table) -> Array:
    """The root of the mean squared error."""
    return np.sqrt(mse(t))


@metric("regression", OfErrors, better="lower", limits=NOT_NEGATIVE)
def mae(t: Table) -> Array:
    """The mean absolute error."""
    return t.absolute_error / t.mass


@metric("regression", OfErrors, better="lower", limits=NOT_NEGATIVE, undefined="a label is 0")
def mape(t: Table) -> Array:
    """The mean of |error| / |label|, as a fraction."""
    return t.relative_error / t.mass


@metric("regression", OfErrors, better="higher", limits=(-math.inf, 1), undefined="all labels are equal")
def r2(t: Table) -> Array:
    """1 - the squared error over that of always predicting the mean label."""
    return 1 - t.squared_error / (t.label_squared - t.label**2 / t.mass)


@metric("regression", OfErrors, better="higher", limits=(-1, 1), undefined="all labels or all predictions are equal")
def pearson(t: Table) -> Array:
    """The correlation of the prediction with the label."""
    spreads = np.sqrt(t.label_squared - t.label**2 / t.mass) * np.sqrt(t.prediction_squared - t.prediction**2 / t.mass)
    return (t.product - t.label * t.prediction / t.mass) / spreads


@metric("regression", OfErrors, better=None)
def mean_error(t: Table) -> Array:
    """The mean of prediction - label; 0 is best."""
    return t.error / t.mass
