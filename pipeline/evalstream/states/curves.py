"""The summaries that fill curves, for the binary task and for one class against the rest."""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from evalstream.batch.binary import BinaryRows
from evalstream.batch.multiclass import MulticlassRows
from evalstream.batch.multilabel import MultilabelRows
from evalstream.batch.rows import Trials
from evalstream.batch.slicing import Slicing
from evalstream.errors import EvalError
from evalstream.states.base import Summary
from evalstream.states.curve import MAX_POINTS, Curve
from evalstream.states.shape import Shape
from evalstream.states.sketch import Levels, Sketch
from evalstream.states.sums import is_dense
from evalstream_kernels import curve, sums
from evalstream_kernels.arrays import ONE_GROUP, BadValueError, Groups, comparable
from evalstream_kernels.curve import Points

Scored: TypeAlias = BinaryRows | MulticlassRows | MultilabelRows

_MOST_CURVES = 2**26


@dataclass(frozen=True)
class ScoreCurve(Summary):
    """A `CurveTable` of the scores, or with `bins` of floor(score * bins)."""

    max_points: int = MAX_POINTS
    bins: int | None = None
    classes: Literal["each", "pooled"] | None = None
    """For a score matrix: a curve for each class, or one for all its cells."""

    def accumulate(self, rows: Scored, slicing: Slicing) -> Curve | Sketch:
        shape = Shape(len(slicing.keys), 0, self._classes(rows))
        if slicing.entry or shape.classes > 1:
            points = self._points(rows, self._trials(rows, slicing.groups, shape))
        else:
            points = self._overall(rows)
        return Curve(shape, points, self.max_points, self.bins is not None)

    def explain(self, rows: Scored) -> None:
        if isinstance(rows, BinaryRows) and self.bins is not None:
            rows.require_probabilities(rows.score, "`bins`")

    def for_intervals(self) -> Summary:
        return ScoreSketch(bins=self.bins, classes=self.classes)

    def _classes(self, rows: Scored) -> int:
        return len(rows.classes) if self.classes == "each" and not isinstance(rows, BinaryRows) and rows.classes else 1

    def _trials(self, rows: Scored, groups: Groups, shape: Shape) -> Trials:
        if shape.groups > _MOST_CURVES:
            raise EvalError(
                f"{shape.slices:,} slices of {shape.classes:,} classes make {shape.groups:,} curves, counting those "
                f"for intervals, and the limit is {_MOST_CURVES:,}. Use fewer slices, or `average: micro`."
            )
        return rows.trials(groups) if isinstance(rows, BinaryRows) else rows.trials(groups, shape.classes == 1)

    def _overall(self, rows: Scored) -> Points:
        """One curve of all rows, which the sketches of every entry take their levels from."""
        key = ("curve", rows.model, self.max_points, self.bins)
        return rows.batch.shared(key, lambda: self._points(rows, self._trials(rows, ONE_GROUP, Shape(1))))

    def _points(self, rows: Scored, trials: Trials) -> Points:
        score, labels, weight, groups = trials
        if self.bins is not None and is_dense(groups.count * (self.bins + 1), len(score)):
            return curve.from_histogram(sums.histogram(score, labels, self.bins, weight, groups))
        return curve.build(*self._binned(trials), self.max_points)

    def _binned(self, trials: Trials) -> Trials:
        """The histogram kernel's bins as scores, for where its dense table would be too large."""
        if self.bins is None:
            return trials
        score = trials.score.astype(np.result_type(trials.score.dtype, np.float32), copy=False)
        if not (comparable(score).min() >= 0 and score.max() <= 1):
            raise BadValueError
        return trials._replace(score=(score * score.dtype.type(self.bins)).astype(np.int32))


@dataclass(frozen=True)
class ScoreSketch(ScoreCurve):
    def accumulate(self, rows: Scored, slicing: Slicing) -> Sketch:
        shape = Sketch.shape_for(len(slicing.keys), self._classes(rows))
        trials = self._binned(self._trials(rows, slicing.bucketed(shape.bits), shape))
        return Sketch.of(shape, trials, rows.batch.shared(("levels", self, rows.model), self._levels, rows, trials))

    def _levels(self, rows: Scored, trials: Trials) -> Levels:
        overall = self._overall(rows)
        if overall.shift:
            overall = replace(self, max_points=len(trials.score))._overall(rows)
        return Levels.of(overall, trials.score)
