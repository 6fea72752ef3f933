"""Running a plan over a source, in this process or on a cluster."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Protocol

import dask.threaded

from evalstream.batch.batch import Facts
from evalstream.config.spec import Engine
from evalstream.engine import gpu
from evalstream.engine.graph import Crew, build
from evalstream.engine.job import Job, Outcome
from evalstream.engine.placement import place
from evalstream.engine.watch import LocalWatch, Progress
from evalstream.plan import Plan
from evalstream.results.result import Result
from evalstream.sources.contract import Source
from evalstream.states.partial import DisagreementError
from evalstream.store.resume import Resume
from evalstream_kernels.arrays import Device


class Runner(Protocol):
    @property
    def device(self) -> Device: ...

    @property
    def name(self) -> str:
        """What runs the graph, for the result."""

    def compute(self, job: Job, source: Source, resume: Resume | None, progress: Progress) -> Outcome: ...


def run(
    plan: Plan,
    source: Source,
    progress: Progress,
    resume: Resume | None = None,
    known: Facts | None = None,
    curves: bool = True,
) -> Result:
    """With `resume`, go on from the work that its folder holds, and publish the result there.

    `known` are facts settled beforehand. Without `curves`, the result has no points to plot.
    """
    began, rest = time.perf_counter(), resume.rest(source) if resume else source
    with _runner(plan.config.engine, rest) as runner:
        job = Job(
            plan,
            runner.device,
            LocalWatch(progress),
            known or {},
            curves=curves,
            saving=resume is not None,
            row_folder=resume.folder.new_rows if resume and resume.rows else None,
            cudf=runner.device == "gpu" and (source.device is None or gpu.is_warm()),
        )
        if job.cudf:
            gpu.start_cudf()
        while True:
            progress.start(None if plan.config.where else rest.rows)  # only the rows that pass are counted
            try:
                outcome = runner.compute(job, source, resume, progress)
                break
            except DisagreementError as error:
                # Parts disagree, as on the negative label. Reading again with the first answer names the row at fault.
                if error.facts.items() <= job.known.items():
                    raise
                job = replace(job, known={**job.known, **error.facts})
    reused = {"reused": round(1 - rest.size / source.size, 4)} if resume and resume.done else {}
    seconds = time.perf_counter() - began
    result = outcome.result.with_run(
        engine=runner.name, seconds=seconds, data=source.name, files=source.files, **reused
    )
    if resume:
        resume.folder.publish(result, outcome.row_files)
    return result


@contextmanager
def _runner(engine: Engine, source: Source) -> Iterator[Runner]:
    if engine.scheduler:
        from evalstream.engine.cluster import joined

        with joined(engine.scheduler, engine.device) as cluster:
            yield cluster
    elif (placement := place(engine, source)).workers:
        from evalstream.engine.local_cluster import started

        with started(placement) as cluster:
            yield cluster
    else:
        yield _InProcess(placement.device, placement.threads)


@dataclass(frozen=True)
class _InProcess:
    device: Device
    threads: int

    @property
    def name(self) -> str:
        return "1 GPU" if self.device == "gpu" else f"the CPU with {self.threads} thread{'s' * (self.threads > 1)}"

    def compute(self, job: Job, source: Source, resume: Resume | None, progress: Progress) -> Outcome:
        watch = LocalWatch(progress)
        job = replace(job, watch=watch, gpu=gpu.current_gpu() if self.device == "gpu" else 0)
        graph = build(job, source, Crew(1, self.threads), resume)
        try:
            outcome: Outcome = dask.threaded.get(graph.tasks, graph.result, num_workers=self.threads)
        finally:
            watch.stop()
        return outcome
