import numpy as np
import pytest

from decisions.helpers import ONE, TWO, on_cpu, row_of, rows_of, scored


def with_accuracy(*slices):
    """One slice `x` for each (rows, share that model `b` gets right). Model `a` is right on 80% of each."""
    x = np.repeat(np.arange(len(slices)), [rows for rows, _ in slices])
    place = np.concatenate([np.arange(rows) / rows for rows, _ in slices])
    share = np.array([share for _, share in slices])[x]
    return {"y": np.ones(len(x), int), "a": (place < 0.8) * 1.0, "b": (place < share) * 1.0, "x": x}


def judged(data, gate, **config):
    gates = [{"metric": "accuracy", "model": "new", **gate}]
    return on_cpu("binary", data, **TWO, metrics=["accuracy"], gates=gates, **config)


def verdicts(result):
    return [row["verdict"] for row in result.content["gates"]]


@pytest.mark.parametrize(
    ("gate", "with_interval", "without"),
    [
        ({"at_least": 0.85}, "pass", "pass"),
        ({"at_least": 0.9}, "inconclusive", "pass"),
        ({"at_least": 0.91}, "inconclusive", "fail"),
        ({"at_least": 0.95}, "fail", "fail"),
        ({"at_most": 0.95}, "pass", "pass"),
        ({"at_most": 0.85}, "fail", "fail"),
        ({"at_least": 0.85, "at_most": 0.95}, "pass", "pass"),
        ({"at_least": 0.899, "at_most": 0.901}, "inconclusive", "pass"),
        ({"versus": "old", "at_least": 0.05}, "pass", "pass"),
        ({"versus": "old", "at_least": 0.1, "at_most": 0.1}, "inconclusive", "pass"),
        ({"versus": "old", "at_most": 0}, "fail", "fail"),
        ({"model": "old", "versus": "new", "at_most": -0.05}, "pass", "pass"),
        ({"at_least": 0, "min_rows": 1001}, "inconclusive", "inconclusive"),
    ],
)
def test_verdicts(gate, with_interval, without):
    data = with_accuracy((1000, 0.9))
    assert judged(data, gate, confidence={}).verdict == with_interval
    assert judged(data, gate).verdict == without


def test_a_gate_with_no_model_covers_them_all_and_the_worst_verdict_counts():
    result = judged(with_accuracy((1000, 0.9)), {"model": None, "at_least": 0.85})
    assert [(row["model"], row["verdict"]) for row in result.content["gates"]] == [("old", "fail"), ("new", "pass")]
    assert result.verdict == "fail"


def test_each_slice_is_judged_and_small_ones_are_listed_as_skipped():
    data = with_accuracy((1000, 0.95), (1000, 0.5), (1000, 0.8), (10, 1), (9, 0))
    result = judged(data, {"at_least": 0.8, "slices": "each", "min_rows": 10}, slices=["x"], confidence={})
    assert verdicts(result) == ["pass", "fail", "inconclusive", "inconclusive"]
    assert "under 20 units" in result.content["gates"][3]["note"]
    assert row_of(result, "skipped")["slice"] == {"x": 4}


@pytest.mark.parametrize(("others", "verdict"), [(0, "fail"), (200, "inconclusive")])
def test_a_failure_is_corrected_for_the_number_of_slices(others, verdict):
    data = with_accuracy((1000, 0.765), *[(100, 1)] * others)
    result = judged(data, {"at_least": 0.8, "slices": "each"}, slices=["x"], confidence={})
    assert result.content["gates"][0]["high"] < 0.8
    assert verdicts(result) == [verdict] + ["pass"] * others


def test_a_perfect_score_on_few_rows_does_not_pass_a_strict_gate():
    assert judged(with_accuracy((200, 1)), {"at_least": 0.999}, confidence={}).verdict == "inconclusive"
    assert judged(with_accuracy((5000, 1)), {"at_least": 0.999}, confidence={}).verdict == "pass"


@pytest.mark.parametrize("confidence", [None, {}])
def test_an_undefined_value_is_inconclusive(confidence):
    result = judged(with_accuracy((100, 1)), {"metric": "auc", "at_least": 0}, confidence=confidence)
    assert verdicts(result) == ["inconclusive"] and "one class" in result.content["gates"][0]["note"]


def test_a_metric_that_only_a_gate_names_is_computed_for_each_class():
    y = np.arange(300) % 3
    gates = [{"metric": {"name": "recall", "average": "none"}, "at_least": 0.9}]
    result = on_cpu("multiclass", {"y": y, "a": y % 2}, **ONE, metrics=["accuracy"], gates=gates, confidence={})
    assert [(row["class"], row["verdict"]) for row in result.content["gates"]] == [
        (0, "pass"),
        (1, "pass"),
        (2, "fail"),
    ]
    assert len(rows_of(result, metric="recall")) == 3


def test_a_gate_finds_a_metric_by_its_alias():
    metrics = ["recall", {"name": "recall", "threshold": 0, "as": "lax"}]
    gates = [{"metric": name, "at_least": 1} for name in ("lax", "recall")]
    assert verdicts(on_cpu("binary", scored(100), **ONE, metrics=metrics, gates=gates)) == ["pass", "fail"]
