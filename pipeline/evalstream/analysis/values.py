"""Each metric's values, from one entry's merged states."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalstream.analysis.estimates import Estimates
from evalstream.batch.batch import Facts
from evalstream.batch.binary_labels import require_scores
from evalstream.batch.class_ids import WIDTH
from evalstream.batch.classes import class_value
from evalstream.config.spec import MAX_CLASSES
from evalstream.errors import EvalError
from evalstream.metrics.registry import Finisher, call
from evalstream.plan import Chosen, Plan
from evalstream.states.base import View
from evalstream.states.partial import Sliced, StateKey
from evalstream.states.sums import Sums, share_names
from evalstream.states.tables import CurveTable, Table
from evalstream_kernels.arrays import Array

MAX_VALUES = 10_000_000
"""The most values of one metric for one entry of slices."""

_CONTRACT = (
    "A metric gets read-only arrays whose last axis is the slices, after any axis of bootstrap replicates. Work "
    "element by element, and add up classes or bins with `table.per_slice`."
)


@dataclass(frozen=True, eq=False)
class Finishing:
    """One entry's states, over the same classes for every model."""

    sliced: Sliced
    states: Mapping[StateKey, Any]
    classes: Sequence[Any]
    _tables: dict[StateKey, View] = field(default_factory=dict)

    @classmethod
    def of(cls, plan: Plan, sliced: Sliced, facts: Facts) -> "Finishing":
        require_scores(plan.config, facts)
        if plan.layout.classes is not None:
            return cls(sliced, sliced.states, plan.layout.classes.values)
        if WIDTH in facts:
            return cls(sliced, sliced.states, range(int(facts[WIDTH])))
        named = {
            key: state for key, state in sliced.states.items() if isinstance(state, Sums) and state.names is not None
        }
        if not named:
            return cls(sliced, sliced.states, ())
        shared = share_names(list(named.values()))
        names = shared[0].names
        if names.dtype != object and names[0] >= 0 and names[-1] < MAX_CLASSES:
            classes: Sequence[Any] = range(names[-1] + 1)
            names = np.arange(len(classes))
        else:
            # A batch of small integers has listed all up to its largest, which other batches show to be no classes.
            names = names[reduce(np.union1d, [state.occurring() for state in shared])]
            classes = [class_value(str(name)) for name in names.tolist()]
        return cls(
            sliced,
            {**sliced.states, **{key: state.renamed(names) for key, state in zip(named, shared, strict=True)}},
            classes,
        )

    def table(self, key: StateKey) -> View:
        if key not in self._tables:
            self._tables[key] = self.states[key].table()
        return self._tables[key]

    def estimates(self, chosen: Chosen, models: Sequence[str], bare: bool = False) -> dict[str, Estimates]:
        """Return every model's values, for the same slices and classes; if `bare`, without bounds and thresholds."""
        tables = {model: self.table((model, chosen.summary)) for model in models}
        keys, cells = _outputs(chosen, list(tables.values()))
        slices, cell = np.divmod(keys, cells)
        found = {}
        for model, table in tables.items():
            table = covering(table, chosen, keys)
            metric, inexact = chosen.metric, isinstance(table, CurveTable) and not table.exact
            value = finished(metric.finish, table, chosen)
            found[model] = Estimates(
                chosen,
                model,
                None,
                slices,
                cell,
                value if value.dtype.kind != "f" else np.minimum(np.maximum(value, metric.limits[0]), metric.limits[1]),
                chosen.options.listed(table) if chosen.options.breakdown == "class" else None,
                finished(metric.bound, table, chosen) if metric.bound and inexact and not bare else None,
                finished(metric.threshold, table, chosen) if metric.threshold and not bare else None,
            )
        return found


def covering(table: View, chosen: Chosen, keys: NDArray[np.int64]) -> View:
    """For a metric with a value for each class or pair, give the table an entry for each of these."""
    return table.on(keys) if isinstance(table, Table) and chosen.options.breakdown != "slice" else table


def finished(finisher: Finisher, table: View, chosen: Chosen) -> Array:
    """Run a finisher, which may be a user's. Any division by zero gives NaN."""
    try:
        with np.errstate(all="ignore"):
            values = np.asarray(call(finisher, table, chosen.options))
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        raise EvalError(f"The metric {chosen.metric.name} failed: {error}. {_CONTRACT}") from error
    shape = (*table.leading, table.slices if chosen.options.breakdown == "slice" else table.entries)
    if values.shape != shape or values.dtype.kind not in "iuf":
        raise EvalError(
            f"The metric {chosen.metric.name} returned {values.dtype} of shape {values.shape}, where numbers of shape "
            f"{shape} are needed: one for each {chosen.options.breakdown}. {_CONTRACT}"
        )
    return np.where(np.isfinite(values), values, np.nan) if values.dtype.kind == "f" else values


def _outputs(chosen: Chosen, tables: Sequence[View]) -> tuple[NDArray[np.int64], int]:
    """Return slice * cells + cell for each of a metric's values, and the cells."""
    slices, cells = tables[0].slices, 1 if chosen.options.breakdown == "slice" else tables[0].cells
    if chosen.options.breakdown == "pair":
        keys = reduce(np.union1d, [table.keys for table in tables if isinstance(table, Table)])
        count = len(keys)
    else:
        keys, count = None, slices * cells
    if count > MAX_VALUES:
        raise EvalError(
            f"{chosen.name} would have {count:,} values for the classes of {slices:,} slices, and the limit is "
            f"{MAX_VALUES:,}. Average over the classes, or use fewer slices."
        )
    return np.arange(count) if keys is None else keys, cells
