"""From Parquet in the page cache on the GPU, in a warm process."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa

from bench import data
from bench.files import COUNTS, DECISION, ONE_MODEL, TWO_MODELS, evaluation, unanswered
from bench.harness import Case
from evalstream.engine import gpu

AUC = {**ONE_MODEL, "metrics": ["auc"]}


def cases(settings):
    # Started first, since it must not inherit evalstream's I/O settings.
    command = [sys.executable, str(Path(__file__).with_name("cudf_peer.py"))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as installed:

        def as_installed(folder):
            print(folder, file=installed.stdin, flush=True)
            return float(installed.stdout.readline())

        rows = settings.rows(4e8)
        logs = data.logs(settings, rows, 40)
        gpu.start_cudf()
        from bench.cudf_peer import auc

        peers = {
            "cuDF and TorchMetrics as installed": lambda: as_installed(logs),
            "with evalstream's I/O settings": lambda: auc(logs),
        }
        yield Case("exact AUC", evaluation(settings, logs, AUC), peers, rows, tolerance=2e-3)
    yield Case("the default binary metrics", evaluation(settings, logs, ONE_MODEL), _bare_reads(logs, ["y", "s"]), rows)
    for name, metrics in (
        ("counts", COUNTS),
        ("counts, log loss and Brier", [*COUNTS, "log_loss", "brier"]),
        ("exact AUC", ["auc"]),
    ):
        plain = {**TWO_MODELS, "metrics": metrics}
        # `where` keeps every row, and makes the plain run read the slices' column too.
        peers = {
            "the plain run of the same columns": evaluation(
                settings, logs, {**plain, "where": {"site": {"at_least": 0}}}
            ),
            "without the slices' column": evaluation(settings, logs, plain),
        }
        yield Case(
            f"two models, 100 slices and intervals, {name}", evaluation(settings, logs, plain | DECISION), peers, rows
        )
    files, one = settings.rows(10_000), settings.rows(5e7)
    for name, size, write in (
        (
            "exact AUC, 10,000 small files",
            files * 1000,
            lambda: data.repeated(data.logs(settings, 100_000, 100), files),
        ),
        (
            "exact AUC, one row group",
            one,
            lambda: data.written(
                settings.folder / f"one-group-{one}", 1, lambda _: data.log_table(one, 0), row_group_size=one
            ),
        ),
    ):
        if settings.only.search(name):
            folder = write()
            yield Case(
                name,
                evaluation(settings, folder, AUC),
                {"cuDF and TorchMetrics": lambda folder=folder: auc(folder)},
                size,
                tolerance=2e-3,
            )
    if settings.only.search("join"):
        yield _join(settings, settings.rows(1e8))


def _bare_reads(folder, columns):
    import cudf
    import cupy

    paths, pool = sorted(map(str, folder.iterdir())), ThreadPoolExecutor(gpu.READERS)

    def read(some):
        cudf.read_parquet(some, columns=columns)
        cupy.cuda.Stream.ptds.synchronize()

    return {
        "bare cuDF read": lambda: read(paths),
        "on four threads": unanswered(
            lambda: list(pool.map(read, (paths[i :: gpu.READERS] for i in range(gpu.READERS))))
        ),
    }


def _join(settings, rows):
    import dask
    import dask_cudf

    def side(name, column, stride):
        def table(i):
            position = np.arange(i * (rows // 10), (i + 1) * (rows // 10))
            ids = position * stride % (rows // 10 * 10) * 0x1234567891
            return pa.table({"id": ids, column: data.log_table(len(ids), i)[column]})

        return data.written(settings.folder / f"{name}-{rows}", 10, table)

    labels, scores = side("labels", "y", 7919), side("scores", "s", 104_729)
    config = {**ONE_MODEL, "id": "id", "prediction": {"path": str(scores), "column": "s"}, "metrics": ["accuracy"]}

    def merge():
        left, right = (dask_cudf.read_parquet(str(folder)) for folder in (labels, scores))
        dask.compute(*left.merge(right, on="id", shuffle_method="tasks").to_delayed(), scheduler="sync")

    return Case(
        "a join of two tables on id", evaluation(settings, labels, config), {"Dask-cuDF's bare merge": merge}, rows
    )
