"""Every metric of every task against its oracle."""

from collections import Counter
from typing import get_args

import numpy as np
import pytest
from sklearn.metrics import f1_score

import evalstream
from evalstream.config.spec import Task
from evalstream.metrics import registered
from metrics.cases import TASKS, YS, choices, close, expected, found, keys, rows, values

pytestmark = pytest.mark.filterwarnings("ignore:::sklearn")


@pytest.mark.parametrize("task", get_args(Task))
def test_every_metric_and_option_is_tested(task):
    used = {key for choice in choices(task) for key in choice} | {"max_points"}  # see test_bounds.py
    assert {choice["name"] for choice in choices(task)} == set(registered(task))
    assert {option for metric in registered(task).values() for option in metric.options.model_fields} <= used


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(("seed", "weighted", "partition_rows"), [(0, False, None), (1, True, 23)])
def test_all_rows_slices_and_windows(evaluate, task, seed, weighted, partition_rows):
    data, metrics = rows(task, seed), choices(task)
    config = {**YS, **keys(task), "weight": "w" if weighted else None, "metrics": metrics}
    result = evaluate(task, data, partition_rows, **config, slices=["site"], window={"by": "day", "size": 2})
    places = [({}, slice(None)), ({"window": 2}, data["day"] > 0)]
    places += [({"slice": {"site": site}}, data["site"] == site) for site in ("a", "rare")]
    for choice in metrics:
        for where, kept in places:
            want = expected(task, choice, data, kept, weighted)
            assert found(result, choice["as"], **where) == close(want), (choice, where)


@pytest.mark.parametrize("task", TASKS)
def test_neither_partitions_nor_other_requests_change_a_value(evaluate, task):
    data, config = rows(task, 2, 30), {**YS, **keys(task), "weight": "w", "metrics": choices(task)}
    whole = values(evaluate(task, data, **config))
    assert values(evaluate(task, data, 1, **config)) == close(whole)
    more = evaluate(task, data, 11, **config, slices=["site"], confidence={"unit": "user", "replicates": 100})
    assert values(more)[: len(whole)] == close(whole)


@pytest.mark.parametrize("task", TASKS)
def test_intervals_and_comparisons(evaluate, task):
    data, metrics = rows(task, 3, 900), choices(task)
    config = {"label": "y", "models": ["s", "t"], **keys(task), "weight": "w", "metrics": metrics}
    result = evaluate(task, data, 500, **config, confidence={"unit": "user", "replicates": 200}, slices=["day"]).content
    for table in ("metrics", "comparisons"):
        bounded = [r for r in result[table] if r["low"] is not None]
        assert {r["metric"] for r in bounded if r["slice"]} == {choice["as"] for choice in metrics}
        assert all(np.isfinite([r["low"], r["high"]]).all() and r["low"] <= r["value"] <= r["high"] for r in bounded)
        assert all(r["note"] for r in result[table] if r["low"] is None)
    own = {
        (r["model"], r["metric"], str(r["slice"]), r["class"], r.get("predicted")): r["value"]
        for r in result["metrics"]
    }
    for r in result["comparisons"]:
        new, old = (own.get((model, r["metric"], str(r["slice"]), r["class"], r.get("predicted"))) for model in "ts")
        assert None in (new, old) or r["value"] == close(new - old)


@pytest.mark.parametrize("task", TASKS[:4])
@pytest.mark.parametrize("seed", range(3))
def test_a_few_rows(evaluate, task, seed):
    """One class, one row, no prediction of a class: whatever is undefined is null."""
    data = {name: column[: seed + 1] for name, column in rows(task, seed).items()}
    result = evaluate(task, data, **YS | keys(task), metrics=choices(task))
    for choice in choices(task):
        assert found(result, choice["as"]) == close(expected(task, choice, data)), choice


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.uint8, np.int64, np.bool_])
def test_score_types(dtype):
    """Scores count as stored. These metrics round nothing to the scores' type."""
    for task, names in [
        ("binary", ["auc", "eer", "f1", "brier", "gauc"]),
        ("multiclass", ["accuracy", "kappa"]),
        ("multilabel", ["hamming_loss"]),
        ("regression", None),
        ("ranking", ["ndcg"]),
    ]:
        data = rows(task, 6)
        data["s"] = (data["s"] if np.dtype(dtype).kind == "f" else abs(data["s"] + 0.2).round()).astype(dtype)
        config = {"task": task, **YS, **keys(task), "metrics": choices(task, names)}
        result = evalstream.evaluate(config | {"engine": {"device": "cpu", "partition_rows": 50}}, data)
        for choice in config["metrics"]:
            want = expected(task, choice, data | {"s": data["s"].astype(float)})
            assert found(result, choice["as"]) == close(want), choice


def test_too_many_classes_and_slices_for_a_dense_table(evaluate):
    rng = np.random.default_rng(7)
    y = rng.integers(0, 40, 300) * 20_000
    data = {"y": y, "s": np.where(rng.random(300) < 0.5, y, rng.permutation(y)), "site": np.arange(300) % 3}
    result = evaluate("multiclass", data, 110, **YS, metrics=["f1", "confusion_matrix"], slices=["site"])
    y, s = data["y"][1::3], data["s"][1::3]
    assert result.value("f1", slice={"site": 1}) == close(f1_score(y, s, average="macro"))
    assert found(result, "confusion_matrix", slice={"site": 1}) == Counter(zip(y.tolist(), s.tolist(), strict=True))


def test_mape_of_a_zero_label_is_undefined(evaluate):
    data = {"y": [0.0, 2.0, 4.0, 0.0], "s": [1.0, 3.0, 4.0, 0.0], "site": ["a", "b", "b", "c"]}
    result = evaluate("regression", data, 2, **YS, metrics=["mape", "mae"], slices=["site"], confidence={})
    assert [r["value"] for r in result.content["metrics"] if r["metric"] == "mape"] == [None, None, 0.25, None]
    assert result.content["metrics"][0]["note"] == "undefined: a label is 0"
    assert result.value("mae") == 0.5


def test_a_constant_has_no_variance_in_any_partitioning(evaluate):
    data = {"y": np.full(50, 1e9 + 0.1), "s": np.linspace(0, 1, 50), "w": np.linspace(0.1, 3, 50)}
    assert np.isnan(values(evaluate("regression", data, 7, **YS, weight="w", metrics=["r2", "pearson"]))).all()


def test_thresholds_reach_their_operating_points(evaluate):
    data = rows("binary", 4)
    metrics = [{"name": "recall_at_precision", "precision": 0.7}, {"name": "recall_at_fpr", "fpr": 0.1}, "ks"]
    precise, strict, ks = evaluate("binary", data, 50, **YS, metrics=metrics).content["metrics"]
    positive, negative = data["s"][data["y"] == 1], data["s"][data["y"] == 0]
    for record in (precise, strict):
        assert (positive >= record["threshold"]).mean() == close(record["value"])
    assert data["y"][data["s"] >= precise["threshold"]].mean() >= 0.7
    assert (negative >= strict["threshold"]).mean() <= 0.1
    assert (positive >= ks["threshold"]).mean() - (negative >= ks["threshold"]).mean() == close(ks["value"])


def test_rounded_weights_do_not_move_an_operating_point(evaluate):
    """Many points meet these targets exactly."""
    data = {"y": np.arange(200) % 2, "s": np.arange(200) / 200, "w": np.full(200, 0.1)}
    metrics = [{"name": "recall_at_precision", "precision": p, "as": f"p{p}"} for p in (0.5, 0.52, 0.55, 0.6)]
    metrics += [{"name": "recall_at_fpr", "fpr": f / 100, "as": f"f{f}"} for f in range(5, 100, 9)] + ["ks", "eer"]
    counted, weighed = (
        evaluate("binary", data, 30, **YS, weight=w, metrics=metrics).content["metrics"] for w in (None, "w")
    )
    for key in ("value", "threshold"):
        assert [r[key] for r in weighed] == close([r[key] for r in counted])


def test_gauc_of_a_group_in_several_slices(evaluate):
    data = rows("binary", 5, 300) | {"day": np.arange(300) % 2}
    (choice,) = choices("binary", ["gauc"])
    result = evaluate("binary", data, 70, **YS, metrics=[choice], slices=["day"], window={"by": "day"})
    want = close(expected("binary", choice, data, data["day"] == 1))
    assert found(result, choice["as"], slice={"day": 1}) == want
    assert found(result, choice["as"], window=1) == want
