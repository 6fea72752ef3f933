"""Running a plan over a source, in this process or on a cluster."""

import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import dask.threaded

from evalstream.engine import gpu
from evalstream.engine.graph import build
from evalstream.engine.job import Job, Watch
from evalstream.engine.placement import cores, place
from evalstream.errors import EvalError, RunError
from evalstream.plan import Plan
from evalstream.results.result import Result
from evalstream.sources.contract import Source
from evalstream.states.partial import DisagreementError

if TYPE_CHECKING:
    from distributed import Client


class Progress(Protocol):
    def start(self, rows: int | None) -> None:
        """Begin, with the number of rows if it is known."""

    def advance(self, rows: int) -> None:
        """May be called from any thread."""


class Silent:
    def start(self, rows: int | None) -> None:
        pass

    def advance(self, rows: int) -> None:
        pass


def run(plan: Plan, source: Source, progress: Progress, row_folder: Path | None = None) -> Result:
    began, engine = time.perf_counter(), plan.config.engine
    job = Job(plan, "cpu", {}, row_folder)
    progress.start(source.rows)
    if engine.scheduler:
        from evalstream.engine import cluster

        with cluster.joined(engine.scheduler) as client:
            usable = engine.device != "cpu" and cluster.all_have_gpus(client)
            if engine.device == "gpu" and not usable:
                raise RunError(
                    f"`device: gpu`, but a worker of {engine.scheduler} has no GPU or no RAPIDS. {gpu.INSTALL}"
                )
            result, where = _explained(
                replace(job, device="gpu" if usable else "cpu", cudf=usable), source, progress, client
            )
    else:
        placement = place(engine, source)
        job = replace(
            job, device=placement.device, cudf=placement.device == "gpu" and (source.device is None or gpu.is_warm())
        )
        if placement.workers:
            from evalstream.engine import cluster

            with cluster.started(placement.device, placement.workers) as client:
                result, where = _explained(job, source, progress, client)
        else:
            result, where = _explained(job, source, progress, None)
    if not result.content["rows"]:
        dropped = "".join(
            f" Dropped {count:,}: {reason}." for reason, count in result.content["dropped_because"].items()
        )
        raise EvalError(
            f"No rows of {source.name} are left to evaluate, after `where`, weights of 0 and `missing`.{dropped}"
        )
    facts = {"engine": where, "seconds": time.perf_counter() - began, "data": source.name, "files": source.files}
    return result.with_run(**facts)


def _explained(job: Job, source: Source, progress: Progress, client: "Client | None") -> tuple[Result, str]:
    """Where parts disagree, as on the negative label, read again knowing the first answer, to name the row at fault."""
    if job.cudf:
        gpu.start_cudf()
    while True:
        try:
            return _on_cluster(job, source, progress, client) if client else _in_process(job, source, progress)
        except DisagreementError as error:
            if error.facts.items() <= job.known.items():
                raise
            job = replace(job, known={**job.known, **error.facts})


def _in_process(job: Job, source: Source, progress: Progress) -> tuple[Result, str]:
    on_gpu, watch = job.device == "gpu", Watch(progress.advance)
    threads = gpu.READERS if on_gpu else cores()
    feed = source.feed(job.device, job.plan.config.engine.partition_rows, threads)
    graph = build(replace(job, watch=watch, gpu=gpu.current_gpu() if on_gpu else 0), feed, threads, threads)
    try:
        result = dask.threaded.get(graph.tasks, graph.result, num_workers=threads)
    finally:
        watch.stopped.set()
    return result, "1 GPU" if on_gpu else f"the CPU with {threads} thread{'s' * (threads > 1)}"


def _on_cluster(job: Job, source: Source, progress: Progress, client: "Client") -> tuple[Result, str]:
    from distributed import as_completed

    threads = list(client.nthreads().values())
    with client.as_current():
        feed = source.feed(job.device, job.plan.config.engine.partition_rows, sum(threads))
    graph = build(job, feed, sum(threads), min(threads))
    result, *counts = client.get(graph.tasks, [graph.result, *graph.counts], sync=False)
    for count in as_completed(counts, loop=client.loop):
        progress.advance(count.result())
    return result.result(), f"{len(threads)} {job.device.upper()} worker{'s' * (len(threads) > 1)}"
