"""Values and comparisons as the rows of results.json."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evalstream.analysis.estimates import Estimates
from evalstream.analysis.sections import Section
from evalstream.plan import Plan

Record: TypeAlias = dict[str, Any]


def metric_records(sections: Sequence[Section]) -> list[Record]:
    return [
        record
        for section in sections
        for one in section.estimates
        if one.baseline is None
        for record in records(section, one, one.shown())
    ]


def comparison_records(plan: Plan, sections: Sequence[Section]) -> list[Record]:
    """Return each model's differences from the baseline.

    A slice's `p_corrected` is its p-value times the number of slices tested for that metric and model (Bonferroni).
    """
    found: list[Record] = []
    families: dict[tuple[str, str], list[Record]] = {}
    for section in sections:
        for one in section.estimates:
            if one.baseline == plan.config.baseline_model:
                new = records(section, one, one.shown())
                found += new
                if section.kind == "slices":
                    families.setdefault((one.chosen.name, one.model), []).extend(
                        r for r in new if r["p_value"] is not None
                    )
    for family in families.values():
        for record in family:
            record["p_corrected"] = min(1.0, record["p_value"] * len(family))
    return found


def worse_slices(plan: Plan, comparisons: Sequence[Record]) -> list[Record]:
    """Return the slices where a model is significantly worse than the baseline, the surest first."""
    if plan.config.confidence is None:
        return []
    worse = {chosen.name: {"higher": -1, "lower": 1, None: 0}[chosen.metric.better] for chosen in plan.metrics}
    found = [
        record
        for record in comparisons
        if record["p_corrected"] is not None
        and record["p_corrected"] < 1 - plan.config.confidence.level
        and record["value"] * worse[record["metric"]] > 0
    ]
    return sorted(found, key=lambda record: (record["p_corrected"], -abs(record["value"])))


def undefined_records(plan: Plan) -> list[Record]:
    """Return the metrics of no rows."""
    blank = {"class": None, "window": None, "value": None, "count": 0, "low": None, "high": None, "error_bound": 0.0}
    return [
        {"metric": chosen.name, "model": model, "slice": {}, **blank, "note": "undefined: there are no rows"}
        for chosen in plan.metrics
        for model in plan.config.models
    ]


def records(section: Section, one: Estimates, rows: NDArray[np.intp]) -> list[Record]:
    """Return these of an estimate's values."""
    spread, nothing = one.spread, [None] * len(rows)
    columns: dict[str, Sequence[Any]] = {
        "value": _listed(one.value[rows]),
        "count": section.counts[one.slice[rows]].tolist(),
        "low": nothing if spread is None else _listed(spread.low[rows]),
        "high": nothing if spread is None else _listed(spread.high[rows]),
        "error_bound": [0.0] * len(rows) if one.bound is None else np.nan_to_num(one.bound[rows]).tolist(),
    }
    head = {"metric": one.chosen.name, "model": one.model}
    if one.threshold is not None:
        columns["threshold"] = _listed(one.threshold[rows])
    if one.baseline is not None:
        head["baseline"] = one.baseline
        columns |= {"p_value": nothing if spread is None else _listed(_p_values(one)[rows]), "p_corrected": nothing}
    undefined = f"undefined: {one.chosen.metric.undefined}"
    notes = nothing if spread is None else spread.notes[rows].tolist()
    columns["note"] = [
        undefined if value is None else note for value, note in zip(columns["value"], notes, strict=True)
    ]
    return [
        {**head, **place, **dict(zip(columns, values, strict=True))}
        for place, values in zip(section.places(one, rows), zip(*columns.values(), strict=True), strict=True)
    ]


def _p_values(one: Estimates) -> NDArray[np.float64]:
    from evalstream.analysis.intervals import p_values  # SciPy is slow to import

    return p_values(one)


def _listed(values: NDArray[Any]) -> list[Any]:
    return [None if value != value else value for value in values.tolist()]
