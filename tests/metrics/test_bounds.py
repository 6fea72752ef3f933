"""`error_bound` bounds the distance from the exact value."""

import numpy as np
import pytest

from metrics.cases import YS, choices, keys, rows

CURVES = ["auc", "average_precision", "recall_at_precision", "recall_at_fpr", "eer", "ks"]


def check(evaluate, task, data, metrics, coarse):
    config = {**YS, **keys(task), "weight": "w", "slices": ["site"]}
    exact = evaluate(task, data, **config, metrics=metrics).content["metrics"]
    rough = evaluate(task, data, 70, **config, metrics=[choice | coarse for choice in metrics]).content["metrics"]
    pairs = [(a, b) for a, b in zip(exact, rough, strict=True) if a["value"] is not None]
    assert any(a["value"] != b["value"] for a, b in pairs)
    for a, b in pairs:
        assert a["error_bound"] == 0
        assert abs(a["value"] - b["value"]) <= b["error_bound"] + 1e-12, (a, b)


@pytest.mark.parametrize("seed", range(8))
def test_binary_curves_over_budget(evaluate, seed):
    data, rng = rows("binary", seed, 200), np.random.default_rng(seed)
    data["s"] = (data["s"] + rng.random(200) / 10) ** rng.choice([0.05, 1, 8])
    metrics = [choice for choice in choices("binary", CURVES) if "bins" not in choice]
    check(evaluate, "binary", data, metrics, {"max_points": [2, 5, 16, 60][seed % 4]})


@pytest.mark.parametrize("bins", [1, 5, 2**21])
def test_binned_curves(evaluate, bins):
    data = rows("binary", 0, 200)
    data["s"] = data["s"] ** 12
    check(evaluate, "binary", data, [{"name": name} for name in CURVES[:2]], {"bins": bins})


@pytest.mark.parametrize("task", ["multiclass", "multilabel"])
def test_curves_of_classes_over_budget(evaluate, task):
    check(evaluate, task, rows(task, 0, 200), choices(task, CURVES[:2]), {"max_points": 8})
