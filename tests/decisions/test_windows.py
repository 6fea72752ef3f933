import datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pytest import approx
from sklearn.metrics import f1_score, log_loss, r2_score, roc_auc_score

from decisions.helpers import ONE, TWO, assert_alike, on_cpu, row_of, rows_of, scored, width


def steps(result):
    return [(row["window"], row["count"]) for row in rows_of(result, metric="accuracy") if row["window"] is not None]


@pytest.mark.parametrize("size", [1, 2, 3, 4, 5, 6, 7, 50])
def test_each_window_matches_its_own_rows(evaluate, size):
    days = np.array([-3, 1, 2, 9, 10, 11, 400])
    day = np.sort(np.random.default_rng(0).choice(days, 700))[::-1].copy()
    data = scored(700, day=day)
    result = evaluate("binary", data, 300, **ONE, metrics=["auc", "log_loss"], window={"by": "day", "size": size})
    for i, last in enumerate(days):
        kept = (day >= days[max(0, i - size + 1)]) & (day <= last)
        for metric, oracle in (("auc", roc_auc_score), ("log_loss", log_loss)):
            row = row_of(result, metric=metric, window=last)
            assert (row["value"], row["count"]) == (approx(oracle(data["y"][kept], data["a"][kept])), kept.sum())


@pytest.mark.parametrize(
    ("task", "metric", "oracle"),
    [("regression", "r2", r2_score), ("multiclass", "f1", lambda y, a: f1_score(y, a, average="macro"))],
)
def test_windows_of_moments_and_of_classes_that_come_and_go(task, metric, oracle):
    rng, day = np.random.default_rng(1), np.arange(300) // 60
    y, a = day + rng.integers(0, 3, (2, 300))
    config = {**ONE, "metrics": [metric], "window": {"by": "day", "size": 3}, "confidence": {}}
    result = on_cpu(task, {"y": y, "a": a, "day": day}, 70, **config)
    for last in range(5):
        kept, row = (day > last - 3) & (day <= last), row_of(result, window=last)
        assert row["low"] < row["value"] == approx(oracle(y[kept], a[kept]))


@pytest.mark.parametrize(
    "ordered",
    [
        ["-1", "2", "2.5", "10"],
        ["week-2", "week-9", "week-10", "year-1"],
        ["2023-12-31", "2024-01-09", "2024-01-10", "2024-10-01"],
        [-0.5, 0.25, 3.0, 1e9],
    ],
)
def test_steps_go_in_order_and_a_null_step_is_in_no_window(ordered):
    data = scored(5, x=[ordered[2], None, ordered[3], ordered[0], ordered[1]])
    result = on_cpu("binary", data, 2, **ONE, window={"by": "x", "size": 2})
    assert steps(result) == list(zip(ordered, [1, 2, 2, 2], strict=True))
    assert result.content["rows"] == 5


def test_only_null_steps_give_no_windows():
    assert steps(on_cpu("binary", scored(2, x=pa.array([None, None], pa.int64())), **ONE, window={"by": "x"})) == []


def test_steps_in_a_text_file_are_numbers(tmp_path):
    (tmp_path / "a.csv").write_text("y,a,x\n1,0.9,10\n0,0.2,9\n1,0.2,9\n")
    assert steps(on_cpu("binary", tmp_path / "a.csv", **ONE, window={"by": "x", "size": 2})) == [(9, 2), (10, 3)]


def test_a_window_over_files(tmp_path):
    for rows in (2, 9, 10):
        pq.write_table(pa.table(scored(rows)), tmp_path / f"part-{rows}.parquet")
    found = steps(on_cpu("binary", tmp_path, **ONE, window={"by": "file", "size": 2}))
    assert [(name.rsplit("part-")[-1], rows) for name, rows in found] == [
        ("2.parquet", 2), ("9.parquet", 11), ("10.parquet", 19),
    ]  # fmt: skip


def test_a_window_of_all_steps_has_the_interval_of_all_rows(evaluate):
    day = [datetime.date(2024, 1, 1 + i // 500) for i in range(1500)]
    config = {**TWO, "metrics": ["auc", "log_loss"], "window": {"by": "day", "size": 3}, "confidence": {}}
    whole, split = (evaluate("binary", scored(1500, day=day), rows, **config) for rows in (None, 400))
    assert_alike(whole, split)
    for table in ("metrics", "comparisons"):
        for metric in config["metrics"]:
            overall, first, last = (
                row_of(whole, table, metric=metric, model="new", window=window)
                for window in (None, "2024-01-01", "2024-01-03")
            )
            assert (last["low"], last["high"]) == approx((overall["low"], overall["high"]))
            assert width(first) == approx(3**0.5 * width(last), rel=0.2)
