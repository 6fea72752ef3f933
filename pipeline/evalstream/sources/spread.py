"""Sharing a few stretches of rows, such as one CSV file or one row group, among all the readers."""

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import Any
from uuid import uuid4

from evalstream.sources.rows import Rows
from evalstream.sources.table import Pace, Reading, Stream


def spread(stream: Stream, pace: Pace) -> Stream:
    """Where readers would idle, read each part once, in a task, and make several parts of its rows.

    This is done only for data no larger than the chunks that the readers would hold anyway.
    """
    if not stream.parts:
        return stream
    size = sum(part.size for part in stream.parts)
    shares = pace.part_count(size, None) // len(stream.parts)
    if pace.device == "gpu" or pace.partition_rows or stream.graph or shares < 2 or size > pace.held_bytes:
        return stream
    from evalstream.sources.tasks import task

    name, parts = f"read-{uuid4().hex}", []
    graph: dict[Hashable, Any] = {}
    for number, part in enumerate(stream.parts):
        key = (name, number)
        graph[key] = task(key, partial(_listed, part.read))
        parts += [Reading(partial(_share, share, shares), part.size // shares, (key,)) for share in range(shares)]
    return Stream(parts, graph)


def _listed(read: Callable[[], Iterator[Rows]]) -> list[Rows]:
    return list(read())


def _share(share: int, shares: int, chunks: list[Rows]) -> Iterator[Rows]:
    total = sum(chunk.rows for chunk in chunks)
    start, stop = total * share // shares, total * (share + 1) // shares
    for chunk in chunks:
        if max(start, 0) < min(stop, chunk.rows):
            yield chunk.slice(max(start, 0), min(stop, chunk.rows))
        start, stop = start - chunk.rows, stop - chunk.rows
