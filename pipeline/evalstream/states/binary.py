"""The sums of the binary task."""

from dataclasses import dataclass, replace

from evalstream.batch.binary import BinaryRows
from evalstream.batch.binary_labels import watch_for_classes
from evalstream.batch.slicing import Slicing
from evalstream.states.base import Summary
from evalstream.states.sums import Sums
from evalstream_kernels import sums
from evalstream_kernels.arrays import Array, Groups


@dataclass(frozen=True)
class Outcomes(Summary):
    """`tn`, `fp`, `fn` and `tp`, where a score at or above the threshold is positive."""

    threshold: float = 0.5
    weighted: bool = True

    def accumulate(self, rows: BinaryRows, slicing: Slicing) -> Sums:
        def kernel(groups: Groups) -> Array:
            score, labels, weight, groups = rows.trials(groups, self.weighted)
            if self.threshold == 0.5:
                watch_for_classes(rows.batch, rows.model, score)
            return sums.outcomes(score, labels, self.threshold, weight, groups)

        return Sums.of(slicing, ("tn", "fp", "fn", "tp"), kernel)

    def unweighted(self) -> Summary:
        return replace(self, weighted=False)


@dataclass(frozen=True)
class Probabilities(Summary):
    """The mass of `negatives` and `positives`, and the sums of `score`, `log_loss` and `squared_error`."""

    def accumulate(self, rows: BinaryRows, slicing: Slicing) -> Sums:
        fields = ("negatives", "positives", "score", "log_loss", "squared_error")
        return Sums.of(slicing, fields, lambda groups: sums.probability_sums(*rows.trials(groups)))

    def explain(self, rows: BinaryRows) -> None:
        rows.require_probabilities(rows.score, "a metric such as log_loss, brier or calibration")


@dataclass(frozen=True)
class Reliability(Summary):
    """For each equal-width bin of the score: the mass of `negatives` and `positives`, and the sum of `score`."""

    bins: int

    def accumulate(self, rows: BinaryRows, slicing: Slicing) -> Sums:
        def kernel(groups: Groups) -> Array:
            score, labels, weight, groups = rows.trials(groups)
            return sums.calibration_bins(score, labels, self.bins, weight, groups)

        return Sums.of(slicing, ("negatives", "positives", "score"), kernel, self.bins)

    def explain(self, rows: BinaryRows) -> None:
        rows.require_probabilities(rows.score, "ece")
