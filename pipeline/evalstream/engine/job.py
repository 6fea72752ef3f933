"""What the graph's tasks do with chunks and states: accumulate, load, merge and finish."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, TypeAlias
from uuid import uuid4

from evalstream.batch.batch import Facts
from evalstream.engine import gpu
from evalstream.engine.row_files import write_rows
from evalstream.engine.watch import Watch
from evalstream.errors import EvalError, require_counted
from evalstream.plan import Plan
from evalstream.results.result import Result
from evalstream.sources.contract import Chunk
from evalstream.sources.rows import halves
from evalstream.store import state
from evalstream.store.resume import Resume
from evalstream.store.tally import Tally, kinds_of
from evalstream_kernels.arrays import Device, to_host
from evalstream_kernels.curve import merging_on


class Outcome(NamedTuple):
    result: Result
    row_files: tuple[str, ...]


Then: TypeAlias = Callable[[Outcome], Outcome]


@dataclass(frozen=True)
class Job:
    plan: Plan
    device: Device
    watch: Watch
    known: Facts = field(default_factory=dict)
    curves: bool = True
    saving: bool = False
    row_folder: Path | None = None
    gpu: int = 0
    threads: int = 1
    """That a merge on the CPU may use."""
    cudf: bool = False
    """Whether each process must start cuDF."""

    def accumulate(self, chunk: Chunk, name: str) -> Iterator[Tally]:
        """Yield the chunk's state or, where memory runs out, those of its halves. `name` is for its row file."""
        try:
            tally = self._tally(chunk, name)
        except MemoryError as error:
            cause = str(error)  # leaving this block frees the arrays that the traceback holds
        else:
            yield tally
            return
        with self.on_device():
            smaller = halves(chunk, self.plan.request.together)
        if not smaller:
            raise MemoryError(f"Out of memory for {chunk.rows:,} rows that cannot be split further. {cause}")
        for number, half in enumerate(smaller):
            yield from self.accumulate(half, f"{name}.{number}")

    def load(self, path: Path) -> Tally:
        return self.moved(state.load(path, self.plan).tally)

    def moved(self, tally: Tally) -> Tally:
        if not tally.parked:
            return tally
        with self.on_device():
            return replace(tally, partial=tally.partial.to(self.device), parked=False)

    def merge(self, *tallies: Tally) -> Tally:
        first, *rest = map(self.moved, tallies)
        with self.on_device():
            return first.merge(rest)

    def finish(self, name: str, expected: int | None, tally: Tally) -> Outcome:
        """Check the merged state against the `expected` rows of the data called `name`, and finish it."""
        partial = self.moved(tally).partial
        require_counted(name, expected, partial.rows + tally.left_out)
        if not partial.rows:
            dropped = "".join(f" Dropped {count:,}: {reason}." for reason, count in sorted(partial.dropped.items()))
            raise EvalError(
                f"No rows of {name} are left to evaluate, after `where`, weights of 0 and `missing`.{dropped}"
            )
        with self.on_device():
            return Outcome(Result.of(self.plan, partial, self.device, self.curves), tally.row_files)

    def save(self, resume: Resume, tally: Tally) -> None:
        """Draft the output folder's state."""
        counted = dict.fromkeys(resume.inputs, state.WHOLE)
        saved = state.Saved(self.plan, tally, self.device, counted, resume.fingerprint)
        with self.watch.reporting(), self.on_device():
            state.save(resume.folder.drafts / state.FILE_NAME, saved)

    def on_device(self) -> AbstractContextManager[None]:
        if self.cudf:
            gpu.start_cudf()
        return gpu.own_stream(self.gpu) if self.device == "gpu" else merging_on(self.threads)

    def synchronise(self) -> None:
        """Finish this thread's work on the device, before another thread reads it."""
        if self.device == "gpu":
            gpu.current_gpu()

    def _tally(self, chunk: Chunk, name: str) -> Tally:
        with self.on_device():
            batch, models = self.plan.batch(chunk, self.known)
            tally = Tally(self.plan.accumulate(batch, models), chunk.rows - batch.rows)
            if not (self.saving and batch.rows):
                return tally
            tally = replace(tally, kinds=kinds_of(chunk))
            if entity := self.plan.layout.entity:
                tally = replace(tally, entities=(to_host(batch.xp.unique(batch.hashed(entity).array())),))
            if self.row_folder:
                # Each attempt has its own file, and only those that the final state names are kept.
                tally = replace(tally, row_files=(f"{name}-{uuid4().hex[:12]}.parquet",))
                write_rows(self.plan, batch, models, self.row_folder / tally.row_files[0])
            return tally
