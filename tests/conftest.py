"""One suite for both devices: a test that takes `device` or `xp` runs on the CPU, and on the GPU where there is one.

`-k gpu` selects the GPU's half. REQUIRE_GPU=1 turns a missing GPU from a skip into a failure.
"""

import os
from functools import cache

import pytest
from hypothesis import HealthCheck, settings

from evalstream_kernels.arrays import module_for

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@cache
def has_gpu():
    try:
        return module_for("gpu").cuda.runtime.getDeviceCount() > 0
    except (ImportError, RuntimeError):
        return False


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    if request.param == "gpu" and not has_gpu():
        (pytest.fail if os.environ.get("REQUIRE_GPU") else pytest.skip)("no GPU")
    return request.param


@pytest.fixture
def xp(device):
    """NumPy or CuPy."""
    return module_for(device)


@pytest.fixture
def evaluate(device):
    """Evaluate `data` (columns in memory, or a path) on each device, with the other keywords as the config."""
    import evalstream

    def evaluate(task, data, partition_rows=None, **config):
        engine = {"device": device, "partition_rows": partition_rows}
        return evalstream.evaluate({"task": task, "engine": engine, **config}, data)

    return evaluate


@pytest.fixture
def refusal(evaluate):
    """The message with which `evaluate` refuses."""
    import evalstream

    def refusal(*arguments, **config):
        with pytest.raises(evalstream.EvalError) as caught:
            evaluate(*arguments, **config)
        return str(caught.value)

    return refusal
