import numpy as np
from pytest import approx

from decisions.helpers import TWO, on_cpu, row_of, rows_of, scored


def test_every_model_is_compared_with_the_baseline():
    data = scored(200) | {"c": np.full(200, 0.9)}
    result = on_cpu("binary", data, label="y", models={"a": "a", "b": "b", "c": "c"}, baseline="b", metrics=["auc"])
    assert [(row["model"], row["baseline"]) for row in result.content["comparisons"]] == [("a", "b"), ("c", "b")]
    for row in result.content["comparisons"]:
        assert row["value"] == approx(result.value("auc", row["model"]) - result.value("auc", "b"))
        assert (row["low"], row["high"], row["p_value"]) == (None, None, None)


def test_worse_slices_are_those_that_got_worse_the_surest_first(evaluate):
    x = np.arange(8000) % 20
    data = scored(8000, x=x)
    data["b"] = np.select([x == 3, x == 11, x == 15], [np.full(8000, 0.5), 1 - data["a"], data["y"]], data["b"])
    config = {"metrics": ["auc", "brier", "calibration"], "slices": ["x"], "confidence": {"replicates": 200}}
    result = evaluate("binary", data, **TWO, **config)
    assert [row["slice"]["x"] for row in rows_of(result, "worse_slices", metric="auc")] == [11, 3]
    assert rows_of(result, "worse_slices", metric="brier")[0]["slice"] == {"x": 11}
    assert not rows_of(result, "worse_slices", metric="calibration"), "it has no direction"
    assert not rows_of(result, "worse_slices", slice={"x": 15}), "that one got better"
    for row in rows_of(result, "comparisons", metric="auc")[1:]:
        assert row["p_corrected"] == approx(min(1, 20 * row["p_value"]))


def test_rounding_is_no_difference(evaluate):
    data = scored(2000)
    data["b"] = np.nextafter(data["a"], data["y"])
    row = row_of(evaluate("binary", data, **TWO, metrics=["log_loss"], confidence={}), "comparisons")
    assert (row["value"], row["low"], row["high"], row["p_value"]) == (0, 0, 0, 1)


def test_noise_too_fine_for_the_score_levels_is_not_called_a_difference():
    data = scored(100_000, x=np.arange(100_000) % 200)
    data["b"] = data["a"] + 1e-5 * np.random.default_rng(1).standard_normal(100_000)
    config = {"metrics": ["auc", "average_precision"], "slices": ["x"], "confidence": {"replicates": 200}}
    result = on_cpu("binary", data, **TWO, **config)
    assert sum(row["value"] != 0 for row in result.content["comparisons"]) > 100
    assert result.content["worse_slices"] == []


def test_a_difference_from_an_undefined_value_is_undefined():
    data = scored(200) | {"a": np.zeros(200)}
    row = row_of(on_cpu("binary", data, **TWO, metrics=["precision"], confidence={}), "comparisons")
    assert (row["value"], row["low"], row["p_value"]) == (None, None, None) and "undefined" in row["note"]
