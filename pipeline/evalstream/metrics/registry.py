"""The one place where a metric is declared: its name, options, state, direction and description."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, TypeAlias, TypeVar, get_args

from evalstream.config.base import Spec
from evalstream.config.spec import Task
from evalstream.errors import EvalError, suggest
from evalstream.states.base import Summary
from evalstream_kernels.arrays import Array

ENTRY_POINTS = "evalstream.metrics"

Finisher: TypeAlias = Callable[..., Array]
"""Takes a state's table and, if it has a second parameter, the options. Returns [..., slices], NaN where undefined."""

Breakdown: TypeAlias = Literal["slice", "class", "pair"]
Function = TypeVar("Function", bound=Finisher)

SHARE = (0.0, 1.0)
NOT_NEGATIVE = (0.0, math.inf)


class Options(Spec):
    """A metric's options, which say what state it needs."""

    def summary(self) -> Summary:
        raise NotImplementedError

    @property
    def breakdown(self) -> Breakdown:
        """What the metric gives a value for: each slice, each class of a slice, or each pair of classes."""
        return "slice"

    def listed(self, table: Any) -> Array | None:
        """Return which of the values for each class are shown, or None for all."""
        return None


@dataclass(frozen=True)
class Metric:
    name: str
    task: Task
    options: type[Options]
    finish: Finisher
    description: str
    better: Literal["higher", "lower"] | None
    limits: tuple[float, float]
    undefined: str
    bound: Finisher | None
    trials: Finisher | None
    threshold: Finisher | None


_METRICS: dict[Task, dict[str, Metric]] = {task: {} for task in get_args(Task)}


def metric(
    task: Task,
    options: type[Options],
    *,
    better: Literal["higher", "lower"] | None,
    name: str | None = None,
    limits: tuple[float, float] = (-math.inf, math.inf),
    undefined: str = "it divides by zero",
    bound: Finisher | None = None,
    trials: Finisher | None = None,
    threshold: Finisher | None = None,
) -> Callable[[Function], Function]:
    """Register the decorated finisher as a metric of `task`. Its docstring is its description.

    better: the direction of improvement; None if there is none.
    limits: the values that it can take. Intervals stay inside them.
    undefined: why a value is NaN, for the note.
    bound: how far the value can be from the exact one, where a curve is not exact.
    trials: for a share, its denominator. Run on unweighted sums, it gives the rows of Wilson's interval.
    threshold: the score at which the value is reached.
    """

    def register(finish: Function) -> Function:
        key = name or finish.__name__
        if not _built_in(finish):
            _check_declaration(key, task, options, better)
        if key in _METRICS[task] and _METRICS[task][key].finish.__module__ != finish.__module__:
            raise EvalError(f"The {task} task already has a metric {key!r}. Choose another `name`.")
        description = " ".join((finish.__doc__ or "").split())
        _METRICS[task][key] = Metric(
            key, task, options, finish, description, better, limits, undefined, bound, trials, threshold
        )
        return finish

    return register


def _check_declaration(name: str, task: Task, options: type[Options], better: str | None) -> None:
    if task not in _METRICS:
        raise EvalError(f"The metric {name}: there is no task {task!r}. {suggest(task, _METRICS)}")
    if better not in ("higher", "lower", None):
        raise EvalError(f"The metric {name}: `better` is 'higher', 'lower' or None, not {better!r}.")
    if not (isinstance(options, type) and issubclass(options, Options)) or options.summary is Options.summary:
        raise EvalError(
            f"The metric {name}: {options!r} names no state. Pass a class from `evalstream.custom`, or a subclass."
        )
    known = [one for metrics in _METRICS.values() for one in metrics.values() if _built_in(one.finish)]
    tasks = sorted({one.task for one in known if one.options.summary is options.summary})
    if tasks and task not in tasks:
        raise EvalError(f"The metric {name}: {options.__name__} is for the {' and '.join(tasks)} task, not {task}.")


def _built_in(finish: Finisher) -> bool:
    return finish.__module__.startswith("evalstream.")


def call(finisher: Finisher, table: Any, options: Options) -> Array:
    return finisher(table, options) if _takes_options(finisher) else finisher(table)


def registered(task: Task) -> dict[str, Metric]:
    """Return the task's metrics by name, those of installed packages included."""
    _load_entry_points()
    return dict(_METRICS[task])


def find(task: Task, name: str) -> Metric:
    found = _METRICS[task].get(name) or registered(task).get(name)
    if found is None:
        others = [other for other, metrics in _METRICS.items() if name in metrics]
        elsewhere = f" It belongs to the {' and '.join(others)} task." if others else ""
        raise EvalError(f"The {task} task has no metric {name!r}.{elsewhere} {suggest(name, _METRICS[task])}")
    return found


def tasks_with(name: str) -> list[Task]:
    """Return the tasks that have a metric of this name."""
    if not any(name in metrics for metrics in _METRICS.values()):
        _load_entry_points()
    tasks = [task for task, metrics in _METRICS.items() if name in metrics]
    if not tasks:
        known = sorted(set().union(*_METRICS.values()))
        raise EvalError(f"There is no metric {name!r}. {suggest(name, known)}")
    return tasks


@cache
def _takes_options(finisher: Finisher) -> bool:
    return len(inspect.signature(finisher).parameters) > 1


@cache
def _load_entry_points() -> None:
    """Scanning installed packages takes time, so this waits for a name that is not built in."""
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINTS):
        try:
            entry.load()
        except Exception as error:
            raise EvalError(f"The metrics of the entry point {entry.value!r} failed to load: {error}") from error
