"""Running the graph on a Dask cluster, and joining one that is already there."""

import logging
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, Literal
from uuid import uuid4

from distributed import Client, KilledWorker
from distributed.comm.core import CommClosedError

from evalstream import __version__
from evalstream.engine import gpu
from evalstream.engine.graph import Crew, build
from evalstream.engine.job import Job, Outcome, Then
from evalstream.engine.stash import Stash
from evalstream.engine.watch import TOPIC, ClusterWatch, Progress
from evalstream.errors import EvalError, RunError
from evalstream.sources.contract import Source
from evalstream.store.resume import Resume
from evalstream_kernels.arrays import Device

CONNECT_SECONDS = 10
WORKERLESS_SECONDS = 60
"""How long a run waits for a worker to come back after it has lost them all."""


@dataclass(frozen=True)
class Cluster:
    client: Client
    device: Device
    crew: Crew

    @classmethod
    def of(cls, client: Client, device: Device) -> "Cluster":
        threads = client.nthreads().values()
        return cls(client, device, Crew(len(threads), max(1, sum(threads) // max(1, len(threads)))))

    @property
    def name(self) -> str:
        return f"{self.crew.processes} {self.device.upper()} worker{'s' * (self.crew.processes > 1)}"

    def compute(self, job: Job, source: Source, resume: Resume | None, progress: Progress, then: Then) -> Outcome:
        client, watch = self.client, ClusterWatch(uuid4().hex)

        def advance(event: tuple[float, Any]) -> None:
            _, (run, rows) = event
            if run == watch.run:
                progress.advance(rows)

        with _explained(), client.as_current():
            if resume and (blind := _failing(client.run(resume.folder.drafts.is_dir))):
                raise RunError(f"{blind} cannot see {resume.folder.path}. Put `--out` on a file system that all share.")
            if job.cudf:  # before any task, since a join's tasks read files too
                client.run(gpu.start_cudf)
            graph = build(replace(job, watch=watch), source, self.crew, resume, Stash(client, watch.run))
            client.subscribe_topic(TOPIC, advance)
            result, *saves = client.get(graph.tasks, [graph.result, *graph.saves], sync=False)
            outcome: Outcome = self._awaited(result)
        outcome = then(outcome)
        with _explained():
            for save in saves:
                self._awaited(save)
        return outcome

    def _awaited(self, future: Any) -> Any:
        staffed = time.monotonic()
        while True:
            if future.done():
                return future.result()
            with suppress(TimeoutError):
                future.exception(timeout=1)
            if future.done() or self.client.nthreads():
                staffed = time.monotonic()
            elif time.monotonic() - staffed > WORKERLESS_SECONDS:
                raise RunError(f"All workers were lost, and none came back in {WORKERLESS_SECONDS} seconds.")


@contextmanager
def joined(address: str, device: Literal["auto"] | Device) -> Iterator[Cluster]:
    with quiet():
        try:
            client = Client(address, set_as_default=False, timeout=CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            raise RunError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
        with client:
            with _explained():
                _require_this_version(client, address)
                cluster = Cluster.of(client, _device_of(client, device))
            yield cluster


@contextmanager
def quiet() -> Iterator[None]:
    """Dask logs tracebacks for faults that it overcomes, and for those that end in a message of ours."""
    logger = logging.getLogger("distributed")
    level = logger.level
    logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        logger.setLevel(level)


def _require_this_version(client: Client, address: str) -> None:
    def version_there() -> str | None:
        """A local function travels as code, and so runs where evalstream is missing too."""
        try:
            import evalstream
        except ImportError:
            return None
        return evalstream.__version__

    versions = client.run(version_there)
    if not versions:
        raise RunError(f"The Dask scheduler at {address} has no workers.")
    places = {f"The worker {worker}": version for worker, version in versions.items()}
    places[f"The scheduler {address}"] = client.run_on_scheduler(version_there)
    for place, version in places.items():
        if version != __version__:
            has = f"evalstream {version}" if version else "no evalstream"
            raise RunError(f"{place} has {has}, and this is {__version__}. Install one version everywhere.")


def _device_of(client: Client, asked: Literal["auto"] | Device) -> Device:
    if asked == "cpu":
        return "cpu"
    if lacking := _failing(client.run(gpu.is_usable)):
        if asked == "gpu":
            raise RunError(f"{lacking} has no GPU or no RAPIDS, which `device: gpu` needs. {gpu.INSTALL}")
        return "cpu"
    if not gpu.is_usable():
        raise RunError(
            "The workers have GPUs, but planning for them needs a GPU and RAPIDS on this machine too. "
            "Run this command on one of their nodes, or set `device: cpu`."
        )
    return "gpu"


def _failing(answers: dict[str, bool]) -> str | None:
    return next((f"The worker {worker}" for worker, answer in answers.items() if not answer), None)


@contextmanager
def _explained() -> Iterator[None]:
    """Turn what breaks on a cluster into one message."""
    try:
        yield
    except KilledWorker as error:
        raise RunError(
            f"{error.allowed_failures + 1} workers died in turn on the same task, the last at "
            f"{error.last_worker.address}. If they ran out of memory, lower `engine.partition_rows` or use fewer."
        ) from None
    except (CancelledError, CommClosedError) as error:
        raise RunError(f"The run lost its Dask scheduler or was cancelled there: {error}") from None
    except (EvalError, RunError, OSError, MemoryError):
        raise
    except Exception as error:
        raise RunError(f"The run broke on the cluster: {type(error).__name__}: {error}") from error
