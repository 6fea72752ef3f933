"""Starting workers on this machine. They listen on loopback only, and are stopped on every exit."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from distributed import Client, LocalCluster

from evalstream.engine import gpu
from evalstream.engine.cluster import Cluster, quiet
from evalstream.engine.placement import Placement


@contextmanager
def started(placement: Placement) -> Iterator[Cluster]:
    start = _cuda_cluster if placement.device == "gpu" else _cpu_cluster
    with quiet(), _main_hidden(), start(placement) as local, Client(local, set_as_default=False) as client:
        yield Cluster.of(client, placement.device)


def _on_loopback() -> dict[str, Any]:
    return {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
        "silence_logs": logging.CRITICAL + 1,
    }


def _cpu_cluster(placement: Placement) -> Any:
    return LocalCluster(n_workers=placement.workers, threads_per_worker=placement.threads, **_on_loopback())


def _cuda_cluster(placement: Placement) -> Any:
    # Workers inherit these. Dask-CUDA imports cuDF in each before any task runs.
    os.environ.update(gpu.environment())
    from dask_cuda import LocalCUDACluster

    class SharingCluster(LocalCUDACluster):  # type: ignore[misc]
        """Dask-CUDA starts one worker for each GPU at most. Further ones repeat those, and so share the cards."""

        def new_worker_spec(self) -> dict[Any, Any]:
            cards, number = self.cuda_visible_devices, len(self.worker_spec)
            if number < len(cards):
                return dict(super().new_worker_spec())
            return {f"sharing-{number}": list(self.worker_spec.values())[number % len(cards)]}

    return SharingCluster(
        n_workers=placement.workers,
        threads_per_worker=placement.threads,
        rmm_async=True,
        # A pool keeps what it has freed, up to this share of the card, and another process cannot take that back.
        rmm_release_threshold=0.5 / placement.sharers if placement.sharers > 1 else None,
        **_on_loopback(),
    )


@contextmanager
def _main_hidden() -> Iterator[None]:
    """A spawned worker would import the user's script, and so run it again unless it has a `__main__` guard.

    That goes for one that replaces a killed worker too, so the script stays hidden throughout.
    """
    main = sys.modules["__main__"]
    sys.modules["__main__"] = ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main
