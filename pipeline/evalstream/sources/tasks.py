"""Adding tasks to a Dask graph."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from dask._task_spec import convert_legacy_graph
from dask.task_spec import Task, TaskRef

from evalstream_kernels.arrays import module_for


@dataclass(frozen=True, slots=True)
class _Unhashed:
    """A cluster's client would otherwise hash every part and all the data that the function holds."""

    function: Callable[..., Any]
    key: Hashable

    def __call__(self, *inputs: Any) -> Any:
        return self.function(*inputs)

    def __dask_tokenize__(self) -> Hashable:
        return self.key


def task(key: Any, function: Callable[..., Any], needs: Iterable[Any] = ()) -> Task:
    """Return the task that calls `function` with the results of `needs`. No other task ever has its key."""
    return Task(key, _Unhashed(function, key), *map(TaskRef, needs))


def synchronised(graph: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
    """Make each task finish its GPU work, since the next may run on another thread and so on another stream."""
    nodes = convert_legacy_graph(graph)  # Dask's shuffles still write their tasks as tuples
    return {**graph, **{key: Task(key, _finished, node) for key, node in nodes.items() if type(node) is Task}}


def _finished(result: object) -> object:
    module_for("gpu").cuda.get_current_stream().synchronize()
    return result
