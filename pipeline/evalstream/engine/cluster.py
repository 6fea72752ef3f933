"""Starting and joining Dask clusters. What is started here listens on loopback only, and is stopped on every exit."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from distributed import Client, LocalCluster

from evalstream.engine import gpu
from evalstream.engine.placement import cores
from evalstream.errors import RunError
from evalstream_kernels.arrays import Device

_LOCAL: dict[str, Any] = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "worker_dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
    "silence_logs": logging.CRITICAL,
}


@contextmanager
def started(device: Device, workers: int) -> Iterator[Client]:
    with _main_hidden():
        if device == "gpu":
            cluster = _cuda_cluster(workers)
        else:
            cluster = LocalCluster(n_workers=workers, threads_per_worker=max(1, cores() // workers), **_LOCAL)
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client


@contextmanager
def joined(address: str) -> Iterator[Client]:
    try:
        client = Client(address, set_as_default=False, timeout=10)
    except (OSError, ValueError) as error:
        raise RunError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        if not client.nthreads():
            raise RunError(f"The Dask scheduler at {address} has no workers.")
        yield client


def all_have_gpus(client: Client) -> bool:
    return all(client.run(_has_gpu).values())


def _has_gpu() -> bool:
    return not gpu.missing_libraries(rapids=True) and gpu.visible_gpus() > 0


def _cuda_cluster(workers: int) -> Any:
    from dask_cuda import LocalCUDACluster

    class SharingCluster(LocalCUDACluster):  # type: ignore[misc]
        """Dask-CUDA starts one worker for each GPU at most. Further ones repeat those, and so share the cards."""

        def new_worker_spec(self) -> dict[Any, Any]:
            cards, number = self.cuda_visible_devices, len(self.worker_spec)
            if number < len(cards):
                return dict(super().new_worker_spec())
            return {f"sharing-{number}": list(self.worker_spec.values())[number % len(cards)]}

    return SharingCluster(n_workers=workers, threads_per_worker=gpu.READERS, **_LOCAL)


@contextmanager
def _main_hidden() -> Iterator[None]:
    """A spawned worker would import the user's script, and so run it again unless it has a `__main__` guard."""
    main = sys.modules["__main__"]
    sys.modules["__main__"] = ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main
