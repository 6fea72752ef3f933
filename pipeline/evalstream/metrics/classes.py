"""Precision, recall and F1 averaged over classes, which the multiclass and multilabel tasks share."""

from typing import Literal

import numpy as np
from pydantic import Field

from evalstream.config.spec import Task
from evalstream.metrics.registry import SHARE, Breakdown, Options, metric
from evalstream.states.tables import Table
from evalstream_kernels.arrays import Array


class Averaged(Options):
    average: Literal["macro", "micro", "weighted", "none"] = "macro"
    zero_division: float = Field(0, ge=0, le=1)
    over: Literal["present", "all"] = "present"

    @property
    def breakdown(self) -> Breakdown:
        return "class" if self.average == "none" else "slice"

    def listed(self, table: Table) -> Array | None:
        return _present(table) if self.over == "present" else None


class AveragedF1(Averaged):
    average: Literal["macro", "micro", "weighted", "none", "macro_pr"] = "macro"  # type: ignore[assignment]


def precision(c: Table, o: Averaged) -> Array:
    """tp / (tp + fp) of each class, averaged."""
    return _average(c, o, c.tp, c.tp + c.fp)


def recall(c: Table, o: Averaged) -> Array:
    """tp / (tp + fn) of each class, averaged."""
    return _average(c, o, c.tp, c.tp + c.fn)


def f1(c: Table, o: AveragedF1) -> Array:
    """2 tp / (2 tp + fp + fn) of each class, averaged; `macro_pr` is the F1 of macro precision and macro recall."""
    if o.average != "macro_pr":
        return _average(c, o, 2 * c.tp, 2 * c.tp + c.fp + c.fn)
    p, r = precision(c, o), recall(c, o)
    return np.where(p + r == 0, 0, 2 * p * r / (p + r))


def register(task: Task, options: type[Averaged], f1_options: type[AveragedF1]) -> None:
    metric(
        task,
        options,
        better="higher",
        limits=SHARE,
        undefined="nothing is predicted as this class",
        trials=lambda c, o: _rows(c, o, c.tp + c.fp),
    )(precision)
    metric(
        task,
        options,
        better="higher",
        limits=SHARE,
        undefined="no label is of this class",
        trials=lambda c, o: _rows(c, o, c.tp + c.fn),
    )(recall)
    metric(task, f1_options, better="higher", limits=SHARE, undefined="no label or prediction is of this class")(f1)


def _average(c: Table, o: Averaged, part: Array, whole: Array) -> Array:
    if o.average == "micro":
        return c.per_slice(part) / c.per_slice(whole)
    if o.average == "none" and "zero_division" not in o.model_fields_set:
        return part / whole
    values = np.where(whole > 0, part / whole, o.zero_division)
    if o.average == "none":
        return values
    if o.average == "weighted":
        return c.per_slice(values * (c.tp + c.fn)) / c.per_slice(c.tp + c.fn)
    present = _present(c)
    total, classes = c.per_slice(values * present), c.per_slice(present)
    return total / classes if o.over == "present" else (total + (c.cells - classes) * o.zero_division) / c.cells


def _present(c: Table) -> Array:
    return c.tp + c.fp + c.fn > 0


def _rows(c: Table, o: Averaged, whole: Array) -> Array:
    return whole if o.average == "none" else c.per_slice(whole)
