"""Dask and Dask-cuDF frames as parts. Imported only when there is such a frame."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate
from typing import Any, TypeAlias

from dask.task_spec import DataNode, Task

from evalstream.sources.columns.convert import library_of
from evalstream.sources.frames import FRAME, labels_of, locate, row_bytes, rows_of
from evalstream.sources.names import Asked
from evalstream.sources.origin import Unit
from evalstream.sources.rows import Rows
from evalstream.sources.table import Pace, Reading, Stream
from evalstream_kernels.arrays import Device

Unpack: TypeAlias = Callable[[Any], Iterator[Rows]]
"""Turns one computed partition into chunks."""

_ASSUMED_PARTITION_BYTES = 64 * 2**20


def partition_stream(frame: Any, unpackers: Sequence[Unpack], sizes: Sequence[int]) -> Stream:
    """Return one part for each partition of an optimised frame.

    A partition that depends on no other task is computed inside its part, and so is never held while it waits.
    """
    graph, parts = dict(frame.__dask_graph__()), []
    for key, unpack, size in zip(frame.__dask_keys__(), unpackers, sizes, strict=True):
        task = graph.get(key)
        if isinstance(task, Task | DataNode) and not task.dependencies:
            parts.append(Reading(partial(_compute, task, unpack), size))
        else:
            parts.append(Reading(unpack, size, (key,)))
    return Stream(parts, graph if any(part.needs for part in parts) else {})


class DaskTable:
    files = 0
    name = FRAME
    drifts = False
    rows: int | None = None

    def __init__(self, frame: Any, asked: Asked, keys: Collection[str], identified: bool) -> None:
        self._meta = frame._meta
        labels = labels_of(self._meta, FRAME)
        paths = {wanted: locate(name, labels, keys, FRAME) for wanted, name in asked.items()}
        used = list(dict.fromkeys(labels[path[0]] for path in paths.values()))
        self._frame, self._meta = frame[used].optimize(), self._meta[used]
        self._asked = {wanted: ".".join(path) for wanted, path in paths.items()}
        self._identified = identified
        self.size = _ASSUMED_PARTITION_BYTES * self._frame.npartitions
        self.device: Device | None = "gpu" if library_of(self._meta) == "cudf" else "cpu"

    @cached_property
    def _units(self) -> list[Unit]:
        count = self._frame.npartitions
        lengths = [0] * count
        if self._identified and count > 1:
            lengths = self._frame.map_partitions(len).compute().to_numpy().tolist()
        starts = [0, *accumulate(lengths)]
        return [Unit(f"partition {number} of {FRAME}", starts[number], number) for number in range(count)]

    def units(self) -> Sequence[Unit]:
        return self._units

    def reaches_gpu(self) -> bool:
        return self.device == "gpu"

    def head(self) -> Rows:
        # The types in a column of Python objects or of unknown categories show only in its values.
        vague = self.device == "cpu" and any(dtype.name in ("object", "category") for dtype in self._meta.dtypes)
        sample = self._frame.partitions[0].compute() if vague else self._meta
        return rows_of(sample, self._asked, (), Unit(FRAME, 0), "cpu").slice(0, 0)

    def stream(self, pace: Pace) -> Stream:
        unpackers = [partial(_unpack, self._asked, unit, pace) for unit in self._units]
        return partition_stream(self._frame, unpackers, [_ASSUMED_PARTITION_BYTES] * len(unpackers))


def _compute(task: Task | DataNode, unpack: Unpack) -> Iterator[Rows]:
    return unpack(task({}))


def _unpack(asked: Asked, unit: Unit, pace: Pace, partition: Any) -> Iterator[Rows]:
    if len(partition):
        rows = rows_of(partition, asked, (), unit, None)
        step = pace.chunk_rows(sum(row_bytes(column.type) for column in rows.columns.values()))
        yield from (chunk.to(pace.device) for chunk in rows.split(step))
