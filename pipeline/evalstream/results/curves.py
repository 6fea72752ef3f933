"""The points of ROC, precision-recall and calibration curves, thinned from the overall states."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evalstream.plan import Plan
from evalstream.states.curves import ScoreCurve
from evalstream.states.partial import Partial
from evalstream_kernels import curve
from evalstream_kernels.arrays import device_of, namespace, to_host
from evalstream_kernels.curve.keys import decode, encode

Kind: TypeAlias = Literal["roc", "pr", "calibration"]
Columns: TypeAlias = dict[str, NDArray[Any]]

MOST_CLASSES = 20
"""With more classes than this, their curves are not kept."""

_WHOLE = 500
"""A curve of up to this many points is kept whole."""
_EVEN, _FROM_TOP, _FROM_BOTTOM = np.linspace(0, 1, 201), np.linspace(0, 1, 121), np.linspace(0, 1, 31)
_CALIBRATION_BINS = 20


@dataclass(frozen=True, eq=False)
class Thinned:
    """One curve as stretches of neighbouring scores, the highest first. Each has its exact masses."""

    lowest: NDArray[Any]
    highest: NDArray[Any]
    negative: NDArray[np.float64]
    positive: NDArray[np.float64]
    has_means: bool
    """Whether, for probabilities, the middle of `lowest` and `highest` can stand for a stretch's mean score."""

    def points(self, kind: Kind) -> Columns | None:
        """Return None where the curve is undefined: it lacks a class, or its scores are not exact probabilities."""
        fp, tp = self.negative.cumsum(), self.positive.cumsum()
        if not len(tp):
            return None
        if kind == "calibration":
            return self._calibration() if self.has_means and self.lowest[-1] >= 0 and self.highest[0] <= 1 else None
        if kind == "pr":
            return {"threshold": self.lowest, "recall": tp / tp[-1], "precision": tp / (tp + fp)} if tp[-1] else None
        if not (fp[-1] and tp[-1]):
            return None
        return {"threshold": np.r_[np.inf, self.lowest], "fpr": np.r_[0, fp / fp[-1]], "tpr": np.r_[0, tp / tp[-1]]}

    def _calibration(self) -> Columns:
        """Bins are even in the mean of score and rank, so that neither crowded nor rare scores share a single bin."""
        lowest, highest, positive = self.lowest[::-1], self.highest[::-1], self.positive[::-1]
        mass, middle = self.negative[::-1] + positive, (lowest.astype(np.float64) + highest) / 2
        rank = (mass.cumsum() - mass / 2) / mass.sum()
        _, starts = np.unique(((middle + rank) / 2 * _CALIBRATION_BINS).astype(int), return_index=True)
        weight = np.add.reduceat(mass, starts)
        return {
            "lowest": lowest[starts],
            "highest": np.maximum.reduceat(highest, starts),
            "score": np.add.reduceat(middle * mass, starts) / weight,
            "positive_rate": np.add.reduceat(positive, starts) / weight,
            "weight": weight,
        }


Curves: TypeAlias = dict[str, dict[Any, Thinned]]
"""By model, then by class; the class is None for a binary task and for all classes pooled."""


@contextmanager
def thinning(plan: Plan, partial: Partial) -> Iterator[Callable[[Sequence[Any]], Curves]]:
    """Yield a function from the classes to the curves.

    On the CPU, the pass over a long curve runs on another thread while the caller finishes the metrics.
    """
    jobs = [
        (model, summary, points)
        for summary in _summaries(plan)
        for model in plan.config.models
        if (points := partial.entries[0].states[model, summary].points).groups <= MOST_CLASSES
    ]

    def thin() -> list[list[Thinned]]:
        return [_thin(points, summary.bins) for _, summary, points in jobs]

    with ThreadPoolExecutor(1) as pool:
        slow = any(device_of(points.keys) == "cpu" and len(points.keys) > 2**16 for *_, points in jobs)
        thinned = pool.submit(thin).result if slow else thin

        def named(classes: Sequence[Any]) -> Curves:
            found: Curves = {}
            for (model, summary, _), curves in zip(jobs, thinned(), strict=True):
                names = classes if summary.classes == "each" else [None]
                found.setdefault(model, {}).update(zip(names, curves, strict=True))
            return found

        yield named


def _summaries(plan: Plan) -> list[ScoreCurve]:
    """Return the finest summary with a curve for each class, and the finest with one for all rows."""
    found = [chosen.summary for chosen in plan.metrics if isinstance(chosen.summary, ScoreCurve)]
    found.sort(key=lambda summary: (summary.bins is None, summary.bins or summary.max_points))
    return list({summary.classes: summary for summary in found}.values())


def _thin(points: curve.Points, bins: int | None) -> list[Thinned]:
    xp, offsets = namespace(points.keys), to_host(points.offsets)
    cuts = [start + _cuts(end - start) for start, end in pairwise(offsets.tolist())]
    if points.groups == 1 and points.dtype.kind == "f" and offsets[-1] > _WHOLE:
        # Probabilities are cut at even steps too, so a stretch's middle is within half a step of its mean score.
        cuts.append(to_host(xp.searchsorted(points.keys, xp.asarray(encode(_EVEN.astype(points.dtype))))))
    edges = np.unique(np.concatenate(cuts))
    scores = decode(to_host(points.keys[xp.asarray(np.concatenate([edges[:-1], edges[1:] - 1]))]), points.dtype)
    columns = *np.split(scores / bins if bins else scores, 2), *_masses(points, edges)
    has_means = points.groups == 1 and not (bins or points.shift)
    thinned = []
    for start, end in pairwise(np.searchsorted(edges, offsets)):
        lowest, highest, negative, positive = (column[start:end][::-1] for column in columns)
        thinned.append(Thinned(lowest, highest, negative, positive, has_means))
    return thinned


def _masses(points: curve.Points, edges: NDArray[np.int64]) -> list[NDArray[np.float64]]:
    """Return each stretch's negative and positive mass. NumPy adds them several times faster than `areas` does."""
    if device_of(points.keys) == "cpu":
        return [np.add.reduceat(mass, edges[:-1]).astype(np.float64) for mass in (points.negative, points.positive)]
    sums = curve.areas(points.negative, points.positive, namespace(points.keys).asarray(edges))
    return [to_host(sums.negatives), to_host(sums.positives)]


def _cuts(points: int) -> NDArray[np.int64]:
    """Cut a curve evenly, and ever finer towards its ends, above all the top: low false-positive rates are there."""
    if points <= _WHOLE:
        return np.arange(points + 1)
    cuts = np.concatenate([_EVEN * points, points - points**_FROM_TOP, points**_FROM_BOTTOM])
    return cuts.round().astype(np.int64)
