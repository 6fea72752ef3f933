from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pytest import approx

import evalstream
from decisions.helpers import ONE, TWO, scored


@pytest.fixture
def written(device, tmp_path):
    """The result, and the columns of the row files in the order of `by`."""

    def written(task, data, by=("key",), partition_rows=2, **config):
        config = {"task": task, "engine": {"device": device, "partition_rows": partition_rows}, **config}
        result = evalstream.evaluate(config, data, out=tmp_path / "out", rows=True)
        rows = pq.read_table(tmp_path / "out" / "rows").to_pylist()
        rows.sort(key=lambda row: [row[name] for name in by])
        return result, {name: [row[name] for row in rows] for name in rows[0]}

    return written


@pytest.mark.parametrize(
    ("task", "data", "config", "expected"),
    [
        ("binary", {"y": [1, 0, 1], "a": [0.75, 0.5, 0.0]}, {}, {"loss": [0.25, 0.5, 1]}),
        ("regression", {"y": [1.0, 2, 3], "a": [1.0, 0, 3.5]}, {}, {"loss": [0, 2, 0.5]}),
        (
            "multiclass",
            {"y": ["a", "b", "c"], "a": ["a", "c", "c"]},
            {},
            {"hit": [True, False, True], "loss": [0, 1, 0]},
        ),
        ("multilabel", {"y": [[0], [], [0, 1]], "a": [[1.0, 0]] * 3}, {"classes": [0, 1]}, {"loss": [0, 0.5, 0.5]}),
        (
            "ranking",
            {"q": [7, 7, 7], "y": [1, 0, 2], "a": [3.0, 2, 1]},
            {"query": "q"},
            {"q": [7, 7, 7], "rank": [1, 2, 3], "loss": [0, 0, 1]},
        ),
        (
            "text",
            {"y": ["a b c", "a", ""], "a": ["a x", "a", "b b"]},
            {"metrics": ["cer"]},
            {
                "edit_distance": [2, 0, 2],
                "reference_length": [3, 1, 0],
                "substitutions": [1, 0, 0],
                "deletions": [1, 0, 0],
                "insertions": [0, 0, 2],
            },
        ),
    ],
)
def test_each_task_writes_its_rows_results_with_their_ids(written, task, data, config, expected):
    ids = {"key": ["k1", "k2", "k3"]}
    assert written(task, data | ids, **ONE, id="key", **config)[1] == ids | expected


def test_several_models_are_told_apart(written):
    data = scored(5, key=np.arange(5))
    _, columns = written("binary", data, **TWO, id="key")
    assert list(columns) == ["key", "old.loss", "new.loss"]
    assert columns["new.loss"] == approx(abs(data["y"] - data["b"]))


def test_the_drawn_classes_are_those_that_the_metric_counted(written):
    rng, classes = np.random.default_rng(0), ["cat", "dog", "eel"]
    data = {"key": np.arange(60), "y": rng.choice(classes, 60).tolist(), "a": rng.dirichlet([1, 1, 1], 60)}
    metrics = [{"name": "sampled_accuracy", "draws": 2}]
    result, columns = written("multiclass", data, partition_rows=25, **ONE, id="key", classes=classes, metrics=metrics)
    hits = [label in drawn for label, drawn in zip(data["y"], columns["sampled_accuracy"], strict=True)]
    assert 0 < np.mean(hits) == approx(result.value("sampled_accuracy"))


def test_with_no_id_a_row_is_named_by_its_file_and_number(written, tmp_path):
    (tmp_path / "data").mkdir()
    for name, errors in (("a", [1.0, 2, 3]), ("b", [4.0, None, 6, 7])):
        pq.write_table(pa.table({"y": [0.0] * len(errors), "a": errors}), tmp_path / "data" / f"{name}.parquet")
    config = {**ONE, "missing": "drop", "where": {"a": {"at_least": 2}}}
    _, columns = written("regression", tmp_path / "data", ("file", "row"), **config)
    assert [Path(file).stem for file in columns["file"]] == ["a", "a", "b", "b", "b"]
    assert (columns["row"], columns["loss"]) == ([2, 3, 1, 3, 4], [2, 3, 4, 6, 7])


def test_row_numbers_survive_a_shuffle(written):
    data = {"q": [1, 2, 1, 2, 1], "y": [1] * 5, "a": [1.0, 2, 3, 1, 2]}
    _, columns = written("ranking", data, ("row",), **ONE, query="q")
    assert (columns["row"], columns["rank"]) == ([1, 2, 3, 4, 5], [3, 1, 1, 2, 2])


def test_a_second_run_leaves_no_rows_of_the_first(written):
    written("binary", scored(9, key=np.arange(9)), **ONE, id="key")
    assert written("binary", scored(2, key=np.arange(2)), **ONE, id="key")[1]["key"] == [0, 1]


def test_rows_need_a_folder():
    with pytest.raises(evalstream.EvalError, match="--out"):
        evalstream.evaluate({"task": "binary", **ONE}, scored(2), rows=True)
