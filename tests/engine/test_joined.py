"""Runs that join a scheduler, with real worker processes."""

import os
import signal
import socket
import threading
from contextlib import suppress

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster

from evalstream import EvalError, RunError, evaluate, merge
from evalstream.engine import cluster, gpu
from runs import BINARY, assert_same, binary_rows, on, until, write, write_days

SAMPLED = {**BINARY, "samples": {"review": {"size": 5}}}


class Counter:
    """A progress bar that calls `then` once `after` rows are done."""

    def __init__(self, after=0, then=None):
        self.rows, self.after, self.then = 0, after, then

    def start(self, rows):
        pass

    def advance(self, rows):
        self.rows += rows
        if self.then and self.rows >= self.after:
            then, self.then = self.then, None
            then()


@pytest.fixture
def joining(scheduler):
    def joining(config=SAMPLED, device="cpu", partition_rows=100):
        return on(device, config, scheduler=scheduler.scheduler.address, partition_rows=partition_rows)

    scheduler.wait_for_workers(2)
    return joining


def test_files_and_their_progress(joining, tmp_path):
    paths, progress = write_days(tmp_path, range(4)), Counter()
    result = evaluate(joining(), paths, progress=progress)
    assert_same(result, evaluate(on("cpu", SAMPLED), paths))
    assert (result.to_dict()["run"]["engine"], 0 < progress.rows <= 1600) == ("2 CPU workers", True)


def test_a_dask_frame_grouped_by_entity(joining):
    frame, config = pd.DataFrame(binary_rows(0)), {**BINARY, "metrics": [{"name": "gauc", "group": "g"}]}
    assert_same(evaluate(joining(config), dd.from_pandas(frame, npartitions=3)), evaluate(on("cpu", config), frame))


def test_workers_resume_from_the_output_folder(joining, tmp_path):
    for days in (2, 3):
        paths, progress = write_days(tmp_path / "days", range(days - 1, days)), Counter()
        result = evaluate(joining(), paths[0].parent, out=tmp_path / "out", progress=progress)
        assert progress.rows <= 400
    assert_same(result, evaluate(on("cpu", SAMPLED), tmp_path / "days"))
    assert_same(merge([tmp_path / "out"]), result)


def test_bad_input_arrives_as_it_is_and_frees_the_workers(joining, scheduler, tmp_path):
    data = binary_rows(0, 100_000)
    data["s"][41] = np.nan
    with pytest.raises(EvalError, match=r"a\.parquet, row 42, column 's'"):
        evaluate(joining(partition_rows=50), write(tmp_path / "a.parquet", data, row_group=100_000))
    until(lambda: not any(scheduler.run(lambda dask_worker: len(dask_worker.state.executing)).values()), 10)


def test_any_other_fault_is_one_message(joining):
    frame = pd.DataFrame(binary_rows(0))
    with pytest.raises(RunError, match=r"^The run broke on the cluster: ZeroDivisionError: division by zero$"):
        evaluate(joining(BINARY), dd.from_map(lambda _: 1 / 0, [0, 1], meta=frame))


@pytest.mark.parametrize("seed", range(2))
def test_a_killed_worker_loses_and_doubles_nothing(seed, joining, scheduler, tmp_path):
    rng, paths = np.random.default_rng(seed), write_days(tmp_path / "days", range(4), rows=3000)
    victim = sorted(scheduler.run(os.getpid).values())[rng.integers(2)]
    killer = Counter(rng.integers(1000, 5000), lambda: os.kill(victim, signal.SIGKILL))
    result = evaluate(joining(), paths, progress=killer, **({"out": tmp_path / "out", "rows": True} if seed else {}))
    assert killer.then is None
    assert_same(result, evaluate(on("cpu", SAMPLED), paths))
    if seed:
        assert len(pd.read_parquet(tmp_path / "out/rows")) == 12_000
    until(lambda: len(set(scheduler.run(os.getpid, on_error="ignore").values()) - {victim}) == 2)


def test_a_killed_workers_finished_segments_are_not_read_again(joining, scheduler, tmp_path):
    """There are 4 segments of 32 partitions. A worker dies late in its second, and still holds its first."""
    log, rows = tmp_path / "reads", pd.DataFrame(binary_rows(0, 1280))

    def partition(number):
        with log.open("a") as file:
            print(os.getpid(), number, file=file)
        reads = [line.split() for line in log.read_text().splitlines()]
        if sum(pid == str(os.getpid()) for pid, _ in reads) == 40:
            with suppress(FileExistsError):
                (tmp_path / "killed").touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)
        return rows[10 * number : 10 * number + 10]

    config = {**BINARY, "metrics": ["f1"]}
    result = evaluate(joining(config), dd.from_map(partition, range(128), meta=rows))
    assert_same(result, evaluate(on("cpu", config), rows))
    assert len(log.read_text().splitlines()) == 128 + 8
    until(lambda: scheduler.get_metadata("evalstream-stash") == {})
    scheduler.wait_for_workers(2)


@pytest.mark.parametrize("place", ["worker", "scheduler"])
def test_another_version(place, joining, scheduler, monkeypatch):
    def claim(version):
        import evalstream

        evalstream.__version__ = version

    run = scheduler.run if place == "worker" else scheduler.run_on_scheduler
    run(claim, "0.0.1")
    try:
        with pytest.raises(RunError, match=rf"The {place} tcp.* has evalstream 0\.0\.1, and this is"):
            evaluate(joining(), binary_rows(0))
    finally:
        run(claim, cluster.__version__)


@pytest.mark.skipif(gpu.is_usable(), reason="the workers have a GPU")
def test_workers_without_a_card(joining):
    with pytest.raises(RunError, match=r"The worker tcp.* has no GPU or no RAPIDS"):
        evaluate(joining(device="gpu"), binary_rows(0))
    assert evaluate(joining(device="auto"), binary_rows(0)).to_dict()["device"] == "cpu"


def test_an_unreachable_scheduler(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(RunError, match=r"Cannot reach a Dask scheduler at tcp://127\.0\.0\.1:"):
            evaluate(on(scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}"), binary_rows(0))


@pytest.mark.parametrize(("loss", "words"), [("workers", "All workers were lost"), ("scheduler", "lost its Dask")])
def test_a_cluster_that_goes_away(loss, words, monkeypatch):
    monkeypatch.setattr(cluster, "WORKERLESS_SECONDS", 0.1)
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 1)
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, threads_per_worker=1, **options) as local:
        config = on(scheduler=local.scheduler_address, partition_rows=20)
        with pytest.raises(RunError, match="has no workers"):
            evaluate(config, binary_rows(0))
        local.scale(1)
        local.wait_for_workers(1)
        leave = threading.Thread(target=(lambda: local.scale(0)) if loss == "workers" else local.close)
        with pytest.raises(RunError, match=words):
            evaluate(config, binary_rows(0, 20_000), progress=Counter(1, leave.start))
        leave.join()
