"""From files on the CPU. Every contender reads the same file, and may use every core."""

import numpy as np
import polars as pl
import polars_ds
import pyarrow as pa
import pyarrow.parquet as pq
import rapidstats
import torch
from sklearn import metrics as sk
from torchmetrics.functional import classification as tm

from bench import data
from bench.files import ONE_MODEL, evaluation
from bench.harness import Case

AUC = {**ONE_MODEL, "metrics": ["auc"]}


def cases(settings):
    rows = settings.rows(2e7)
    logs = data.logs(settings, rows, 1)
    yield Case("exact AUC", evaluation(settings, logs, AUC), _auc_peers(logs, sklearn=True), rows)
    one_group = data.written(
        settings.folder / f"one-group-{rows}", 1, lambda _: data.log_table(rows, 0), row_group_size=rows
    )
    yield Case("exact AUC, one row group", evaluation(settings, one_group, AUC), _auc_peers(one_group), rows)
    small = data.logs(settings, settings.rows(10_000) * 1000, settings.rows(10_000))
    yield Case(
        "exact AUC, 10,000 small files",
        evaluation(settings, small, AUC),
        _auc_peers(small),
        settings.rows(10_000) * 1000,
    )
    yield from _multiclass(settings, rows)
    yield _interval(settings)


def _columns(folder):
    return [column.to_numpy() for column in pq.read_table(folder, columns=["y", "s"]).columns]


def _auc_peers(folder, sklearn=False):
    peers = {
        "rapidstats": lambda: rapidstats.metrics.roc_auc(*pl.read_parquet(folder, columns=["y", "s"])),
        "polars-ds": lambda: pl.scan_parquet(folder).select(polars_ds.query_roc_auc("y", "s")).collect().item(),
    }
    return peers | ({"scikit-learn": lambda: sk.roc_auc_score(*_columns(folder))} if sklearn else {})


def _multiclass(settings, rows):
    config = {"task": "multiclass", "label": "y", "prediction": "s"}
    folder = data.written(
        settings.folder / f"classes-{rows}", 1, lambda _: pa.table(data.classes(np, rows, 1000), ["y", "s"])
    )

    def torchmetrics():
        label, predicted = map(torch.from_numpy, _columns(folder))
        tp, fp, _, fn, _ = tm.multiclass_stat_scores(predicted, label, 1000, average=None, validate_args=False).T
        return (tp / (tp + fp)).mean(), (tp / (tp + fn)).mean(), (2 * tp / (2 * tp + fp + fn)).mean()

    peers = {
        "TorchMetrics": lambda: torchmetrics()[0],
        "scikit-learn": lambda: sk.precision_recall_fscore_support(*_columns(folder), average="macro")[0],
    }
    ours = evaluation(settings, folder, {**config, "metrics": ["precision", "recall", "f1"]})
    yield Case("precision, recall and F1, 1,000 classes", ours, peers, rows, tolerance=1e-5)

    def matrix(_):
        label, scores = data.probabilities(np, rows // 200, 1000)
        return pa.table({"y": label, "s": pa.FixedSizeListArray.from_arrays(scores.ravel(), 1000)})

    lists = data.written(settings.folder / f"scores-{rows}", 1, matrix, row_group_size=10_000)

    def read():
        table = pq.read_table(lists)
        return table["y"].to_numpy(), table["s"].combine_chunks().flatten().to_numpy().reshape(-1, 1000)

    peers = {
        "TorchMetrics": lambda: tm.multiclass_accuracy(
            *map(torch.from_numpy, read()[::-1]), 1000, "micro", 5, validate_args=False
        ),
        "scikit-learn": lambda: sk.top_k_accuracy_score(*read(), k=5, labels=np.arange(1000)),
    }
    ours = evaluation(settings, lists, {**config, "metrics": [{"name": "accuracy", "k": 5}]})
    yield Case("top-5 accuracy, 1,000 classes", ours, peers, rows // 200 * 1000, "scores", tolerance=1e-4)


def _interval(settings):
    folder = data.logs(settings, settings.rows(1e6), 1)
    bootstrap = rapidstats.Bootstrap(iterations=1000, seed=0, sampling_method="poisson")
    peers = {"rapidstats": lambda: bootstrap.roc_auc(*pl.read_parquet(folder, columns=["y", "s"]))[1]}
    ours = evaluation(settings, folder, {**AUC, "confidence": {"replicates": 1000}})
    return Case("AUC with 1,000 replicates", ours, peers, settings.rows(1e6), tolerance=0.01)
