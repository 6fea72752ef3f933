from collections import Counter
from itertools import permutations, product

import numpy as np
import pytest
from pytest import approx
from scipy.stats import chisquare

from decisions.helpers import ONE, TWO, on_cpu, scored
from evalstream import EvalError


def keys(result, name="x"):
    return [row["key"] for row in result.content["samples"][name]]


def keyed(weights):
    return scored(len(weights), key=np.arange(len(weights)), w=np.array(weights, float))


@pytest.mark.parametrize("replacement", [False, True])
def test_ordered_draws_have_the_exact_distribution(replacement):
    """Samples of different names are independent, so one run gives many."""
    weights, runs = [1, 2, 0, 5], 1500
    samples = {f"s{i}": {"size": 2, "weight": "w", "replacement": replacement} for i in range(runs)}
    result = on_cpu("binary", keyed(weights), **ONE, id="key", metrics=["tp"], samples=samples)
    seen = Counter(tuple(keys(result, name)) for name in samples)
    pairs = list(product([0, 1, 3], repeat=2) if replacement else permutations([0, 1, 3], 2))
    chances = [weights[i] / 8 * weights[j] / (8 if replacement else 8 - weights[i]) for i, j in pairs]
    assert set(seen) == set(pairs)
    assert chisquare([seen[pair] for pair in pairs], runs * np.array(chances)).pvalue > 0.001


def test_many_draws_with_replacement_follow_the_weights():
    weights = np.arange(1, 51)
    samples = {"x": {"size": 20_000, "weight": "w", "replacement": True}}
    drawn = keys(on_cpu("binary", keyed(weights), 7, **ONE, id="key", samples=samples))
    assert chisquare(np.bincount(drawn), 20_000 * weights / weights.sum()).pvalue > 0.001


@pytest.mark.parametrize("by_id", [{}, {"id": "key"}])
def test_samples_depend_on_the_seed_but_not_on_partitions_or_the_device(evaluate, by_id):
    data = keyed(np.arange(3000) % 7)
    data["a"] = data["a"].round(1)  # many rows tie for the worst
    kinds = [{}, {"weight": "w"}, {"weight": "w", "replacement": True}, {"worst": True}, {"worse": True}]
    config = {**TWO, **by_id, "metrics": ["tp"], "samples": {f"s{i}": {"size": 30, **k} for i, k in enumerate(kinds)}}
    expected = on_cpu("binary", data, **config).content["samples"]
    assert evaluate("binary", data, 450, **config).content["samples"] == expected
    assert on_cpu("binary", data, **config, seed=1).content["samples"]["s1"] != expected["s1"]


def test_rows_of_no_weight_are_never_drawn_and_a_short_sample_says_so(evaluate):
    samples = {"x": {"size": 4, "weight": "w"}, "again": {"size": 4, "weight": "w", "replacement": True}}
    result = evaluate("binary", keyed([0, 1, -0.0, 1e-200, 0]), 2, **ONE, id="key", samples=samples)
    assert (keys(result), keys(result, "again")) == ([1, 3], [1, 1, 1, 1])
    assert result.content["notes"] == ["The sample 'x' has 2 of 4 rows: no more qualify."]
    empty = evaluate("binary", keyed([0, 0]), **ONE, id="key", samples=samples)
    assert empty.content["samples"] == {"x": [], "again": []}


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
def test_a_bad_weight_is_refused_with_its_place(refusal, bad):
    message = refusal("binary", keyed([1, bad]), **ONE, samples={"x": {"size": 1, "weight": "w"}})
    assert "row 2" in message and "'w'" in message


def test_one_document_is_drawn_independently_in_each_query(evaluate):
    data = scored(1000, q=np.arange(1000) // 10, key=np.arange(1000) % 10)
    config = {**ONE, "query": "q", "id": "key", "samples": {"x": {"size": 100}}}
    whole, split = (evaluate("ranking", data, rows, **config) for rows in (None, 300))
    assert len(set(keys(whole))) == 10 and whole.content["samples"] == split.content["samples"]


RIGHT, CLOSE, WRONG = [0.9, 0.1], [0.4, 0.6], [0.1, 0.9]


@pytest.mark.parametrize(
    ("task", "label", "right", "close", "wrong", "config"),
    [
        ("binary", 1, 0.9, 0.4, 0.1, {}),
        ("multiclass", 0, RIGHT, CLOSE, WRONG, {}),
        ("multilabel", [0], RIGHT, CLOSE, WRONG, {"classes": [0, 1]}),
        ("regression", 1.0, 1.0, 1.5, -3.0, {}),
        ("text", "a b c", "a b c", "a b", "x y z", {}),
    ],
)
def test_the_worst_rows_and_those_that_got_worse(evaluate, task, label, right, close, wrong, config):
    data = {"key": [0, 1, 2, 3], "y": [label] * 4, "a": [right, wrong, right, close], "b": [close, right, wrong, close]}
    samples = {"x": {"size": 2, "worst": True, "model": "old"}, "worse": {"size": 3, "worse": True}}
    result = evaluate(task, data, 3, **TWO, **config, id="key", samples=samples)
    assert (keys(result), keys(result, "worse")) == ([1, 3], [2, 0])
    assert all(row["loss_increase"] > 0 for row in result.content["samples"]["worse"])


def test_the_worst_of_a_ranking_are_relevant_documents_ranked_low(evaluate):
    data = {"q": [1, 1, 1, 2, 2], "key": [1, 2, 3, 4, 5], "y": [0, 0, 1, 1, 0], "a": [3.0, 2, 1, 2, 1]}
    samples = {"x": {"size": 1, "worst": True, "model": "old"}, "worse": {"size": 2, "worse": True}}
    result = evaluate("ranking", data | {"b": [3.0, 2, 1, 1, 2]}, **TWO, query="q", id="key", samples=samples)
    assert (keys(result), keys(result, "worse")) == ([3], [4])


def test_the_worst_of_many_rows(evaluate):
    data = keyed(np.ones(20_000))
    result = evaluate("binary", data, 6000, **ONE, id="key", samples={"x": {"size": 25, "worst": True}})
    loss = abs(data["y"] - data["a"])
    assert keys(result) == np.argsort(-loss)[:25].tolist()
    assert result.content["samples"]["x"][0]["loss"] == approx(loss.max())


def test_text_examples_carry_their_alignments(evaluate):
    data = {"y": ["The cat sat down"], "a": ["the cat sat down now"], "b": ["the dog sat"]}
    result = evaluate("text", data, **TWO, normalize=["lowercase"], samples={"x": {"size": 1, "worse": True}})
    (row,) = result.content["samples"]["x"]
    assert row["alignment"] == [["the", "the"], ["cat", "dog"], ["sat", "sat"], ["down", None]]
    assert row["baseline_alignment"][-1] == [None, "now"]
    assert (row["y"], row["loss_increase"]) == ("The cat sat down", 1)


def test_a_random_sample_refuses_repeated_ids():
    data = {"y": np.arange(1000) % 2, "a": np.full(1000, 0.5), "key": np.arange(1000) // 10}
    with pytest.raises(EvalError, match="same `id`"):
        on_cpu("binary", data, **ONE, id="key", samples={"some": {"size": 6}})
