import numpy as np
import pytest
from pytest import approx
from scipy import stats
from sklearn.metrics import average_precision_score

from decisions.helpers import ONE, TWO, assert_alike, on_cpu, row_of, rows_of, scored, width
from evalstream import EvalError


def delong_error(y, *scores):
    """The standard error of one AUC, or of the difference of two."""
    variance = 0
    for side in (y == 1, y == 0):
        places = [(stats.rankdata(score)[side] - stats.rankdata(score[side])) / (~side).sum() for score in scores]
        variance += (places[0] - sum(places[1:])).var(ddof=1) / side.sum()
    return variance**0.5


@pytest.mark.parametrize(
    "transform",
    [lambda p: p, lambda p: 40 * np.log(p / (1 - p)), lambda p: 1 - (1 - p) ** 8, lambda p: (p * 999).astype(np.int64)],
    ids=["probabilities", "logits", "saturated", "integers"],
)
def test_auc_intervals_and_their_difference_are_as_wide_as_delongs(evaluate, transform):
    data = scored(3000)
    y, a, b = data["y"], transform(data["a"]), transform(0.8 * data["a"] + 0.2 * data["b"])
    result = evaluate("binary", {"y": y, "a": a, "b": b}, **TWO, metrics=["auc"], confidence={})
    assert width(row_of(result, model="old")) == approx(3.92 * delong_error(y, a), rel=0.12)
    assert width(row_of(result, "comparisons")) == approx(3.92 * delong_error(y, a, b), rel=0.12)


def test_curve_intervals_keep_their_width_in_many_slices_with_rare_positives(evaluate):
    rng = np.random.default_rng(0)
    y, x = rng.random(600_000) < 0.03, np.arange(600_000) % 300
    score = 1 / (1 + np.exp(4 - 1.5 * y - rng.standard_normal(len(y))))
    config = {"metrics": ["auc", "average_precision"], "slices": ["x"], "confidence": {"replicates": 200}}
    result = evaluate("binary", {"y": y, "a": score, "x": x}, **ONE, **config)
    for metric in config["metrics"]:
        rows = rows_of(result, metric=metric)[1:]
        scatter = np.std([row["value"] for row in rows], ddof=1)
        assert np.mean([width(row) for row in rows]) == approx(3.92 * scatter, rel=0.15)
    assert rows[5]["value"] == approx(average_precision_score(y[x == 5], score[x == 5]))


@pytest.mark.parametrize("level", [0.8, 0.99])
def test_a_mean_has_students_interval_and_a_difference_the_paired_test(level):
    rng = np.random.default_rng(1)
    a = rng.standard_normal(400)
    b = a + 0.01 + 0.1 * rng.standard_normal(400)
    config = {"metrics": ["mean_error"], "confidence": {"level": level, "replicates": 5000}}
    result = on_cpu("regression", {"y": np.zeros(400), "a": a, "b": b}, **TWO, **config)
    alone, paired = stats.ttest_1samp(a, 0).confidence_interval(level), stats.ttest_rel(b, a)
    assert width(row_of(result, model="old")) == approx(alone.high - alone.low, rel=0.1)
    row, expected = row_of(result, "comparisons"), paired.confidence_interval(level)
    assert width(row) == approx(expected.high - expected.low, rel=0.1)
    assert stats.norm.isf(row["p_value"] / 2) == approx(abs(paired.statistic), rel=0.1)


@pytest.mark.parametrize("unit", [{}, {"id": "key"}, {"confidence": {"unit": "user"}}])
def test_partitioning_changes_no_interval(evaluate, unit):
    rng = np.random.default_rng(2)
    # Later partitions bring more slices, so that buckets and levels must shrink in the merge.
    x = np.concatenate([np.arange(3000) // 1000, np.arange(3, 303)])
    data = scored(3300, x=x, key=rng.permutation(3300), user=rng.integers(0, 200, 3300), w=rng.random(3300))
    config = {**TWO, "weight": "w", "metrics": ["auc", "f1", "ece", "ks"], "slices": ["x"], "confidence": {}, **unit}
    whole, split = (evaluate("binary", data, rows, **config) for rows in (None, 800))
    assert row_of(whole, "comparisons", metric="auc", slice={"x": 2})["p_value"] > 0
    assert_alike(whole, split)
    assert_alike(whole, on_cpu("binary", data, **config))


@pytest.mark.parametrize(
    ("task", "metrics"),
    [
        ("binary", ["auc", "log_loss", "recall", "ece"]),
        ("multiclass", ["accuracy", "f1", "confusion_matrix"]),
        ("regression", ["r2", "mae"]),
    ],
)
def test_slices_change_no_overall_value_or_interval(evaluate, task, metrics):
    data = scored(30_000, x=np.arange(30_000) % 2)
    data["a"] = (data["a"] * 3).astype(np.int64) if task == "multiclass" else data["a"]
    bare, sliced = (evaluate(task, data, **ONE, metrics=metrics, confidence={}, slices=by) for by in ([], ["x"]))
    for mine, theirs in zip(bare.content["metrics"], rows_of(sliced, slice={}), strict=True):
        assert [mine[key] for key in ("value", "low", "high")] == approx([theirs[k] for k in ("value", "low", "high")])


@pytest.mark.parametrize("partition_rows", [None, 9000])
@pytest.mark.parametrize("key", [{"id": "user"}, {"confidence": {"unit": "user"}}])
def test_twenty_units_get_an_interval_and_nineteen_do_not(evaluate, key, partition_rows):
    """So many slices have 256 buckets each, and in half of them two units share one."""
    x = np.repeat(np.arange(600), [19, 20] * 300)
    data = scored(2 * len(x), x=np.tile(x, 2), user=np.tile(np.arange(len(x)), 2))
    config = {"metrics": ["accuracy"], "slices": ["x"], "confidence": {"replicates": 100}, **key}
    rows = evaluate("binary", data, partition_rows, **ONE, **config).content["metrics"][1:]
    assert [row["note"] for row in rows] == ["no interval: under 20 units", None] * 300
    assert [row["low"] is None for row in rows] == [True, False] * 300


@pytest.mark.parametrize("unit", ["row", "user"])
@pytest.mark.parametrize("positives", [19, 20])
def test_metrics_of_both_classes_need_twenty_units_of_each(unit, positives):
    data = scored(500, user=np.arange(500)) | {"y": np.arange(500) < positives}
    result = on_cpu("binary", data, 90, **ONE, metrics=["auc", "accuracy"], confidence={"unit": unit})
    assert row_of(result, metric="accuracy")["low"] is not None
    assert row_of(result, metric="auc")["note"] == (
        None if positives == 20 else "no interval: under 20 units of one class"
    )


@pytest.mark.parametrize(("rows", "bounded"), [(19, False), (20, True)])
def test_a_pre_aggregated_row_is_one_unit(evaluate, rows, bounded):
    data = scored(rows, clicks=np.arange(rows) + 1, views=np.full(rows, 100))
    label = {"positives": "clicks", "total": "views"}
    result = evaluate("binary", data, label=label, prediction="a", metrics=["auc"], confidence={})
    assert (row_of(result)["low"] is not None) == bounded


@pytest.mark.parametrize("wrong", [0, 1, 30])
def test_a_share_is_at_least_as_wide_as_wilsons_on_its_rows(wrong):
    data = {"y": np.ones(60, int), "a": (np.arange(60) >= wrong) * 1.0, "w": np.full(60, 1000.0)}
    row = row_of(on_cpu("binary", data, **ONE, weight="w", metrics=["accuracy"], confidence={}))
    wilson = stats.binomtest(60 - wrong, 60).proportion_ci(method="wilson")
    assert 0 <= row["low"] <= wilson.low + 1e-12 and wilson.high - 1e-12 <= row["high"] <= 1
    assert row["low"] <= row["value"] <= row["high"] and width(row) < 1.25 * (wilson.high - wilson.low)


def test_a_perfect_auc_is_not_certain():
    y = np.arange(100) % 2
    row = row_of(on_cpu("binary", {"y": y, "a": y * 1.0}, **ONE, metrics=["auc"], confidence={}))
    assert 0.9 < row["low"] < 0.99 and row["high"] == 1


def test_a_value_that_is_often_undefined_gets_no_interval():
    data = scored(200) | {"a": (np.arange(200) == 0) * 1.0}
    row = row_of(on_cpu("binary", data, **ONE, metrics=["precision"], confidence={}))
    assert row["value"] is not None and row["low"] is None and "undefined in too many" in row["note"]


def test_a_slice_whose_scores_share_a_level_gets_no_curve_interval():
    data = scored(20_000, x=np.arange(20_000) < 500)
    data["a"][:500] = 0.3 + 1e-9 * data["a"][:500]
    result = on_cpu("binary", data, **ONE, metrics=["auc"], slices=["x"], confidence={"replicates": 100})
    assert "too close together" in row_of(result, slice={"x": True})["note"]
    assert row_of(result, slice={"x": False})["low"] is not None


def test_each_class_has_its_own_interval_beside_a_slice_that_has_none(evaluate):
    rng = np.random.default_rng(3)
    y, x = rng.integers(0, 3, 3005), (np.arange(3005) >= 5) * 1
    scores = rng.random((3005, 3)) + 0.3 * np.eye(3)[y]
    metrics = [{"name": name, "average": "none"} for name in ("auc", "recall")]
    result = evaluate("multiclass", {"y": y, "a": scores, "x": x}, **ONE, metrics=metrics, slices=["x"], confidence={})
    assert {row["low"] for row in rows_of(result, slice={"x": 0})} == {None}
    for row in rows_of(result, slice={"x": 1}):
        own, value = y[5:] == row["class"], row["value"]
        binomial = (value * (1 - value) / own.sum()) ** 0.5
        error = delong_error(own, scores[5:, row["class"]]) if row["metric"] == "auc" else binomial
        assert width(row) == approx(3.92 * error, rel=0.15)


def test_ranking_resamples_queries():
    data = scored(2000, q=np.arange(2000) // 10)
    result = on_cpu("ranking", data, **ONE, query="q", metrics=[{"name": "hit_rate", "k": 1}], confidence={})
    row = row_of(result)
    assert result.content["confidence"]["unit"] == "q"
    assert width(row) == approx(3.92 * (row["value"] * (1 - row["value"]) / 200) ** 0.5, rel=0.15)


def test_text_has_no_default_unit():
    with pytest.raises(EvalError, match="unit"):
        on_cpu("text", {"y": ["a"], "a": ["b"]}, **ONE, confidence={})


@pytest.mark.parametrize(
    "values",
    [
        np.array([0.25]),
        np.array([-np.inf, -3, -0.0, 0.0, 0.5, 1, 1 + 1e-15, 1e300, np.inf]),
        np.array([-1e-42, 0, 1e-44, 1e-40, 0.5], np.float32),
    ],
    ids=["constant", "extreme", "subnormal"],
)
def test_score_levels_keep_the_order_of_any_scores(evaluate, values):
    rng = np.random.default_rng(4)
    place = rng.integers(0, len(values), 1000)
    y, score = (rng.random(1000) < (place + 1) / (len(values) + 1)) * 1, values[place]
    row = row_of(evaluate("binary", {"y": y, "a": score}, 400, **ONE, metrics=["auc"], confidence={}))
    assert width(row) == approx(3.92 * delong_error(y, score), rel=0.12, abs=1e-12)


def test_a_curve_beyond_its_budget_keeps_its_interval(evaluate):
    data = scored(2000)
    metrics = ["auc", {"name": "auc", "max_points": 200, "as": "coarse"}, {"name": "auc", "bins": 200, "as": "binned"}]
    result = evaluate("binary", data, 700, **ONE, metrics=metrics, confidence={})
    assert row_of(result, metric="coarse")["error_bound"] > 0
    assert [width(row) for row in result.content["metrics"]] == approx(
        [width(row_of(result, metric="auc"))] * 3, rel=0.05
    )
