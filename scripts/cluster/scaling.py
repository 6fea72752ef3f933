"""Measure how runs scale, and print a small table for each case.

    gpu-rows         1e10 rows, AUC and 100 slices, on one GPU: seconds and GPU memory
    gpu-workers      1, 2 and 4 workers on one card give equal results
    gpu-checkpoints  what `--out` costs on the GPU
    cpu-rows         1e9 rows, AUC and 100 slices: seconds and peak memory
    cpu-workers      1 to 8 workers of one thread, with the same rows for each worker
    cpu-checkpoints  what `--out` costs on the CPU
    scheduler        overhead and bytes moved at 10,000 partitions, and from them a model of 8 and 64 GPUs

The data is 16 Parquet files of 2.5e7 rows, repeated by hard links and read from the page cache. The exit status is 1
if any results that must be equal are not.
"""

import argparse
import json
import logging
import math
import pickle
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import pyarrow.parquet as pq

import evalstream
from evalstream.api.evaluate import prepare
from evalstream.engine import gpu
from evalstream.engine.checkpoint import Checkpoint
from evalstream.engine.graph import Crew, build
from evalstream.engine.job import Job
from evalstream.engine.placement import cores
from evalstream.engine.watch import ClusterWatch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from bench.data import log_table, logs, repeated, written

FILES, FILE_ROWS, GIB = 16, 25_000_000, 2**30
AUC = {"task": "binary", "label": "y", "prediction": "s", "metrics": ["auc"]}
SLICED = {**AUC, "slices": ["site"]}
BINNED = {**SLICED, "metrics": [{"name": "auc", "bins": 4095}, "log_loss"]}
NAMED = {"exact AUC": AUC, "binned AUC, log loss, 100 slices": BINNED}


def files(options, count):
    """Return the paths of so many files."""
    source = logs(options, FILES * round(FILE_ROWS * options.scale), FILES)
    return sorted(map(str, repeated(source, count).iterdir()))


def timed(config, data, out=None, **engine):
    began = time.perf_counter()
    result = evalstream.evaluate({**config, "engine": engine}, data, out=out).to_dict()
    return time.perf_counter() - began, result


def agree(first, second):
    """Whether two results' values are equal, or as close as their error bounds say."""
    return all(
        abs(a["value"] - b["value"]) <= 1e-9 + (a["error_bound"] or 0) + (b["error_bound"] or 0)
        for a, b in zip(first["metrics"], second["metrics"], strict=True)
    )


def table(*rows):
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(str(cell).ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip(), flush=True)


@contextmanager
def cpu_cluster(workers):
    from distributed import Client, LocalCluster

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(n_workers=workers, threads_per_worker=1, silence_logs=logging.CRITICAL, **local)
    with cluster, Client(cluster, set_as_default=False) as client:
        yield cluster, client


def gpu_rows(options):
    gpu.start_cudf()
    import cupy
    import rmm.statistics

    engine = {"device": "gpu", "partition_rows": options.partition_rows}
    timed(SLICED, files(options, 25 * FILES), **engine)
    with rmm.statistics.statistics():
        seconds, result = timed(SLICED, files(options, 25 * FILES), **engine)
        peak = rmm.statistics.get_statistics().peak_bytes
    free, total = cupy.cuda.runtime.memGetInfo()
    bound = max(record["error_bound"] for record in result["metrics"])
    options.gpu_rate = result["rows"] / seconds
    table(
        ("rows", "seconds", "peak allocated, GiB", "held by the pool and the context, GiB", "largest error bound"),
        (f"{result['rows']:,}", f"{seconds:.2f}", f"{peak / GIB:.1f}", f"{(total - free) / GIB:.1f}", f"{bound:.1e}"),
    )
    # Last, since a short run gives each thread curves of its own, and the pool would keep that memory.
    return agree(timed(SLICED, files(options, 2 * FILES), **engine)[1], result)


def gpu_workers(options):
    """The three clusters run at the same time, since starting one takes far longer than this run."""
    data = files(options, 4)
    config = options.folder / "gpu-workers.yaml"
    config.write_text(json.dumps({**SLICED, "data": data, "samples": {"review": {"size": 100}}}))
    command = [sys.executable, "-m", "evalstream", "run", config, "--device", "gpu", "--json", "--workers"]
    runs = [subprocess.Popen([*command, str(workers)], stdout=subprocess.PIPE) for workers in (1, 2, 4)]
    results = [json.loads(run.communicate()[0]) for run in runs]
    equal = [
        agree(one, results[0]) and all(one[key] == results[0][key] for key in ("rows", "samples")) for one in results
    ]
    rows = [
        (one["run"]["engine"], f"{one['rows']:,}", one["metrics"][0]["value"], same)
        for one, same in zip(results, equal, strict=True)
    ]
    table(("engine", "rows", "AUC", "all values and samples equal the first's"), *rows)
    return all(equal)


def measured_alone(data):
    seconds, result = timed(SLICED, data, device="cpu")
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines() if "Vm" in line)
    return seconds, result["rows"], int(status["VmHWM"].split()[0]) * 1024


def cpu_rows(options):
    data = files(options, 40)
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        seconds, rows, peak = fresh.submit(measured_alone, data).result()
    table(
        ("rows", "threads", "seconds", "peak RSS, GiB"), (f"{rows:,}", cores(), f"{seconds:.1f}", f"{peak / GIB:.2f}")
    )
    return rows == len(data) * round(FILE_ROWS * options.scale)


def cpu_workers(options):
    """A bare read in each worker shows how far the machine itself scales."""
    counts, rates = sorted((count for count in {1, *options.workers} if count <= cores()), reverse=True), {}
    with cpu_cluster(counts[0]) as (cluster, client):
        engine = {"device": "cpu", "scheduler": cluster.scheduler_address}
        for config in NAMED.values():  # each worker loads its compiled kernels
            timed(config, files(options, counts[0]), **engine)
        for count in counts:
            client.retire_workers(list(client.nthreads())[count:])
            for name, config in NAMED.items():
                seconds, result = timed(config, files(options, count * options.worker_files), **engine)
                assert result["run"]["engine"].startswith(f"{count} ")
                rates[name, count] = result["rows"] / seconds
            began, reads = (
                time.perf_counter(),
                [client.submit(bare_read, files(options, 4), pure=False) for _ in range(count)],
            )
            rates["Arrow's bare read", count] = sum(client.gather(reads)) / (time.perf_counter() - began)
    rows = [
        (name, count, f"{rate / 1e6:.0f}", f"{rate / count / rates[name, 1]:.0%}")
        for (name, count), rate in sorted(rates.items())
    ]
    table(("work", "workers", "M rows/s", "efficiency"), *rows)
    return True


def bare_read(paths):
    readers = (pq.ParquetFile(path, pre_buffer=False) for path in paths)
    return sum(len(batch) for one in readers for batch in one.iter_batches(2**21, None, ["y", "s"], False))


def checkpoints(options, device, count):
    """Besides its checkpoints, `--out` writes the final state and the report. Times are medians of three."""
    data, rows, sound, spent, save = files(options, count), [], True, [], Checkpoint.save

    def timed_save(*arguments):
        began = time.perf_counter()
        save(*arguments)
        spent.append(time.perf_counter() - began)

    for name, config in NAMED.items():
        with tempfile.TemporaryDirectory(dir=options.folder) as scratch, patch.object(Checkpoint, "save", timed_save):
            timed(config, data[:FILES], Path(scratch, "warm"), device=device)
            spent.clear()
            pairs = [
                [timed(config, data, out, device=device) for out in (None, Path(scratch, f"{i}"))] for i in range(3)
            ]
        sound &= all(agree(expected, result) for (_, expected), (_, result) in pairs)
        plain, saving = (statistics.median(seconds for seconds, _ in side) for side in zip(*pairs, strict=True))
        seconds = (f"{each:.2f}" for each in (plain, saving, sum(spent) / len(pairs)))
        rows.append(
            (name, f"{pairs[0][0][1]['rows']:,}", *seconds, len(spent) // len(pairs), f"{saving / plain - 1:+.0%}")
        )
    table(("metrics", "rows", "plain, s", "--out, s", "in checkpoints, all threads", "checkpoints", "cost"), *rows)
    return sound


def scheduler(options):
    partitions, workers = 10_000, 2
    source = written(options.folder / "small-groups", 1, lambda _: log_table(100_000, 0), row_group_size=1000)
    data = repeated(source, partitions // 100)
    with cpu_cluster(workers) as (cluster, client):
        engine = {"device": "cpu", "scheduler": cluster.scheduler_address, "partition_rows": 1000}
        timed(AUC, source, **engine)
        plan, opened = prepare({**AUC, "engine": engine}, data, None)
        # Real partitions of this number have large curves, and so one segment for each worker.
        with patch("evalstream.engine.graph._CLUSTER_POINTS", 0):
            graph = build(Job(plan, "cpu", ClusterWatch("")), opened, Crew(workers, 1), None)
            moved, began = -bytes_moved(client), resource.getrusage(resource.RUSAGE_SELF)
            _, result = timed(AUC, data, **engine)
            moved, ended = moved + bytes_moved(client), resource.getrusage(resource.RUSAGE_SELF)
    overhead = (sum(ended[:2]) - sum(began[:2])) / partitions
    sent = len(pickle.dumps(graph.tasks)) / partitions
    table(
        ("partitions", "tasks", "client and scheduler CPU each, us", "graph bytes each", "state bytes moved each"),
        (f"{partitions:,}", len(graph.tasks), f"{overhead * 1e6:.0f}", f"{sent:.0f}", f"{moved / partitions:.0f}"),
    )
    model(options, partitions, overhead)
    return result["rows"] == partitions * 1000 and len(opened.feed("cpu", 1000, workers).parts) == partitions


def bytes_moved(client):
    return sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())


def model(options, partitions, overhead):
    rows, state = partitions * 2**25, 20 * (2**27 + 2**24)
    print(
        f"\nA MODEL, not a measurement: {rows:.1e} rows at {options.gpu_rate / 1e9:.2f} G rows/s for each GPU, which "
        f"storage must deliver;\nthe overhead above in series; and a state of {state / 1e9:.1f} GB sent at "
        f"{options.network / 1e9:g} GB/s on each level of a binary tree."
    )
    terms = {
        gpus: (rows / options.gpu_rate / gpus, partitions * overhead, math.log2(gpus) * state / options.network)
        for gpus in (1, 8, 64)
    }
    lines = [
        (gpus, *(f"{term:.1f}" for term in (*each, sum(each))), f"{sum(terms[1]) / sum(each) / gpus:.0%}")
        for gpus, each in terms.items()
    ]
    table(("GPUs", "scoring, s", "scheduling, s", "merging, s", "total, s", "efficiency"), *lines)


CASES = {
    "gpu-rows": gpu_rows,
    "gpu-workers": gpu_workers,
    "gpu-checkpoints": lambda options: checkpoints(options, "gpu", 25 * FILES),
    "cpu-rows": cpu_rows,
    "cpu-workers": cpu_workers,
    "cpu-checkpoints": lambda options: checkpoints(options, "cpu", FILES),
    "scheduler": scheduler,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="+", choices=CASES, metavar="CASE")
    parser.add_argument("--scale", type=float, default=1, help="multiply each file's rows by this")
    parser.add_argument("--folder", type=Path, help="keep the generated files here, and reuse them")
    parser.add_argument("--partition-rows", type=int, help="for gpu-rows, in place of evalstream's choice")
    parser.add_argument("--workers", type=int, nargs="+", default=[2, 4, 8], help="for cpu-workers, besides 1 (2 4 8)")
    parser.add_argument("--worker-files", type=int, default=2, help="for cpu-workers: files for each worker (2)")
    parser.add_argument("--gpu-rate", type=float, default=1e9, help="for the model, unless gpu-rows ran: rows/s (1e9)")
    parser.add_argument("--network", type=float, default=1e9, help="for the model: bytes/s between two workers (1e9)")
    options, differing = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        options.folder = (options.folder or Path(scratch)).resolve()
        for name in options.cases:
            print(f"\n{name}", flush=True)
            differing += [] if CASES[name](options) else [name]
    sys.exit(f"Results differ in: {', '.join(differing)}" if differing else 0)


if __name__ == "__main__":
    main()
