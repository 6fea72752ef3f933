"""The one Dask graph: parts fold into segments, and segments merge in a tree."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple
from uuid import uuid4

from dask.typing import Key

from evalstream.engine import gpu
from evalstream.engine.checkpoint import Target
from evalstream.engine.job import Job
from evalstream.engine.pile import FAN_IN
from evalstream.engine.segment import Segment
from evalstream.plan import Plan
from evalstream.sources.contract import Feed, Part, Source
from evalstream.sources.tasks import task
from evalstream.states.curves import ScoreCurve
from evalstream.store.resume import Resume
from evalstream_kernels.arrays import Device

if TYPE_CHECKING:
    from evalstream.engine.stash import Stash

_LONGEST_SEGMENT = 32
"""In parts."""
_HELD_POINTS = 2**29
"""Up to so many scores, each thread of a process can hold curves of its own. A GPU gives them half its memory."""
_CLUSTER_POINTS = 2**24
"""Up to so many scores, it matters little how many curves cross the network."""
_PARTITION_POINTS = 2**26
_LARGE_PART_BYTES = 2**29
_POINT_BYTES = 20
_ROW_BYTES = 5
"""Assumed where the rows are not known: a float32 score and a label."""


class Crew(NamedTuple):
    """Who runs the graph."""

    processes: int
    threads: int
    """In each process."""

    @property
    def readers(self) -> int:
        return self.processes * self.threads


@dataclass(frozen=True)
class Graph:
    tasks: dict[Hashable, Any]
    result: Key
    saves: Sequence[Key]
    """What must be done too, and may go on while the result is written out."""


def build(job: Job, source: Source, crew: Crew, resume: Resume | None, stash: "Stash | None" = None) -> Graph:
    """Plan the reading of what `resume` leaves of the source."""
    rest = resume.rest(source) if resume else source
    feed, large = planned(job.plan, job.device, rest, crew)
    job, run, tasks = replace(job, threads=crew.threads), uuid4().hex, dict(feed.graph)

    def add(name: str, index: int, function: Callable[..., Any], inputs: Sequence[Any] = ()) -> Key:
        key = (f"{name}-{run}", index)
        tasks[key] = task(key, function, inputs)
        return key

    level = [add("load", i, partial(job.load, path)) for i, path in enumerate(resume.reused if resume else ())]
    segments = _segments(feed, crew, large)
    for i, parts in enumerate(segments):
        threads = min(crew.threads, max(1, crew.readers // len(segments)))
        target = _target(resume, f"{run[:12]}-{i:05}", parts) if resume and source.divisible else None
        needs = [key for part in parts for key in part.needs]
        # A shuffle's results would be computed again anyway.
        slot = stash.slot(i, len(segments)) if stash and not (target or needs) else None
        level.append(add("fold", i, partial(Segment(i, parts, threads, target, slot).fold, job), needs))
    fan_in, depth = 2 if large else FAN_IN, 0
    while len(level) > 1:
        depth += 1
        groups = _split(level, -(-len(level) // fan_in))
        level = [
            add(f"merge{depth}", i, job.merge, keys) if len(keys) > 1 else keys[0] for i, keys in enumerate(groups)
        ]
    saves = [add("save", 0, partial(job.save, resume), level)] if resume and not resume.current else []
    return Graph(tasks, add("finish", 0, partial(job.finish, source.name, source.delivers), level), saves)


def planned(plan: Plan, device: Device, source: Source, crew: Crew) -> tuple[Feed, bool]:
    """Return the parts, and whether the states are large: an exact curve can have a point for every score."""
    exact = sum(type(summary) is ScoreCurve and summary.bins is None for _, summary in plan.states)
    curves, rows = exact * len(plan.entries), source.rows or source.size // _ROW_BYTES
    held = _HELD_POINTS if device == "cpu" or not curves else gpu.memory() // (2 * _POINT_BYTES)
    partition_rows, many = plan.config.engine.partition_rows, curves * rows > held
    if device == "gpu" and source.rows and not partition_rows:
        partition_rows = _gpu_partition_rows(plan, source, source.rows, curves * many, crew.readers)
    large = many or (crew.processes > 1 and curves * rows > _CLUSTER_POINTS)
    return source.feed(device, partition_rows, crew.readers), large


def _gpu_partition_rows(plan: Plan, source: Source, rows: int, large_curves: int, readers: int) -> int | None:
    """Return a partition's rows where its states, which the source knows nothing of, should decide."""
    if large_curves:
        # With narrow rows, a partition's curves take far more of the card's memory than its columns do.
        return _PARTITION_POINTS // large_curves if source.size / rows <= large_curves * _POINT_BYTES / 2 else None
    if not plan.config.confidence or source.device or source.size <= readers * _LARGE_PART_BYTES:
        return None
    # Each partition's buckets cost a fixed time to merge, so partitions take up to 1/64 of the card.
    parts = readers * -(-source.size // (readers * (gpu.memory() // 64)))
    return rows * 9 // (8 * parts)  # row groups do not divide evenly, and one that ran over would leave a sliver


def _segments(feed: Feed, crew: Crew, large: bool) -> list[Sequence[Part]]:
    """Return a segment or more for each thread or, where states are large, one for each process to share.

    A part that needs other tasks' results is a segment by itself, or all of those would be in memory at once.
    """
    parts = feed.parts
    if not parts or any(part.needs for part in parts):
        return [[part] for part in parts]
    rounds = -(-len(parts) // (crew.readers * _LONGEST_SEGMENT))
    return _split(parts, min(len(parts), crew.processes if large else crew.readers * rounds))


def _target(resume: Resume, name: str, parts: Sequence[Part]) -> Target | None:
    if not all(part.spans for part in parts):
        return None
    inputs = {span.file: resume.inputs[span.file] for part in parts for span in part.spans}
    return Target(resume.folder.checkpoints / name, resume.fingerprint, inputs)


def _split(items: Sequence[Any], pieces: int) -> list[Sequence[Any]]:
    return [items[start:stop] for start, stop in pairwise(len(items) * i // pieces for i in range(pieces + 1))]
