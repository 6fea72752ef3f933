"""Dividing tables into buckets, so that rows with equal keys meet."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np

from evalstream.sources.contract import Wanted
from evalstream.sources.join.keys import hashes, key_type
from evalstream.sources.origin import Unit
from evalstream.sources.rows import Rows, concatenate
from evalstream.sources.table import Pace, Stream
from evalstream.sources.tasks import task
from evalstream_kernels.arrays import Array, module_for, to_host

HOST_BYTES = 2**30
"""Up to this size, tables are divided in memory. Above it they go through Dask's shuffle, which spills to disk."""
GPU_SHARE = 16
"""Up to this fraction of the card's memory, tables make one bucket. A join needs several times their size."""
_LEAST_BUCKET_BYTES = 8 * 2**20
_SHUFFLED_BUCKET_BYTES = {"cpu": 64 * 2**20, "gpu": 512 * 2**20}


class Flow(NamedTuple):
    """One table's way into an exchange."""

    stream: Stream
    keys: Sequence[Wanted]
    head: Callable[[], Rows]
    units: Callable[[], Sequence[Sequence[Unit]]]
    """Those of each of its chunks' origins."""
    drifts: bool

    @property
    def size(self) -> int:
        return sum(part.size for part in self.stream.parts)


class Bucket(NamedTuple):
    needs: Sequence[Hashable]
    open: Callable[..., list[Rows]]
    """Takes the results of `needs`, and returns each table's rows."""


class Exchange(NamedTuple):
    buckets: Sequence[Bucket]
    graph: dict[Hashable, Any]


def exchange(flows: Sequence[Flow], pace: Pace) -> Exchange:
    """Plan the buckets. With no keys to divide by, there is one."""
    size = sum(flow.size for flow in flows)
    if not flows[0].keys:
        return _in_memory(flows, 1)
    if pace.device == "cpu" and size <= HOST_BYTES:
        return _in_memory(flows, max(1, min(2 * pace.readers, size // _LEAST_BUCKET_BYTES)))
    if pace.device == "gpu" and size <= module_for("gpu").cuda.runtime.memGetInfo()[1] // GPU_SHARE:
        return _in_memory(flows, 1)
    from evalstream.sources.join.shuffle import shuffled

    return shuffled(flows, max(2, -(-size // _SHUFFLED_BUCKET_BYTES[pace.device])), pace.device)


def hashers(flows: Sequence[Flow], heads: Sequence[Rows]) -> list[Callable[[Rows], Array]]:
    """Return for each table the function that hashes its keys, in the types that all tables agree on."""
    columns = [[head.columns[key].type for key in flow.keys] for flow, head in zip(flows, heads, strict=True)]
    types = [key_type(each, heads[0].names[key]) for key, *each in zip(flows[0].keys, *columns, strict=True)]
    return [partial(_hashed, flow.keys, types) for flow in flows]


def _hashed(keys: Sequence[Wanted], types: Sequence[Any], rows: Rows) -> Array:
    return hashes([rows.columns[key] for key in keys], types)


def _in_memory(flows: Sequence[Flow], count: int) -> Exchange:
    hashing = hashers(flows, [flow.head() for flow in flows]) if count > 1 else [None] * len(flows)
    name, needs = f"divide-{uuid4().hex}", []
    graph: dict[Hashable, Any] = {}
    for table, (flow, hasher) in enumerate(zip(flows, hashing, strict=True)):
        graph.update(flow.stream.graph)
        for number, part in enumerate(flow.stream.parts):
            needs.append(key := (name, table, number))
            graph[key] = task(key, partial(_divided, part.read, hasher, count), part.needs)
    ends = list(pairwise([0, *accumulate(len(flow.stream.parts) for flow in flows)]))
    return Exchange([Bucket(needs, partial(_collected, bucket, ends)) for bucket in range(count)], graph)


def _divided(
    read: Callable[..., Iterator[Rows]], hasher: Callable[[Rows], Array] | None, count: int, *inputs: Any
) -> list[list[Rows]]:
    """Return each chunk of a part as one piece for each bucket."""
    if hasher is None:
        return [[rows] for rows in read(*inputs)]
    chunks = []
    for rows in read(*inputs):
        buckets = (to_host(hasher(rows)) % count).astype(np.uint16)
        ordered = rows.take(np.argsort(buckets, kind="stable"))
        ends = [0, *np.cumsum(np.bincount(buckets, minlength=count)).tolist()]
        chunks.append([ordered.slice(start, stop) for start, stop in pairwise(ends)])
    return chunks


def _collected(bucket: int, ends: Sequence[tuple[int, int]], *parts: list[list[Rows]]) -> list[Rows]:
    """Return each table's rows, or nothing if a table has no chunk at all."""
    tables = [[chunk[bucket] for part in parts[start:stop] for chunk in part] for start, stop in ends]
    return [concatenate(pieces) for pieces in tables] if all(tables) else []
