"""The sums of the multilabel task."""

from dataclasses import dataclass, replace

import numpy as np

from evalstream.batch.multilabel import MultilabelRows
from evalstream.batch.slicing import Slicing
from evalstream.states.base import Summary
from evalstream.states.multiclass import COUNTS
from evalstream.states.sums import Sums, cell_keys
from evalstream_kernels import labelsets, sums
from evalstream_kernels.arrays import Array, Groups


@dataclass(frozen=True)
class LabelCounts(Summary):
    """`tp`, `fp` and `fn` for each class."""

    thresholds: tuple[float, ...]
    weighted: bool = True

    def accumulate(self, rows: MultilabelRows, slicing: Slicing) -> Sums:
        classes, weight = len(rows.classes), rows.batch.weight if self.weighted else None

        def kernel(groups: Groups) -> Array:
            cells = cell_keys(groups, labelsets.cells(*rows.compared(self.thresholds)), 4 * classes)
            targets = Groups(cells.ravel(), groups.count * classes * 4)
            outcomes = sums.tally([], None if weight is None else weight.repeat(classes), targets)
            return outcomes.reshape(-1, 4)[:, [3, 1, 2]]

        return replace(Sums.of(slicing, COUNTS, kernel, classes), names=np.arange(classes))

    def unweighted(self) -> Summary:
        return replace(self, weighted=False)


@dataclass(frozen=True)
class LabelErrors(Summary):
    """The `mass` of all rows, that of the `hits` with every class right, and the sum of the share that is `wrong`."""

    thresholds: tuple[float, ...]

    def accumulate(self, rows: MultilabelRows, slicing: Slicing) -> Sums:
        wrong = labelsets.mistakes(*rows.compared(self.thresholds))
        return Sums.tally(slicing, rows.batch.weight, hits=wrong == 0, wrong=wrong / len(rows.classes))
