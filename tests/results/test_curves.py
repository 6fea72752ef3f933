import numpy as np
import pytest
from sklearn.metrics import precision_recall_curve, roc_auc_score, roc_curve

from evalstream import EvalError

BINARY = {"label": "y", "prediction": "s", "metrics": ["auc"]}


def rows(count, dtype=np.float32):
    rng = np.random.default_rng(count)
    score = rng.beta(0.6, 4, count).astype(dtype)
    return {"y": (rng.random(count) < score).astype(np.int8), "s": score}


def test_a_short_curve_is_scikit_learns(evaluate):
    data = rows(300)
    data["s"] = data["s"].round(2)
    result = evaluate("binary", data, **BINARY)
    roc, pr = result.curve("roc"), result.curve("pr")
    expected = roc_curve(data["y"], data["s"], drop_intermediate=False)
    np.testing.assert_allclose([roc["fpr"], roc["tpr"], roc["threshold"]], expected)
    precision, recall, thresholds = precision_recall_curve(data["y"], data["s"])
    expected = precision[-2::-1], recall[-2::-1], thresholds[::-1]
    np.testing.assert_allclose([pr["precision"], pr["recall"], pr["threshold"]], expected)


@pytest.mark.parametrize("partition_rows", [None, 30_000])
def test_a_long_curve_keeps_exact_points_and_a_fine_top(evaluate, partition_rows):
    data = rows(100_000)
    roc = evaluate("binary", data, partition_rows, **BINARY).curve()
    assert 200 < len(roc["fpr"]) < 600
    for key, label in (("fpr", 0), ("tpr", 1)):
        scores = np.sort(data["s"][data["y"] == label])
        np.testing.assert_allclose(roc[key], 1 - np.searchsorted(scores, roc["threshold"]) / len(scores), atol=1e-12)
    assert roc["threshold"][1:9].tolist() == np.sort(data["s"])[:-9:-1].tolist()
    assert (roc["fpr"][-1], roc["tpr"][-1]) == (1, 1)
    assert np.trapezoid(roc["tpr"], roc["fpr"]) == pytest.approx(roc_auc_score(data["y"], data["s"]), abs=1e-4)


@pytest.mark.parametrize("count", [200, 100_000])
def test_calibration_bins_cover_the_rows_with_their_rates(evaluate, count):
    data = rows(count)
    bins = evaluate("binary", data, **BINARY).curve("calibration")
    assert bins["weight"].sum() == count
    assert 10 <= len(bins["weight"]) <= 20
    for lowest, highest, score, rate, weight in zip(*bins.values(), strict=True):
        inside = (data["s"] >= lowest) & (data["s"] <= highest)
        assert inside.sum() == weight
        assert rate == pytest.approx(data["y"][inside].mean())
        assert score == pytest.approx(data["s"][inside].mean(), abs=0.0025)


def test_weights_count(on_cpu):
    data = rows(400, np.float64) | {"w": np.random.default_rng(1).uniform(0.1, 3, 400)}
    roc = on_cpu(data, task="binary", weight="w", **BINARY).curve()
    fpr, tpr, _ = roc_curve(data["y"], data["s"], sample_weight=data["w"], drop_intermediate=False)
    np.testing.assert_allclose([roc["fpr"], roc["tpr"]], [fpr, tpr])


def test_each_class_has_its_curve(evaluate):
    rng = np.random.default_rng(2)
    label, scores = rng.choice(["a", "b", "c"], 900), {name: rng.random(900, np.float32) for name in "abc"}
    result = evaluate(
        "multiclass", {"y": label, **scores}, label="y", prediction={"columns": [*"abc"]}, metrics=["auc"]
    )
    for name in "abc":
        roc = result.curve(class_=name)
        assert roc["tpr"] == pytest.approx([(scores[name][label == name] >= t).mean() for t in roc["threshold"]])
    with pytest.raises(EvalError, match="no class None"):
        result.curve()


def test_bins_give_their_lower_edges_unless_an_exact_curve_is_there_too(on_cpu):
    data, binned = {"y": [0, 1, 0, 1], "s": [0.1, 0.3, 0.6, 0.9]}, {"name": "auc", "bins": 4, "as": "rough"}
    rough = on_cpu(data, task="binary", **BINARY | {"metrics": [binned]})
    assert rough.curve()["threshold"].tolist() == [np.inf, 0.75, 0.5, 0.25, 0]
    with pytest.raises(EvalError, match="exact"):
        rough.curve("calibration")
    both = on_cpu(data, task="binary", **BINARY | {"metrics": ["auc", binned]})
    assert both.curve()["threshold"].tolist() == [np.inf, 0.9, 0.6, 0.3, 0.1]


@pytest.mark.parametrize(
    ("y", "s", "metric", "kind", "cause"),
    [
        ([1, 1], [0.1, 0.2], "auc", "roc", "both classes"),
        ([0, 0], [0.1, 0.2], "auc", "pr", "a positive"),
        ([0, 1], [-np.inf, 3.0], "auc", "calibration", "from 0 to 1"),
        ([0, 1], [0.1, 0.2], "f1", "roc", "such as auc"),
        ([0, 1], [0.1, 0.2], "auc", "rok", "Did you mean 'roc'"),
    ],
)
def test_a_missing_curve_says_why(on_cpu, y, s, metric, kind, cause):
    with pytest.raises(EvalError, match=cause):
        on_cpu({"y": y, "s": s}, task="binary", **BINARY | {"metrics": [metric]}).curve(kind)
