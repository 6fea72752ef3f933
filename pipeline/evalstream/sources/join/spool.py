"""A shuffle through Dask's disk store, fed a chunk at a time, for a part that is too large to be one partition."""

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import Any
from uuid import uuid4

import dask.config
import pandas as pd
import partd

from evalstream.sources.rows import Rows
from evalstream.sources.table import Stream
from evalstream.sources.tasks import task

HASH = "0"
"""The column that frames are divided by."""


def spooled(
    stream: Stream, frame_of: Callable[..., pd.DataFrame], count: int, after: Hashable
) -> tuple[dict[Hashable, Any], list[Hashable]]:
    """Return the tasks, and the keys of `count` frames that divide the rows by their hashes."""
    name = f"spool-{uuid4().hex}"
    store, written = f"store-{name}", [(f"write-{name}", number) for number in range(len(stream.parts))]
    graph: dict[Hashable, Any] = {**stream.graph, store: task(store, _store, [after])}
    for key, part in zip(written, stream.parts, strict=True):
        graph[key] = task(key, partial(_write, part.read, frame_of, count), [store, *part.needs])
    buckets: list[Hashable] = [(name, bucket) for bucket in range(count)]
    for bucket, bucket_key in enumerate(buckets):
        graph[bucket_key] = task(bucket_key, partial(_collect, frame_of, bucket), [store, *written])
    return graph, buckets


def _store(_: object) -> partd.Pickle:
    """Its private folder is removed with it."""
    return partd.Pickle(partd.File(dir=dask.config.get("temporary-directory", None)))


def _write(
    read: Callable[..., Iterator[Rows]],
    frame_of: Callable[..., pd.DataFrame],
    count: int,
    store: partd.Pickle,
    *inputs: Any,
) -> None:
    for rows in read(*inputs):
        frame = frame_of(partial(iter, [rows]))
        positions = frame.groupby(frame[HASH].to_numpy() % count).indices
        store.append({str(bucket): [frame.take(chosen)] for bucket, chosen in positions.items()})


def _collect(frame_of: Callable[..., pd.DataFrame], bucket: int, store: partd.Pickle, *written: None) -> pd.DataFrame:
    return pd.concat(store.get(str(bucket)) or [frame_of(partial(iter, ()))], ignore_index=True)
