"""A bad value is named by its file, row, column and value, by every metric and in any partitioning."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import evalstream
from metrics.cases import CLASSES, TASKS, YS, choices, close, keys, rows, values

ROW = 16
"""The bad row, from 0. It is the first of a partition of 8."""
NAN, INF = float("nan"), float("inf")
OF_PROBABILITIES = ["log_loss", "brier", "normalized_entropy", "calibration", "ece"]


def spoiled(task, column, value):
    """A task's rows with one cell replaced. Of a list, a float replaces one item."""
    data = {name: cells.tolist() for name, cells in rows(task, 0, 40).items()}
    data["w"] = [1.0] * 40
    if task == "multilabel":
        data["y"] = np.array(data["y"], float).tolist()
    if isinstance(data[column][ROW], list) and isinstance(value, float):
        data[column][ROW][1] = value
    else:
        data[column][ROW] = value
    return pa.table({name: pa.array(cells) for name, cells in data.items()})


def cpu_refusal(task, data, partition_rows=None, **config):
    with pytest.raises(evalstream.EvalError) as caught:
        engine = {"device": "cpu", "partition_rows": partition_rows}
        evalstream.evaluate({"task": task, "engine": engine, **YS, **keys(task), **config}, data)
    return str(caught.value)


def shown(value):
    return "null" if value is None else repr(value)


BAD = [
    *((task, column, None, None) for task in TASKS for column in "ys"),
    *((task, column, NAN, None) for task in TASKS if task != "text" for column in "ys"),
    *((task, "y", INF, None) for task in TASKS if task != "text"),
    ("binary", "y", 2, None),
    ("binary", "y", -1, None),
    ("binary", "y", 0.5, None),
    *(("binary", "s", value, OF_PROBABILITIES) for value in (1.5, -0.25, INF)),
    ("multiclass", "y", CLASSES, None),
    ("multiclass", "y", -1, None),
    ("multiclass", "y", 2**32, None),
    ("multiclass", "y", 1.5, None),
    ("multiclass", "s", [0.5, 0.5], None),
    ("multiclass", "s", [], None),
    *(("multiclass", "s", value, ["log_loss", "brier", "ece", "sampled_accuracy"]) for value in (-0.25, INF)),
    ("multiclass", "s", [0.0] * CLASSES, ["log_loss", "ece", "sampled_accuracy", "sampled_classes"]),
    ("multilabel", "y", 2.0, None),
    ("multilabel", "y", [1.0], None),
    ("multilabel", "s", [0.5], None),
    ("regression", "s", -INF, None),
    ("ranking", "y", -INF, None),
    ("ranking", "user", None, None),
]


@pytest.mark.parametrize(("task", "column", "value", "names"), BAD, ids=str)
def test_every_metric_names_the_cell(tmp_path, task, column, value, names):
    pq.write_table(spoiled(task, column, value), tmp_path / "rows.parquet")
    for i, choice in enumerate({choice["name"]: choice for choice in choices(task, names)}.values()):
        message = cpu_refusal(task, tmp_path / "rows.parquet", [8, None][i % 2], metrics=[choice])
        assert f"rows.parquet, row {ROW + 1}, column {column!r}" in message, choice
        assert shown(value) in message, choice


@pytest.mark.parametrize(("task", "column", "value", "names"), BAD, ids=str)
def test_either_device_names_the_cell(refusal, task, column, value, names):
    config = {**YS, **keys(task), "metrics": choices(task, names)}
    assert f"row {ROW + 1}, column {column!r}" in refusal(task, spoiled(task, column, value), 8, **config)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("value", [None, NAN, INF, -1.0])
def test_bad_weights(task, value):
    assert f"row {ROW + 1}, column 'w': {shown(value)}" in cpu_refusal(task, spoiled(task, "w", value), 8, weight="w")


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(("column", "value"), [("y", None), ("t", NAN), ("w", NAN), ("w", 0.0)])
def test_a_dropped_or_weightless_row_is_deleted_for_every_model(evaluate, task, column, value):
    data = spoiled(task, column, None if task == "text" and column == "t" else value)
    config = {"label": "y", "models": ["s", "t"], **keys(task), "weight": "w"}
    result = evaluate(task, data, 16, **config, missing="drop")
    assert (result.content["rows"], result.content["dropped"]) == (39, int(value != 0))
    assert values(result) == close(values(evaluate(task, data.take(np.delete(np.arange(40), ROW)), **config)))


def test_a_weightless_row_may_hold_anything(evaluate):
    data = {"y": [1, 7, None, 0], "s": [0.9, NAN, 0.1, 0.2], "w": [1, 0, 0, 2]}
    assert values(evaluate("binary", data, 1, **YS, weight="w", metrics=["auc"])) == [1]


def test_absent_hypotheses_are_deletions(evaluate, refusal):
    config = {**YS, "missing": "empty", "metrics": ["deletions", "wer"]}
    for y, s in ((["a b", "c"], [None, "c"]), ([["a", "b"], ["c"]], [None, ["c"]])):
        assert values(evaluate("text", {"y": pa.array(y), "s": pa.array(s)}, 1, **config)) == [2, 2 / 3]
        for nothing in (pa.nulls(2), np.full(2, NAN)):
            assert values(evaluate("text", {"y": pa.array(y), "s": nothing}, **config)) == [3, 1]
            assert "row 1, column 's'" in refusal("text", {"y": pa.array(y), "s": nothing}, **YS)
    assert "row 2, column 's'" in refusal("text", {"y": pa.array([[1], [2]]), "s": pa.array([[1], [None]])}, **config)


@pytest.mark.parametrize("partition_rows", [None, 4])
@pytest.mark.parametrize(
    ("task", "y", "s", "config", "cell"),
    [
        ("binary", ["a", "b", "a", "b", "c", "b", "b", "a"], [0.5] * 8, {"positive": "a"}, "'y': 'c'"),
        (
            "binary",
            ["a", "b"] * 4,
            ["a", "b", "a", "b", "c", "b", "b", "a"],
            {"positive": "a", "metrics": "f1"},
            "'s': 'c'",
        ),
        ("binary", [0, 1] * 4, ["0.1"] * 4 + ["x"] + ["0.2"] * 3, {}, "'s': 'x'"),
        ("binary", [0, 1] * 4, ["0.1"] * 4 + ["nan"] + ["0.2"] * 3, {}, "'s': 'nan'"),
        ("binary", [0, 1] * 4, [[0.4, 0.6]] * 4 + [[0.3]] + [[0.4, 0.6]] * 3, {}, "'s': [0.3]"),
        ("binary", [0, 1] * 4, [0.1] * 4 + [1.5] * 4, {"metrics": {"name": "auc", "bins": 2**24}}, "'s': 1.5"),
        ("binary", [0, 1] * 4, [[0.4, 0.6]] * 4 + [[NAN, 0.6]] * 4, {}, "'s': [nan, 0.6]"),
        ("binary", [0, 1] * 4, [0.1] * 4 + [1.5] * 4, {"negative_sampling_rate": 0.5}, "'s': 1.5"),
        ("multiclass", ["cat"] * 8, ["cat"] * 4 + ["Cat"] * 4, {}, "'s': 'Cat'"),
        ("multiclass", ["cat"] * 8, ["cat"] * 4 + ["dgo"] * 4, {"classes": ["cat", "dog"]}, "'s': 'dgo'"),
        ("multiclass", ["1"] * 8, ["1"] * 4 + ["0.73"] * 4, {}, "'s': '0.73'"),
        ("multiclass", [1] * 8, [1.0] * 4 + [INF] * 4, {}, "'s': inf"),
        ("multiclass", ["1"] * 8, ["1"] * 4 + ["True"] * 4, {}, "'s': 'True'"),
        (
            "multilabel",
            [["a"]] * 4 + [["a", "x"]] * 4,
            [["a"]] * 8,
            {"label": "y", "classes": ["a"]},
            "'y': ['a', 'x']",
        ),
        (
            "text",
            ["a"] * 4 + [""] * 4,
            ["a"] * 8,
            {"metrics": {"name": "edit_distance", "normalized": True}},
            "'y': ''",
        ),
    ],
)
def test_an_odd_value_at_the_start_of_a_partition(task, y, s, config, cell, partition_rows):
    data = {"y": pa.array(y), "s": pa.array(s)}
    assert f"row 5, column {cell}" in cpu_refusal(task, data, partition_rows, **config)


def test_partitions_that_disagree_are_refused_with_both_values():
    """Each of these partitions is sound by itself."""
    message = cpu_refusal("binary", {"y": ["a", "b", "c", "a", "b"], "s": [0.5] * 5}, 1, positive="a")
    assert all(part in message for part in ("row ", "column 'y'", "'b'", "'c'"))
    assert "column 's'" in cpu_refusal("multiclass", {"y": [0, 0], "s": pa.array([[1.0, 0], [1.0, 0, 0]])}, 1)


@pytest.mark.parametrize(("clicks", "total"), [(5, 0), (5, 4), (-1, 4), (NAN, 4), (None, 4)])
def test_positives_lie_between_zero_and_the_total(refusal, clicks, total):
    data = {"k": pa.array([1, clicks]), "n": [2, total], "s": [0.1, 0.2]}
    assert "row 2, column 'k'" in refusal("binary", data, label={"positives": "k", "total": "n"}, prediction="s")


def test_a_negative_subnormal_is_no_probability(refusal):
    data = {"y": [0, 1], "s": np.float32([0.5, -1e-42])}
    for metric in ("log_loss", {"name": "auc", "bins": 2**24}):
        assert "row 2, column 's'" in refusal("binary", data, **YS, metrics=[metric])


def test_nan_scores_in_a_joined_run(tmp_path):
    pq.write_table(pa.table({"user": [1, 1], "id": [1, 2], "y": [0, 1]}), tmp_path / "qrels.parquet")
    pq.write_table(pa.table({"user": [1, 1], "id": [1, 2], "s": [NAN, 0.5]}), tmp_path / "run.parquet")
    config = {"prediction": {"path": tmp_path / "run.parquet", "column": "s"}, "metrics": ["mrr"]}
    assert "run.parquet, row 1, column 's': nan" in cpu_refusal("ranking", tmp_path / "qrels.parquet", **config)
    config |= {"task": "ranking", "label": "y", **keys("ranking"), "missing": "drop", "engine": {"device": "cpu"}}
    result = evalstream.evaluate(config, tmp_path / "qrels.parquet")
    assert (result.content["dropped"], values(result)) == (1, [1])


WRONG_TYPES = {
    "record": pa.array([{"a": 1}] * 40),
    "nested": pa.array([[[1, 2]]] * 40),
    "records": pa.array([[{"a": 1}]] * 40),
    "map": pa.array([[("a", 1)]] * 40, pa.map_(pa.string(), pa.int8())),
    "nulls": pa.nulls(40),
    "time": pa.array(np.arange(40).astype("datetime64[D]")),
    "words": pa.array(["x", "y", "z", "w"] * 10),
    "bytes": pa.array([b"x", b"y", b"z", b"w"] * 10),
    "lists": pa.array([["x", "y"], ["z"]] * 20),
}


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("column", ["y", "s", "w"])
def test_columns_of_the_wrong_type(task, column):
    data = spoiled(task, "w", 1.0)
    for kind, cells in WRONG_TYPES.items():
        if task == "text" and column != "w" and kind == "words":
            continue
        changed = data.set_column(data.column_names.index(column), column, cells)
        message = cpu_refusal(task, changed, weight="w", metrics=choices(task))
        assert "row " in message and (f"column {column!r}" in message or task == "text"), kind


@pytest.mark.parametrize("column", ["user", "id"])
def test_a_list_is_no_key(column):
    data = {"y": [0, 1], "s": [0.5, 0.5], "user": [1, 1], "id": [1, 2], column: pa.array([[1], [2]])}
    assert f"row 1, column {column!r}: [1]" in cpu_refusal("ranking", data)


@pytest.mark.parametrize(
    ("config", "advice"),
    [
        ({"metrics": ["logloss"]}, "Did you mean 'log_loss'?"),
        ({"metrics": ["wer"]}, "belongs to the text task"),
        ({"metrics": [{"name": "f1", "treshold": 0.2}]}, "Did you mean 'threshold'?"),
        ({"metrics": [{"name": "recall_at_fpr"}]}, "fpr: this key is required"),
        ({"metrics": [{"name": "ece", "bins": 0}]}, "bins"),
        ({"metrics": ["f1", {"name": "f1", "threshold": 0.2}]}, "`as:`"),
        ({"gates": [{"metric": "acu", "at_least": 0.5}]}, "Did you mean 'auc'?"),
    ],
)
def test_unknown_metrics_and_options(config, advice):
    assert advice in cpu_refusal("binary", {"y": [0], "s": [0.5]}, **config)
