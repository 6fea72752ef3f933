"""`score`: one metric of two arrays, with the task inferred."""

import math

import numpy as np
import pytest
from pytest import approx
from sklearn import metrics as sk

from evalstream import EvalError, score

RNG = np.random.default_rng(0)
Y, P, W = RNG.integers(0, 2, 400), RNG.random(400), RNG.random(400)
CLASS, GUESS, SCORES = RNG.integers(0, 5, 400), RNG.integers(0, 5, 400), RNG.dirichlet(np.ones(5), 400)
TAGS, HARD, TWO = RNG.integers(0, 2, (400, 5)), (P > 0.4).astype(np.int64), np.stack([1 - P, P], axis=1)


@pytest.mark.parametrize(("metric", "label", "prediction", "options", "want"), [
    ("auc", Y, P, {}, sk.roc_auc_score(Y, P)),
    ("auc", Y, TWO, {}, sk.roc_auc_score(Y, P)),
    ("auc", Y, CLASS, {}, sk.roc_auc_score(Y, CLASS)),
    ("auc", Y + 1, P, {"positive": 1}, sk.roc_auc_score(1 - Y, P)),
    ("auc", CLASS, SCORES, {}, sk.roc_auc_score(CLASS, SCORES, multi_class="ovr")),
    ("auc", TAGS, SCORES, {}, sk.roc_auc_score(TAGS, SCORES)),
    ("f1", Y, P, {"threshold": 0.3}, sk.f1_score(Y, P >= 0.3)),
    ("f1", Y, HARD, {}, sk.f1_score(Y, HARD)),
    ("f1", Y, HARD, {"average": "macro"}, sk.f1_score(Y, HARD, average="macro")),
    ("f1", CLASS, GUESS, {}, sk.f1_score(CLASS, GUESS, average="macro")),
    ("f1", CLASS, GUESS, {"classes": 5, "average": "none"}, dict(enumerate(sk.f1_score(CLASS, GUESS, average=None)))),
    ("accuracy", CLASS, GUESS.astype(float), {}, sk.accuracy_score(CLASS, GUESS)),
    ("accuracy", Y, 9 * TWO, {}, sk.accuracy_score(Y, P > 0.5)),
    ("accuracy", CLASS, SCORES, {"k": 2}, sk.top_k_accuracy_score(CLASS, SCORES, k=2)),
    ("accuracy", CLASS, np.argsort(-SCORES), {"k": 2, "ranked": True}, sk.top_k_accuracy_score(CLASS, SCORES, k=2)),
    ("confusion_matrix", Y, HARD, {}, dict(np.ndenumerate(sk.confusion_matrix(Y, HARD)))),
    ("rmse", W, P, {}, sk.root_mean_squared_error(W, P)),
], ids=lambda value: value if isinstance(value, str) else "")  # fmt: skip
def test_the_task_follows_from_the_arrays(xp, metric, label, prediction, options, want):
    assert score(metric, xp.asarray(label), xp.asarray(prediction), **options) == approx(want, rel=1e-12)


def test_weights_groups_and_queries_are_arrays(xp):
    y, p, w, group = map(xp.asarray, (Y, P, W, np.arange(400) // 40))
    rows = Y.reshape(10, 40), P.reshape(10, 40)
    assert score("auc", y, p, weight=w) == approx(sk.roc_auc_score(Y, P, sample_weight=W))
    assert score("gauc", y, p, group=group) == approx(np.mean(list(map(sk.roc_auc_score, *rows))))
    assert score("ndcg", y, p, query=group, k=5) == approx(sk.ndcg_score(*rows, k=5))


def test_lists_and_texts():
    assert score("wer", ["a b", "c d"], ["A b", "c"], normalize=["lowercase"]) == 0.25
    assert score("accuracy", ["cat", "dog"], ["cat", "cat"]) == 0.5
    assert score("recall", ["spam", "ham", "spam"], ["spam", "spam", "ham"], positive="spam") == 0.5
    assert math.isnan(score("auc", [1, 1], [0.2, 0.3]))


def test_torch_tensors(device):
    torch = pytest.importorskip("torch")
    where = "cuda" if device == "gpu" else "cpu"
    scores = torch.tensor(P, device=where, requires_grad=True)
    assert score("auc", torch.tensor(Y, device=where), scores) == approx(sk.roc_auc_score(Y, P))


def test_large_host_arrays_give_the_same_on_all_cores():
    copies = 3000
    assert score("auc", np.tile(Y, copies), np.tile(P, copies)) == approx(score("auc", Y, P), rel=1e-12)
    counts = score("tp", np.tile(CLASS, copies), np.tile(GUESS, copies))
    assert counts == {label: copies * count for label, count in score("tp", CLASS, GUESS).items()}


@pytest.mark.parametrize(("arguments", "options", "words"), [
    (("acuracy", Y, P), {}, "Did you mean 'accuracy'"),
    (("auc", Y, P), {"bin": 3}, "Did you mean 'bins'"),
    (("auc", Y, P), {"sample_weight": W}, "Did you mean 'weight'"),
    (("auc", Y, P[1:]), {}, "'label' has 400 rows, 'prediction' has 399"),
    (("auc", Y, None), {}, "prediction: expected an array"),
    (("auc", [0, 1], [0.5, math.nan]), {}, "row 2, column 'prediction': nan"),
    (("auc", P, Y), {}, "swapped"),
    (("accuracy", SCORES, CLASS), {}, "The labels come first"),
    (("auc", Y[:0], P[:0]), {}, "no rows"),
    (("f1", Y, P), {"threshold": {}}, "threshold"),
])  # fmt: skip
def test_bad_arguments_are_named(arguments, options, words):
    with pytest.raises(EvalError, match=words):
        score(*arguments, **options)
