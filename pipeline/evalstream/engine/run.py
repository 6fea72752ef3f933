"""Running a plan over a source, in this process or on a cluster."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import dask.threaded

from evalstream.batch.batch import Facts
from evalstream.config.spec import Engine
from evalstream.engine import gpu
from evalstream.engine.graph import Crew, build
from evalstream.engine.job import Job, Outcome, Then
from evalstream.engine.placement import place
from evalstream.engine.watch import LocalWatch, Progress, Silent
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

    def compute(self, job: Job, source: Source, resume: Resume | None, progress: Progress, then: Then) -> Outcome:
        """Return `then` of the graph's outcome, which is called while the state is still being saved."""


class Survey(NamedTuple):
    """A pass that comes first, and settles facts for the run."""

    plan: Plan
    source: Source
    facts: Callable[[Result], Facts]


def run(
    plan: Plan,
    source: Source,
    progress: Progress,
    resume: Resume | None = None,
    survey: Survey | None = None,
    curves: bool = True,
) -> Result:
    """With `resume`, go on from the work that its folder holds, and publish the result there.

    Without `curves`, the result has no points to plot.
    """
    began, rest = time.perf_counter(), resume.rest(source) if resume else source
    reused = {"reused": round(1 - rest.size / source.size, 4)} if resume and resume.done else {}

    def drafted(outcome: Outcome) -> Outcome:
        seconds = time.perf_counter() - began
        result = outcome.result.with_run(
            engine=runner.name, seconds=seconds, data=source.name, files=source.files, **reused
        )
        if resume:
            resume.folder.draft(result)
        return outcome._replace(result=result)

    with _runner(plan.config.engine, rest) as runner:
        cudf = runner.device == "gpu" and (source.device is None or gpu.is_warm())
        if cudf:
            gpu.start_cudf()
        job = Job(plan, runner.device, LocalWatch(progress), curves=curves, cudf=cudf)
        if survey and rest.size:
            surveying = replace(job, plan=survey.plan)
            first = _agreed(runner, surveying, survey.source, None, Silent(), None, lambda same: same)
            job = replace(job, known=survey.facts(first.result))
        if resume:
            job = replace(job, saving=True, row_folder=resume.folder.new_rows if resume.rows else None)
        # Under `where`, only the rows that pass are counted.
        expected = None if plan.config.where else rest.rows
        outcome = _agreed(runner, job, source, resume, progress, expected, drafted)
    if resume:
        resume.folder.publish(outcome.row_files)
    return outcome.result


def _agreed(
    runner: Runner, job: Job, source: Source, resume: Resume | None, progress: Progress, rows: int | None, then: Then
) -> Outcome:
    """Where parts disagree, as on the negative label, reading again with the first answer names the row at fault."""
    while True:
        progress.start(rows)
        try:
            return runner.compute(job, source, resume, progress, then)
        except DisagreementError as error:
            if error.facts.items() <= job.known.items():
                raise
            job = replace(job, known={**job.known, **error.facts})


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

    def compute(self, job: Job, source: Source, resume: Resume | None, progress: Progress, then: Then) -> Outcome:
        watch, outcomes = LocalWatch(progress), []
        job = replace(job, watch=watch, gpu=gpu.current_gpu() if self.device == "gpu" else 0)
        graph = build(job, source, Crew(1, self.threads), resume)

        def after_task(key: object, value: Outcome, *_: object) -> None:
            if key == graph.result:
                outcomes.append(then(value))

        try:
            # Dask's `Callback` is global, and so would see the tasks of other threads' runs too.
            callbacks = [(None, None, None, after_task, None)]
            dask.threaded.get(graph.tasks, [graph.result, *graph.saves], num_workers=self.threads, callbacks=callbacks)
        finally:
            watch.stop()
        return outcomes[0]
