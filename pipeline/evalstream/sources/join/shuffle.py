"""Buckets by Dask's shuffle, or on the GPU by Dask-cuDF's. Imported only for inputs that need it."""

import sys
from collections import UserDict
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from uuid import uuid4

import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
from dask.utils import get_default_shuffle_method

from evalstream.errors import RunError
from evalstream.sources.columns.arrow import CodedColumn
from evalstream.sources.columns.convert import column_of
from evalstream.sources.columns.dense import DenseColumn
from evalstream.sources.columns.types import NUMPY_TYPES, TEXT
from evalstream.sources.contract import Column, Wanted
from evalstream.sources.join.exchange import Bucket, Exchange, Flow, hashers
from evalstream.sources.join.spool import HASH, spooled
from evalstream.sources.origin import Origin, Unit
from evalstream.sources.rows import Rows, concatenate
from evalstream.sources.table import Reading
from evalstream.sources.tasks import task
from evalstream_kernels.arrays import Array, Device

LARGEST_PARTITION_BYTES = 2**29
"""Dask's shuffle holds a partition whole. A larger text file is spooled in one process, and elsewhere divided."""


@dataclass(frozen=True, slots=True)
class _Carrier:
    """Turns a table's rows into a frame and back: a hash, then each origin's addresses, then the columns."""

    head: Rows
    hasher: Callable[[Rows], Array]
    device: Device
    as_text: Collection[Wanted]
    """All partitions need one schema, so classes whose type may differ among them travel as text."""

    def frame(self, read: Callable[..., Iterator[Rows]], *inputs: Any) -> Any:
        rows = concatenate([*read(*inputs)] or [self.head]).to(self.device)
        numbers = [self.hasher(rows), *(origin.addresses(self.device) for origin in rows.origins)]
        texts = {wanted: rows.columns[wanted].cast(TEXT) for wanted in self.as_text}
        columns = [*map(DenseColumn, numbers), *(texts.get(key, rows.columns[key]) for key in self.head.columns)]
        if self.device == "gpu":
            from evalstream.sources.columns.cudf import to_frame

            return to_frame(columns)
        arrays = [*numbers, *(pd.arrays.ArrowExtensionArray(column.to_arrow()) for column in columns[len(numbers) :])]
        return pd.DataFrame({str(i): array for i, array in enumerate(arrays)}, copy=False)

    def rows(self, frame: Any, units: Sequence[Sequence[Unit]]) -> Rows:
        _, *columns = (column_of(frame[label]) for label in frame.columns)
        origins = [Origin.at(each, column.numbers()) for each, column in zip(units, columns, strict=False)]
        typed = {
            wanted: column.cast(like.type) if pa.types.is_temporal(like.type) else column  # cuDF's frames have no dates
            for (wanted, like), column in zip(self.head.columns.items(), columns[len(units) :], strict=True)
        }
        typed |= {wanted: _from_text(typed[wanted], self.head.columns[wanted].type) for wanted in self.as_text}
        return replace(self.head, rows=len(frame), device=self.device, columns=typed, origins=origins)


def shuffled(flows: Sequence[Flow], count: int, device: Device) -> Exchange:
    heads = [flow.head() for flow in flows]
    transport: Device = "gpu" if device == "gpu" and _fit_cudf(heads) else "cpu"
    carriers = [
        _Carrier(head, hasher, transport, _classes(head) if flow.drifts else ())
        for flow, head, hasher in zip(flows, heads, hashers(flows, heads), strict=True)
    ]
    # One task gives the files' names to all buckets, so that a cluster is sent them once.
    units = f"units-{uuid4().hex}"
    method = _method(heads, transport)
    graph: dict[Hashable, Any] = {units: task(units, partial(_started, method, [flow.units() for flow in flows]))}
    # All tables go one way, since each way has its own buckets.
    streamed = method == "disk" and any(
        part.size > LARGEST_PARTITION_BYTES for flow in flows for part in flow.stream.parts
    )
    outputs = []
    for flow, carrier in zip(flows, carriers, strict=True):
        if streamed:
            tasks, keys = spooled(flow.stream, carrier.frame, count, units)
            graph.update(tasks)
            outputs.append(keys)
            continue
        frame = _as_frame(flow, carrier).shuffle(HASH, ignore_index=True, npartitions=count, shuffle_method=method)
        frame = frame.optimize()
        graph.update(frame.__dask_graph__())
        outputs.append(frame.__dask_keys__())
    opener = partial(_opened, carriers, device)
    return Exchange([Bucket((units, *keys), opener) for keys in zip(*outputs, strict=True)], graph)


def _classes(head: Rows) -> list[Wanted]:
    return [key for key, column in head.columns.items() if key.role == "class" and not pa.types.is_nested(column.type)]


def _from_text(column: Column, like: pa.DataType) -> Column:
    """Return the classes in the first type that spells them all as they are."""
    codes, texts = column.encode()
    for type in (like, pa.int64(), pa.float64()):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            if (values := texts.cast(type)).cast(TEXT).equals(texts):
                return CodedColumn(codes, values, column.device)
    return column


def _method(heads: Sequence[Rows], transport: Device) -> str:
    """On the host Dask chooses: the disk for one process, and for a cluster peer to peer, which fails on lists."""
    method = "tasks" if transport == "gpu" else get_default_shuffle_method()
    simple = all(column.type in (TEXT, *NUMPY_TYPES) for head in heads for column in head.columns.values())
    return "tasks" if method == "p2p" and not simple else method


def _started(method: str, units: list[Any]) -> list[Any]:
    """Return `units`, unless the shuffle would go through one machine's disk on a cluster, and so lose rows."""
    if method == "disk" and "distributed" in sys.modules:
        with suppress(ValueError):  # raised outside a worker
            sys.modules["distributed"].get_worker()
            raise RunError("A shuffle on disk cannot run on a cluster. Set `dataframe.shuffle.method` to p2p in Dask.")
    return units


def _fit_cudf(heads: Sequence[Rows]) -> bool:
    import dask_cudf  # noqa: F401  (makes a Dask frame of cuDF partitions a Dask-cuDF one)

    from evalstream.sources.columns.cudf import holds

    return all(holds(column.type) for head in heads for column in head.columns.values())


class _Layer(UserDict[Hashable, Any]):
    def __dask_tokenize__(self) -> str:
        return uuid4().hex  # Dask would otherwise hash all the data that the tasks hold


def _fitting(part: Reading) -> Sequence[Reading]:
    too_large = part.size > LARGEST_PARTITION_BYTES
    return part.divided(LARGEST_PARTITION_BYTES // 2) if part.divided and too_large else [part]


def _as_frame(flow: Flow, carrier: _Carrier) -> Any:
    name = f"rows-{uuid4().hex}"
    parts = [piece for part in flow.stream.parts for piece in _fitting(part)]
    tasks: dict[Hashable, Any] = {
        (name, number): task((name, number), partial(carrier.frame, part.read), part.needs)
        for number, part in enumerate(parts)
    }
    meta = carrier.frame(lambda: iter(()))
    return dd.from_graph(_Layer({**flow.stream.graph, **tasks}), meta, [None] * (len(tasks) + 1), list(tasks), "rows")


def _opened(carriers: Sequence[_Carrier], device: Device, units: Sequence[Any], *frames: Any) -> list[Rows]:
    return [carrier.rows(frame, each).to(device) for carrier, frame, each in zip(carriers, frames, units, strict=True)]
