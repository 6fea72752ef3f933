"""The sums of the multiclass task."""

from dataclasses import dataclass, replace

import numpy as np

from evalstream.batch.multiclass import MulticlassRows
from evalstream.batch.slicing import Slicing
from evalstream.states.base import Summary
from evalstream.states.sums import Sums, bucketed, cell_keys, compact, is_dense
from evalstream_kernels import sums
from evalstream_kernels.arrays import ONE_GROUP

COUNTS = ("tp", "fp", "fn")


@dataclass(frozen=True)
class Hits(Summary):
    """The `mass` of all rows, and that of the `hits`, whose label is among the first k classes."""

    k: int = 1
    weighted: bool = True

    def accumulate(self, rows: MulticlassRows, slicing: Slicing) -> Sums:
        return Sums.tally(slicing, rows.batch.weight if self.weighted else None, hits=rows.hits(self.k))

    def unweighted(self) -> Summary:
        return replace(self, weighted=False)


@dataclass(frozen=True)
class ClassCounts(Summary):
    """`tp`, `fp` and `fn` for each class."""

    weighted: bool = True

    def accumulate(self, rows: MulticlassRows, slicing: Slicing) -> Sums:
        (label, _, names), (groups, shape) = rows.ids, bucketed(slicing)
        classes, weight = len(names), rows.batch.weight if self.weighted else None
        if is_dense(groups.count * classes, len(label)):
            table = sums.class_counts(label, rows.predicted, classes, weight, groups)
            return replace(Sums.from_dense(shape, COUNTS, table, classes), names=names)
        # Each (group, class) that occurs becomes a class of its own.
        rows.require_known()
        present, ids = compact(*(cell_keys(groups, side, classes) for side in (label, rows.predicted)))
        return Sums(
            shape,
            COUNTS,
            present,
            sums.class_counts(ids[0], ids[1], len(present), weight, ONE_GROUP)[0],
            classes,
            names,
        )

    def unweighted(self) -> Summary:
        return replace(self, weighted=False)


@dataclass(frozen=True)
class Confusion(Summary):
    """The `mass` of each pair of label and predicted class that occurs."""

    def accumulate(self, rows: MulticlassRows, slicing: Slicing) -> Sums:
        label, _, names = rows.ids
        (groups, shape), pairs, weight = bucketed(slicing), len(names) ** 2, rows.batch.weight
        if is_dense(groups.count * pairs, len(label)):
            table = sums.pair_counts(label, rows.predicted, len(names), weight, groups)
            return replace(Sums.from_dense(shape, ("mass",), table, pairs), names=names, paired=True)
        rows.require_known()
        pair = label.astype(np.int64, copy=False) * len(names) + rows.predicted.astype(np.int64, copy=False)
        return replace(Sums.by_cell(slicing, pair, pairs, weight), names=names, paired=True)


@dataclass(frozen=True)
class ClassProbabilities(Summary):
    """The `mass`, and the sums of `log_loss` and `squared_error`."""

    def accumulate(self, rows: MulticlassRows, slicing: Slicing) -> Sums:
        return Sums.tally(slicing, rows.batch.weight, log_loss=rows.losses.log_loss, squared_error=rows.losses.brier)

    def explain(self, rows: MulticlassRows) -> None:
        needed_by = "a metric such as log_loss, brier or ece"
        rows.require_probabilities(rows.scores(needed_by), needed_by)


@dataclass(frozen=True)
class TopReliability(ClassProbabilities):
    """For each equal-width bin of the top score: the `mass`, that of the `hits`, and the sum of that `score`."""

    bins: int

    def accumulate(self, rows: MulticlassRows, slicing: Slicing) -> Sums:
        top = rows.confidence
        top = top.astype(np.result_type(top.dtype, np.float32), copy=False)  # binned in it, as the binary task does
        cell = rows.xp.minimum((top * self.bins).astype(np.int32), self.bins - 1)
        return Sums.by_cell(
            slicing, cell, self.bins, rows.batch.weight, hits=rows.predicted == rows.ids.label, score=top
        )


@dataclass(frozen=True)
class DrawnHits(Summary):
    """The `mass` of all rows, and that of the `hits`, whose label is among the classes drawn from their scores."""

    draws: int
    replacement: bool

    def accumulate(self, rows: MulticlassRows, slicing: Slicing) -> Sums:
        drawn = rows.drawn(self.draws, self.replacement)
        return Sums.tally(slicing, rows.batch.weight, hits=(drawn == rows.ids.label[:, None]).any(axis=1))

    def explain(self, rows: MulticlassRows) -> None:
        rows.require_weights(1 if self.replacement else self.draws)


@dataclass(frozen=True)
class DrawnClasses(DrawnHits):
    """The `mass` of each class's draws."""

    def accumulate(self, rows: MulticlassRows, slicing: Slicing) -> Sums:
        drawn, names = rows.drawn(self.draws, self.replacement), rows.ids.names
        return replace(Sums.by_cell(slicing, drawn, len(names), rows.batch.weight), names=names)
