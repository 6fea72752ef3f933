"""gauc over windows of several steps, where a group's rows lie in more than one."""

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

import evalstream

RNG = np.random.default_rng(0)
DATA = {
    "y": RNG.integers(0, 2, 900),
    "s": RNG.random(900).round(1),
    "user": RNG.integers(0, 25, 900),
    "w": RNG.random(900),
}
DAY = np.where(RNG.random(900) < 0.05, np.nan, RNG.choice([1, 2, 5, 6, 9, 11], 900, p=[0.3, 0.2, 0.01, 0.2, 0.19, 0.1]))
GAUC = {"label": "y", "prediction": "s", "weight": "w", "metrics": [{"name": "gauc", "group": "user"}]}


def oracle(rows):
    groups = [g for user in range(25) if len(set(DATA["y"][g := rows & (DATA["user"] == user)])) == 2]
    areas = [roc_auc_score(DATA["y"][g], DATA["s"][g], sample_weight=DATA["w"][g]) for g in groups]
    return np.average(areas, weights=[DATA["w"][g].sum() for g in groups])


@pytest.mark.parametrize(("size", "partition_rows"), [(3, None), (3, 300), (9, None)])
def test_each_window_equals_its_own_rows(evaluate, device, size, partition_rows):
    if device == "gpu" and partition_rows:
        pytest.importorskip("dask_cudf")
    window, days = {"by": "day", "size": size}, [1, 2, 5, 6, 9, 11]
    result = evaluate("binary", DATA | {"day": DAY}, partition_rows, **GAUC, window=window, confidence={})
    rows = [row for row in result.content["metrics"] if row["window"] is not None]
    assert [row["value"] for row in rows] == approx([oracle(np.isin(DAY, days[: i + 1][-size:])) for i in range(6)])
    assert all(row["low"] < row["value"] < row["high"] for row in rows)
    assert result.value("gauc") == approx(oracle(np.ones(900, bool)))


def test_runs_merge_only_over_the_same_steps(tmp_path):
    config = {"task": "binary", **GAUC, "window": {"by": "day", "size": 2}}
    data = DATA | {"day": np.nan_to_num(DAY, nan=1).astype(int) % 2}
    for name, rows in (
        ("a", DATA["user"] < 12),
        ("b", DATA["user"] >= 12),
        ("c", (DATA["user"] >= 12) & (data["day"] == 0)),
    ):
        evalstream.evaluate(config, {key: values[rows] for key, values in data.items()}, out=tmp_path / name)
    assert evalstream.merge([tmp_path / "a", tmp_path / "b"]).value("gauc", window=1) == approx(
        oracle(np.ones(900, bool))
    )
    with pytest.raises(evalstream.EvalError, match="steps"):
        evalstream.merge([tmp_path / "a", tmp_path / "c"])


def test_an_evaluator_cannot_know_the_steps():
    live = evalstream.Evaluator({"task": "binary", **GAUC, "window": {"by": "day", "size": 2}})
    with pytest.raises(evalstream.EvalError, match="use `evaluate`"):
        live.update(DATA | {"day": DAY})
