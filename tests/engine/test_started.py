"""Runs that start their own workers, as real processes."""

import json
import signal

import numpy as np
import psutil
import pytest

from evalstream import evaluate
from runs import BINARY, assert_same, binary_rows, on, start, until, write, write_days


@pytest.fixture
def config(tmp_path):
    (tmp_path / "eval.yaml").write_text(json.dumps({**on(partition_rows=50), "data": "days"}))
    return tmp_path / "eval.yaml"


@pytest.fixture(autouse=True)
def interruptible():
    """A shell's background job ignores SIGINT, and its children would inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_script_without_a_main_guard_runs_once(device, tmp_path):
    """On the GPU, there are more workers than cards unless the machine has several."""
    paths = [str(path) for path in write_days(tmp_path, range(4))]
    config = {**BINARY, "confidence": {"replicates": 100}}
    call = f"evalstream.evaluate({on(device, config, workers=2, partition_rows=200)}, {paths})"
    (tmp_path / "script.py").write_text(f"import json, evalstream\nprint(json.dumps({call}.to_dict()))")
    output, errors = start(tmp_path / "script.py").communicate()
    assert output, errors
    assert json.loads(output)["run"]["engine"] == f"2 {device.upper()} workers"
    assert_same(json.loads(output), evaluate(on("cpu", config), paths))


def test_bad_input_on_a_worker_is_one_line(config, tmp_path):
    write(tmp_path / "days/a.parquet", {**binary_rows(0), "s": np.r_[np.nan, np.zeros(399)]})
    process = start("-m", "evalstream", "run", config, "--workers", "1")
    output, errors = process.communicate()
    assert (process.returncode, output, errors.count("\n")) == (2, "", 1), errors
    assert errors.startswith("Error: days/a.parquet, row 1, column 's'")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_workers_listen_on_loopback_and_end_with_a_run_that_then_resumes(number, config, tmp_path):
    write_days(tmp_path / "days", range(4), rows=6000)
    process = start("-m", "evalstream", "run", config, "--workers", "2", "--out", tmp_path / "out")
    try:
        until(lambda: any(tmp_path.glob("out/.evalstream/checkpoints/[!.]*")))
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
        listening = [link for one in family for link in one.net_connections() if link.status == psutil.CONN_LISTEN]
        process.send_signal(number)
        output, errors = process.communicate(timeout=60)
    finally:
        process.kill()
    assert (len(listening) >= 5, {link.laddr.ip for link in listening}) == (True, {"127.0.0.1"})
    assert (process.returncode != 0, output, "Traceback" in errors) == (True, "", False), errors
    until(lambda: not any(map(is_alive, family)), 10)
    resumed = evaluate(config, overrides={"engine.partition_rows": None}, out=tmp_path / "out")
    assert 0 < resumed.to_dict()["run"]["reused"] < 1
    assert_same(resumed, evaluate(on(), tmp_path / "days"))
