"""Finding GPUs, and setting a process up to read and compute on one."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec

from evalstream_kernels.arrays import module_for

READERS = 4
"""Threads that read and compute at once on one GPU, each on its own stream."""

INSTALL = 'In the evalstream checkout, run `pip install ".[cu13]"`, or `".[cu12]"` with a CUDA 12 driver.'

_STARTING = threading.Lock()


def missing_libraries(rapids: bool) -> list[str]:
    """Without `rapids`, CuPy is enough, as for arrays in memory."""
    return [name for name in ("cupy", *(("cudf", "dask_cudf", "dask_cuda") if rapids else ())) if not find_spec(name)]


def visible_gpus() -> int:
    try:
        return int(module_for("gpu").cuda.runtime.getDeviceCount())
    except (ImportError, RuntimeError):
        return 0


@cache
def memory() -> int:
    return int(module_for("gpu").cuda.runtime.memGetInfo()[1])


def is_usable() -> bool:
    return not missing_libraries(rapids=True) and visible_gpus() > 0


def is_warm() -> bool:
    """Whether this process has already paid for starting cuDF."""
    return "cudf" in sys.modules


def environment() -> dict[str, str]:
    """Return the I/O settings that cuDF reads when it is imported. The user's own values win."""
    settings = {"KVIKIO_NTHREADS": "16", "CUDF_PER_THREAD_STREAM": "1"}
    return {name: os.environ.get(name, value) for name, value in settings.items()}


def start_cudf() -> None:
    """Import cuDF with those settings, and give it a stream-ordered pool unless the user has chosen an allocator."""
    with _STARTING:  # a worker that joins a run midway starts several tasks at once
        _start_cudf()


@cache
def _start_cudf() -> None:
    os.environ.update(environment())
    import cudf  # noqa: F401
    import rmm

    if type(rmm.mr.get_current_device_resource()) is rmm.mr.CudaMemoryResource:
        rmm.mr.set_current_device_resource(rmm.mr.CudaAsyncMemoryResource())


def current_gpu() -> int:
    """Finish the caller's queued work, which other threads are about to read, and return its GPU's number."""
    cuda = module_for("gpu").cuda
    cuda.get_current_stream().synchronize()
    return int(cuda.runtime.getDevice())


@contextmanager
def own_stream(gpu: int) -> Iterator[None]:
    """Work on this thread's stream, and finish before another thread can see the results."""
    cuda = module_for("gpu").cuda
    with cuda.Device(gpu), cuda.Stream.ptds as stream:
        try:
            yield
        finally:
            stream.synchronize()
