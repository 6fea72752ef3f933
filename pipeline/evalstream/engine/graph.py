"""The one Dask graph: parts fold into segments, and segments merge in a tree."""

import uuid
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

from dask.task_spec import Task, TaskRef
from dask.typing import Key

from evalstream.engine.job import FAN_IN, Job
from evalstream.sources.contract import Feed, Part

_LONGEST_SEGMENT = 32
"""In parts."""


@dataclass(frozen=True)
class Graph:
    tasks: dict[Hashable, Any]
    result: Key
    counts: list[Key]
    """A small task for each segment that gives its rows, so that progress can be awaited without pinning its state."""


def build(job: Job, feed: Feed, readers: int, threads: int) -> Graph:
    """`readers` tasks run at once in all, `threads` of them in one process."""
    run, tasks = uuid.uuid4().hex, dict(feed.graph)

    def add(name: str, index: int, function: Any, inputs: Sequence[Any]) -> Key:
        key = (f"{name}-{run}", index)
        tasks[key] = Task(key, function, *map(TaskRef, inputs))
        return key

    segments = _segments(feed.parts, readers)
    spare = min(threads, max(1, readers // len(segments)))
    level = [
        add("fold", i, partial(job.fold, i, parts, spare), [key for part in parts for key in part.needs])
        for i, parts in enumerate(segments)
    ]
    counts = [add("count", i, _rows, [key]) for i, key in enumerate(level)]
    depth = 0
    while len(level) > 1:
        depth += 1
        level = [
            add(f"merge{depth}", i, job.merge, keys) for i, keys in enumerate(_split(level, -(-len(level) // FAN_IN)))
        ]
    return Graph(tasks, add("finish", 0, job.finish, level), counts)


def _segments(parts: Sequence[Part], readers: int) -> list[Sequence[Part]]:
    """A part that needs other tasks' results is a segment by itself, or all of those would be in memory at once."""
    if any(part.needs for part in parts):
        return [[part] for part in parts]
    rounds = -(-len(parts) // (readers * _LONGEST_SEGMENT))
    return _split(parts, max(1, min(len(parts), readers * rounds)))


def _split(items: Sequence[Any], pieces: int) -> list[Sequence[Any]]:
    return [items[start:stop] for start, stop in pairwise(len(items) * i // pieces for i in range(pieces + 1))]


def _rows(state: Any) -> int:
    return int(state.rows)
