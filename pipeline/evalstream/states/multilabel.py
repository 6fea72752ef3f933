"""The sums of the multilabel task."""

from dataclasses import dataclass, replace

import numpy as np

from evalstream.batch.multilabel import MultilabelRows
from evalstream.batch.rows import one_against_rest
from evalstream.batch.slicing import Slicing
from evalstream.states.base import Summary
from evalstream.states.multiclass import COUNTS
from evalstream.states.sums import Sums
from evalstream_kernels import sums
from evalstream_kernels.arrays import Array, Groups


@dataclass(frozen=True)
class LabelCounts(Summary):
    """`tp`, `fp` and `fn` for each class."""

    thresholds: tuple[float, ...]
    weighted: bool = True

    def accumulate(self, rows: MultilabelRows, slicing: Slicing) -> Sums:
        classes, weight = len(rows.classes), rows.batch.weight if self.weighted else None

        def kernel(groups: Groups) -> Array:
            trials = one_against_rest(rows.predicted(self.thresholds), rows.truth, weight, groups, pooled=False)
            return sums.outcomes(trials.score, trials.labels, 0.5, trials.weight, trials.groups)[:, [3, 1, 2]]

        return replace(Sums.of(slicing, COUNTS, kernel, classes), names=np.arange(classes))

    def unweighted(self) -> Summary:
        return replace(self, weighted=False)


@dataclass(frozen=True)
class LabelErrors(Summary):
    """The `mass` of all rows, that of the `hits` with every class right, and the sum of the share that is `wrong`."""

    thresholds: tuple[float, ...]

    def accumulate(self, rows: MultilabelRows, slicing: Slicing) -> Sums:
        wrong = (rows.predicted(self.thresholds) != rows.truth).sum(axis=1)
        return Sums.tally(slicing, rows.batch.weight, hits=wrong == 0, wrong=wrong / len(rows.classes))
