"""Adding tasks to a Dask graph."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

from dask.task_spec import Task, TaskRef

from evalstream_kernels.arrays import module_for


def task(key: Any, function: Callable[..., Any], needs: Iterable[Any] = ()) -> Task:
    """Return the task that calls `function` with the results of `needs`."""
    return Task(key, function, *map(TaskRef, needs))


def synchronised(graph: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
    """Make each task finish its GPU work, since the next may run on another thread and so on another stream."""
    return {key: Task(node.key, _finished, node) if type(node) is Task else node for key, node in graph.items()}


def _finished(result: object) -> object:
    module_for("gpu").cuda.get_current_stream().synchronize()
    return result
