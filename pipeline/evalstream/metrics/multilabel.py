"""Multilabel metrics of sums."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from evalstream.config.base import listed
from evalstream.metrics import classes
from evalstream.metrics.registry import SHARE, Options, metric
from evalstream.states.base import Summary
from evalstream.states.multilabel import LabelCounts, LabelErrors
from evalstream.states.tables import Table
from evalstream_kernels.arrays import Array


class OfLabelCounts(Options):
    threshold: Annotated[tuple[float, ...], BeforeValidator(listed), Field(min_length=1)] = (0.5,)

    def summary(self) -> Summary:
        return LabelCounts(self.threshold)


class OfLabelErrors(OfLabelCounts):
    def summary(self) -> Summary:
        return LabelErrors(self.threshold)


class _Averaged(classes.Averaged, OfLabelCounts):
    pass


class _AveragedF1(classes.AveragedF1, OfLabelCounts):
    pass


classes.register("multilabel", _Averaged, _AveragedF1)


@metric("multilabel", OfLabelErrors, better="higher", limits=SHARE)
def exact_match(t: Table) -> Array:
    """The share of rows with every class right."""
    return t.hits / t.mass


@metric("multilabel", OfLabelErrors, better="lower", limits=SHARE)
def hamming_loss(t: Table) -> Array:
    """The share of all rows' classes that are wrong."""
    return t.wrong / t.mass
