"""Choosing the device and the number of processes."""

import os
from dataclasses import dataclass

from evalstream.config.spec import Engine
from evalstream.engine import gpu
from evalstream.errors import EvalError
from evalstream.sources.contract import Source
from evalstream_kernels.arrays import Device

_COLD_BYTES_PER_CORE = 2**28
"""Starting cuDF takes some seconds, in which a core gets through about this much."""
_WARM_BYTES = 2**26
_CLUSTER_BYTES = 2**35
"""Starting a process for each GPU takes about as long as one GPU needs for this much."""


@dataclass(frozen=True)
class Placement:
    device: Device
    workers: int | None = None
    """Worker processes to start. None is this process."""

    @property
    def sharers(self) -> int:
        """The processes on one GPU, or on the CPU."""
        return -(-(self.workers or 1) // (gpu.visible_gpus() if self.device == "gpu" and self.workers else 1))

    @property
    def threads(self) -> int:
        """In each process. Those that share a card hold as many partitions together as one would alone."""
        return max(1, (gpu.READERS if self.device == "gpu" else cores()) // self.sharers)


def cores() -> int:
    from dask.system import CPU_COUNT  # honours affinity and cgroup quotas

    return min(CPU_COUNT, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else CPU_COUNT


def place(engine: Engine, source: Source) -> Placement:
    """Decide for a run that joins no scheduler."""
    rapids = source.device is None or engine.workers is not None
    if engine.device == "cpu" or (engine.device == "auto" and not _repays(source, rapids)):
        return Placement("cpu", engine.workers)
    require_gpu(rapids)
    several = source.device is None and source.size >= _CLUSTER_BYTES and gpu.visible_gpus() > 1
    return Placement("gpu", engine.workers or (gpu.visible_gpus() if several else None))


def require_gpu(rapids: bool) -> None:
    if lacking := gpu.missing_libraries(rapids):
        raise EvalError(f"`device: gpu` needs RAPIDS, and {', '.join(lacking)} cannot be imported. {gpu.INSTALL}")
    if not gpu.visible_gpus():
        raise EvalError("`device: gpu` found no GPU. Check the driver and CUDA_VISIBLE_DEVICES, or use `device: cpu`.")


def _repays(source: Source, rapids: bool) -> bool:
    if source.device == "gpu":
        return True
    large = source.size >= (_WARM_BYTES if gpu.is_warm() else _COLD_BYTES_PER_CORE * cores())
    return large and not gpu.missing_libraries(rapids) and gpu.visible_gpus() > 0
