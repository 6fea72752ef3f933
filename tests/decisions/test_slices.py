import datetime
import decimal
import json
import math

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pytest import approx
from sklearn.metrics import accuracy_score, roc_auc_score

from decisions.helpers import ONE, TWO, on_cpu, row_of, rows_of, scored
from evalstream import EvalError


def counts(result):
    return [(*row["slice"].values(), row["count"]) for row in rows_of(result, metric="accuracy") if row["slice"]]


def test_every_slice_of_columns_and_crosses_matches_its_own_rows(evaluate):
    rng = np.random.default_rng(0)
    country = np.array(["DE", "NA", None, ""])[np.sort(rng.integers(0, 4, 2000))]
    data = scored(2000, country=country, phone=rng.random(2000) < 0.5, size=rng.integers(-2, 1, 2000) * 10**12)
    slices = ["country", ["phone", "size", "country"]]
    result = evaluate("binary", data, 700, **ONE, metrics=["auc", "accuracy"], slices=slices)
    assert len(result.content["metrics"]) == 2 * (1 + 4 + 24)
    for row in result.content["metrics"]:
        kept = np.all([np.ones(2000, bool), *(data[name] == value for name, value in row["slice"].items())], axis=0)
        y, score = data["y"][kept], data["a"][kept]
        expected = roc_auc_score(y, score) if row["metric"] == "auc" else accuracy_score(y, score >= 0.5)
        assert (row["value"], row["count"]) == (approx(expected), kept.sum())


def test_a_range_includes_its_lower_edge_in_the_columns_own_type(evaluate):
    x = pa.array([-math.inf, 0.69, 0.7, 1.9, 2, math.inf, math.nan, None], pa.float32())
    result = evaluate("binary", scored(8, x=x), **ONE, slices=[{"column": "x", "edges": [0.7, 2]}])
    assert counts(result) == [("(-inf, 0.7)", 2), ("[0.7, 2)", 2), ("[2, inf)", 2), (None, 2)]


def test_a_negative_edge_is_below_all_unsigned_numbers(evaluate):
    x = np.array([0, 4, 5, 2**63], np.uint64)
    result = evaluate("binary", scored(4, x=x), **ONE, slices=[{"column": "x", "edges": [-1, 5]}])
    assert counts(result) == [("[-1, 5)", 2), ("[5, inf)", 2)]


@pytest.mark.parametrize("partition_rows", [None, 1])
def test_nan_joins_null_and_the_two_zeros_join(evaluate, partition_rows):
    x = pa.array([-0.0, math.nan, None, 0.0, 1.5])
    found = counts(evaluate("binary", scored(5, x=x), partition_rows, **ONE, slices=["x"]))
    assert json.dumps(found) == "[[0.0, 2], [1.5, 1], [null, 2]]"


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ([datetime.date(2024, 1, 9), datetime.date(2024, 2, 29)], ["2024-01-09", "2024-02-29"]),
        ([datetime.datetime(2024, 1, 9, hour) for hour in (8, 23)], ["2024-01-09T08:00:00", "2024-01-09T23:00:00"]),
        ([datetime.timedelta(hours=1), datetime.timedelta(days=2)], ["1:00:00", "2 days, 0:00:00"]),
        ([b"\x00", b"\xff\xfe"], ["00", "fffe"]),
        ([-math.inf, math.inf], ["-inf", "inf"]),
        ([decimal.Decimal("0.10"), decimal.Decimal("12345678901234567.89")], ["0.10", "12345678901234567.89"]),
        (['"\n\0', "😀"], ['"\n\0', "😀"]),
    ],
)  # fmt: skip
def test_any_value_is_a_slice_a_step_a_unit_and_a_sampled_cell_in_strict_json(values, shown):
    data = scored(4, x=pa.array([values[1], None, values[0], values[1]]))
    extras = {"window": {"by": "x"}, "confidence": {"unit": "x"}, "samples": {"all": {"size": 4}}}
    gates = [{"metric": "accuracy", "at_least": 0, "slices": "each"}]
    result = on_cpu("binary", data, 3, **TWO, metrics=["accuracy"], slices=["x"], gates=gates, **extras)
    content = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert counts(result)[:3] == [(shown[0], 1), (shown[1], 2), (None, 1)]
    assert [row["window"] for row in content["comparisons"] if row["window"]] == shown
    assert {row["x"] for row in content["samples"]["all"]} == {*shown, None}


def test_values_from_text_files_and_folders_are_text(tmp_path):
    for day in ("01", "2"):
        (tmp_path / f"day={day}").mkdir()
        (tmp_path / f"day={day}" / "a.csv").write_text("y,a,zip\n1,0.9,007\n0,0.2,7\n1,0.2,NA\n")
    slices = ["zip", "day", {"column": "day", "edges": [2]}]
    assert counts(on_cpu("binary", tmp_path, **ONE, slices=slices)) == [
        ("007", 2), ("7", 2), ("NA", 2), ("01", 3), ("2", 3), ("(-inf, 2)", 3), ("[2, inf)", 3),
    ]  # fmt: skip


def test_files_may_store_a_column_in_different_types(tmp_path):
    for name, x in (("a", pa.array([1, 2], pa.int8())), ("b", pa.array([2, 300], pa.int64()))):
        pq.write_table(pa.table(scored(2, x=x)), tmp_path / f"{name}.parquet")
    assert counts(on_cpu("binary", tmp_path, **ONE, slices=["x"])) == [(1, 1), (2, 2), (300, 1)]


def test_a_sparse_cross_of_wide_columns(evaluate):
    left = np.arange(6000) % 3000
    result = evaluate("binary", scored(6000, p=left, q=2999 - left), **ONE, metrics=["accuracy"], slices=[["p", "q"]])
    assert counts(result) == [(i, 2999 - i, 2) for i in range(3000)]


def test_the_most_slices_get_intervals_where_they_have_the_rows():
    x = np.concatenate([np.arange(100_000), np.repeat([7, 99_999], 200)])
    data = scored(len(x), x=x)
    result = on_cpu("binary", data, 60_000, **ONE, metrics=["auc"], slices=["x"], confidence={})
    assert len(result.content["metrics"]) == 100_001
    bounded = [row for row in result.content["metrics"][1:] if row["low"] is not None]
    assert [row["slice"]["x"] for row in bounded] == [7, 99_999]
    for row in bounded:
        kept = x == row["slice"]["x"]
        assert row["low"] < row["value"] == approx(roc_auc_score(data["y"][kept], data["a"][kept]))


@pytest.mark.parametrize("partition_rows", [None, 60_000])
def test_one_slice_too_many_is_refused(partition_rows):
    with pytest.raises(EvalError, match=r"'x' has at least 100,001 distinct values.*100,000.*`edges`"):
        on_cpu("binary", scored(100_001, x=np.arange(100_001)), partition_rows, **ONE, metrics=["tp"], slices=["x"])


def test_a_list_is_no_slice():
    with pytest.raises(EvalError, match="'x'"):
        on_cpu("binary", scored(2, x=[[1], [2]]), **ONE, slices=["x"])


def test_a_slice_with_one_class_has_no_auc_and_says_so():
    row = row_of(on_cpu("binary", scored(50), **ONE, metrics=["auc"], slices=["y"]), slice={"y": 1})
    assert row["value"] is None and "one class" in row["note"]
