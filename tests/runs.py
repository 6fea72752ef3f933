"""What the tests of the engine and of saved states share."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pytest import approx

BINARY = {"task": "binary", "label": "y", "prediction": "s", "metrics": ["auc", "tp", "log_loss"], "slices": ["g"]}


def binary_rows(seed, rows=400):
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 2, rows)
    return {
        "id": seed * rows + np.arange(rows),
        "y": y,
        "s": (rng.random(rows) + 0.3 * y) / 1.3,
        "g": rng.integers(0, 3, rows),
    }


def write(path, columns, row_group=100):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, row_group_size=row_group)
    return path


def write_days(folder, days, rows=400):
    return [write(folder / f"{day}.parquet", binary_rows(day, rows)) for day in days]


def on(device="cpu", config=BINARY, **engine):
    return {**config, "engine": {"device": device, **engine}}


def findings(result):
    """What no partitioning, device or interruption may change."""
    content = result if isinstance(result, dict) else result.to_dict()
    return {key: content[key] for key in ("rows", "dropped", "metrics", "comparisons", "gates", "samples")}


def assert_same(found, expected):
    assert findings(found) == _nearly(findings(expected))


def _nearly(value):
    if isinstance(value, dict):
        return {key: _nearly(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_nearly(item) for item in value]
    return approx(value, rel=1e-9, abs=1e-12) if isinstance(value, float) else value


def start(*arguments, **options):
    """Start Python with these arguments."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, *map(os.fspath, arguments)], **pipes | options)


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return answer
