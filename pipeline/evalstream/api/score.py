"""One metric of two arrays."""

from collections.abc import Hashable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from evalstream.analysis.values import Finishing
from evalstream.batch.values import is_list, is_number, is_text
from evalstream.config.spec import ONLY_MODEL, Config, Task
from evalstream.errors import EvalError
from evalstream.metrics.registry import tasks_with
from evalstream.plan import Plan
from evalstream.sources import chunk_of, column_of, open_source
from evalstream.sources.contract import Column
from evalstream_kernels.arrays import to_host

_CONFIG_KEYS = ("positive", "classes", "normalize", "missing", "seed", "negative_sampling_rate")
_MULTICLASS_OPTIONS = {"average", "classes", "k", "over", "ranked", "zero_division"}

_OTHERS_NAMES = {"sample_weight": "weight", "pos_label": "positive", "num_classes": "classes", "top_k": "k"}
_OF_PREDICTED_CLASSES = {"accuracy", "precision", "recall", "f1", "mcc", "tp", "fp", "tn", "fn"}
_HEAD = 256
_THREADED_BYTES = 2**22
"""Host arrays from this size on go through the engine, and so use every core."""


def score(
    metric: str,
    label: Any,
    prediction: Any,
    *,
    weight: Any = None,
    group: Any = None,
    query: Any = None,
    task: Task | None = None,
    **options: Any,
) -> Any:
    """Return one metric of labels and predictions, computed where they are and with no copy.

    Arrays may be NumPy, CuPy, torch, Arrow, Series or lists. `options` are the metric's own, and the config's
    `positive`, `classes`, `normalize`, `missing`, `seed`, `negative_sampling_rate` and `ranked`. `group` (for gauc)
    and `query` (for ranking) are arrays. The task follows from the metric and the arrays, unless it is given.

    The result is a number, NaN if it is undefined. A metric with a value for each class gives a dict by class.
    """
    given = {"label": label, "prediction": prediction, "weight": weight, "group": group, "query": query}
    columns = {
        name: _column(name, values)
        for name, values in given.items()
        if values is not None or name in ("label", "prediction")
    }
    task = task or _task(metric, columns, options)
    indicators = task == "multilabel" and len(getattr(label, "shape", ())) == 2
    plan = _plan(task, metric, tuple(columns), indicators, **{key: _frozen(value) for key, value in options.items()})
    on_host = all(column.device == "cpu" for column in columns.values())
    if on_host and max(map(_size, columns.values())) >= _THREADED_BYTES:
        from evalstream.engine.run import run
        from evalstream.engine.watch import Silent

        rows = run(plan, open_source(columns, plan.request), Silent(), curves=False).content["metrics"]
        values = {_class_of(row): np.nan if row["value"] is None else row["value"] for row in rows}
    else:
        values = _in_one_batch(plan, columns)
    return values[None] if plan.metrics[0].options.breakdown == "slice" else values


def _in_one_batch(plan: Plan, columns: Mapping[str, Column]) -> dict[Any, float]:
    partial = plan.accumulate(*plan.batch(chunk_of(columns, plan.request, None, 0, "the arrays"), {}))
    if not partial.rows:
        raise EvalError("There are no rows to score.")
    finishing, chosen = Finishing.of(plan, partial.entries[0], partial.facts), plan.metrics[0]
    one = finishing.estimates(chosen, [ONLY_MODEL], bare=True)[ONLY_MODEL]
    if chosen.options.breakdown == "slice":
        return {None: one.value.item()}
    rows = one.shown()
    return {
        one.class_of(cell, finishing.classes): value
        for cell, value in zip(one.cell[rows].tolist(), one.value[rows].tolist(), strict=True)
    }


def _class_of(row: Mapping[str, Any]) -> Any:
    return (row["class"], row["predicted"]) if "predicted" in row else row["class"]


def _column(name: str, values: Any) -> Column:
    try:
        return column_of(values)
    except EvalError as error:
        raise EvalError(f"{name}: {error}") from None


def _size(column: Column) -> int:
    """About how many bytes, for choosing between one thread and all."""
    return len(column) * (256 if is_text(column) else 4 * (column.width() or 64) if is_list(column) else 4)


def _frozen(value: Any) -> Any:
    """Make an option hashable, so that plans can be cached."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return tuple(value) if isinstance(value, list | range) else value if isinstance(value, Hashable) else repr(value)


@lru_cache(maxsize=64, typed=True)
def _plan(task: Task, metric: str, names: tuple[str, ...], indicators: bool, /, **options: Any) -> Plan:
    for theirs, ours in _OTHERS_NAMES.items():
        if theirs in options:
            raise EvalError(f"score: unknown option {theirs!r}. Did you mean {ours!r}?")
    config = {
        "task": task,
        "label": {"column": "label", "indicators": indicators},
        "prediction": {"column": "prediction", "ranked": options.pop("ranked", False)},
        **{name: name for name in names if name in ("weight", "query")},
        **{key: options.pop(key) for key in _CONFIG_KEYS if key in options},
        "metrics": [{"name": metric, **options, **({"group": "group"} if "group" in names else {})}],
        "engine": {"device": "cpu"},
    }
    return Plan.of(Config.parse(config, "score"), Path())


def _task(metric: str, columns: Mapping[str, Column], options: Mapping[str, Any]) -> Task:
    tasks = tasks_with(metric)
    if len(tasks) == 1:
        return tasks[0]
    label, prediction = columns["label"], columns["prediction"]
    if "query" in columns:
        return "ranking"
    if is_list(label) and not is_list(prediction) and (label.width() or 0) > 1:
        raise EvalError("score: each label is a list, but each prediction is one value. The labels come first.")
    if is_list(label):
        return "multilabel"
    if "positive" in options or "threshold" in options:
        return "binary"
    if options.keys() & _MULTICLASS_OPTIONS:
        return "multiclass"
    if is_list(prediction):
        return (
            "binary" if prediction.width() in (1, 2) and metric != "accuracy" and _two_valued(label) else "multiclass"
        )
    if metric not in _OF_PREDICTED_CLASSES:
        return "binary"
    if not _two_valued(label.slice(0, min(len(label), _HEAD))):
        return "multiclass"
    scores = pa.types.is_floating(prediction.type)
    return "binary" if scores or (_two_valued(label) and _two_valued(prediction)) else "multiclass"


def _two_valued(column: Column) -> bool:
    """Whether the values could be 0/1, -1/+1 or true/false."""
    if not is_number(column) or not len(column):
        return False
    values = column.numbers() if len(column) > _HEAD else to_host(column.numbers())
    return not (values.max() > 1 or values.min() < -1)
