"""`Evaluator`: batches, windows and merging."""

import numpy as np
import pytest
from pytest import approx
from sklearn import metrics as sk

import evalstream
from evalstream import EvalError, Evaluator

AUC = {"task": "binary", "label": "y", "prediction": "s", "metrics": ["auc", "f1"]}
RNG = np.random.default_rng(0)
Y, S = RNG.integers(0, 2, (40, 50)), RNG.random((40, 50))


def fed(batches, xp=np, config=AUC, **options):
    live = Evaluator(config, **options)
    for i in batches:
        live.update({"y": xp.asarray(Y[i]), "s": xp.asarray(S[i])})
    return live


def assert_scores(live, batches):
    y, s, result = Y[batches].ravel(), S[batches].ravel(), live.result()
    assert [result.value("auc"), result.value("f1")] == approx([sk.roc_auc_score(y, s), sk.f1_score(y, s >= 0.5)])
    assert result.content["rows"] == len(y)


def test_batches_add_up_and_a_result_changes_nothing(xp, device):
    live = fed(range(20), xp)
    assert_scores(live, np.arange(20))
    for i in range(20, 40):
        live.update({"y": xp.asarray(Y[i]), "s": xp.asarray(S[i])})
    assert_scores(live, np.arange(40))
    assert live.result().content["device"] == device


def test_the_caller_may_reuse_its_buffers(xp):
    live, batch = Evaluator(AUC), {"y": xp.asarray(Y[0].copy()), "s": xp.asarray(S[0].copy())}
    for i in range(3):
        batch["y"][:], batch["s"][:] = xp.asarray(Y[i]), xp.asarray(S[i])
        live.update(batch)
    batch["s"][:] = 0
    assert_scores(live, [0, 1, 2])


def test_batches_of_different_types_are_not_narrowed():
    live = Evaluator(AUC)
    live.update({"y": np.array([False]), "s": np.array([0.5], np.float32)})
    live.update({"y": np.array([1, 0]), "s": np.array([0.5 + 1e-12, 0.25])})
    assert live.result().value("auc") == 1


def test_a_window_keeps_the_last_batches(xp):
    assert_scores(fed(range(7), xp, window=3), [4, 5, 6])
    assert_scores(fed(range(7), xp, window=3).merge(fed([10, 11], xp, window=3)), [4, 5, 6, 10, 11])


def test_merging_leaves_the_other_as_it_was(xp):
    other = fed([2, 3], xp, shard=1)
    assert_scores(fed([0, 1]).merge(other), [0, 1, 2, 3])
    assert_scores(other, [2, 3])


def test_intervals_and_samples_equal_those_of_one_run():
    config = AUC | {"confidence": {}, "samples": {"some": {"size": 9}}, "where": {"s": {"above": 0.1}}}
    live, whole = fed(range(40), config=config).result(), evalstream.evaluate(config, {"y": Y.ravel(), "s": S.ravel()})
    assert live.content["samples"] == whole.content["samples"]
    for key in ("value", "low", "high"):
        assert [row[key] for row in live.content["metrics"]] == approx([row[key] for row in whole.content["metrics"]])


@pytest.mark.parametrize(("batch", "words"), [
    ({"y": [0, 1], "s": [0.5, np.nan]}, "batch 3, row 2, column 's': nan"),
    ({"y": [1, -1], "s": [0.5, 0.5]}, "batch 3, row 2, column 'y': -1"),
    ({"y": [0, 1], "score": [0.5, 0.5]}, "'s'"),
])  # fmt: skip
@pytest.mark.parametrize("metrics", [["auc"], ["f1"]])
def test_a_bad_batch_is_refused_at_once_and_changes_nothing(xp, batch, words, metrics):
    live = fed([0, 1], xp, AUC | {"metrics": metrics})
    before = live.result().content["metrics"]
    with pytest.raises(EvalError, match=words):
        live.update({name: xp.asarray(values) for name, values in batch.items()})
    assert live.result().content["metrics"] == before


@pytest.mark.parametrize(("config", "column", "value"), [
    (AUC, "s", np.nan),
    (AUC | {"metrics": ["log_loss"]}, "s", 1.5),
    (AUC, "y", 0),
    (AUC | {"weight": "w"}, "w", -1),
    ({"task": "regression", "label": "y", "prediction": "s"}, "s", np.inf),
    ({"task": "multiclass", "label": "c", "prediction": "d", "classes": 3}, "d", 3),
    ({"task": "multiclass", "label": "y", "prediction": "y", "classes": [-1, 1]}, "y", 0),
])  # fmt: skip
def test_small_batches_that_wait_are_checked_and_counted_like_any(xp, config, column, value):
    data = {"y": 2 * Y - 1, "s": S, "w": S[::-1], "c": (3 * S).astype(int), "d": (3 * S[::-1]).astype(int)}
    config = config | {"confidence": {}, "samples": {"some": {"size": 5}}}
    live = Evaluator(config)
    for i in range(40):
        batch = {name: xp.asarray(values[i].copy()) for name, values in data.items()}
        live.update(batch)
        batch[column][7] = value
        if i % 13 == 12:
            with pytest.raises(EvalError, match=f"batch {i + 2}, row 8"):
                live.update(batch)
    whole = evalstream.evaluate(config, {name: values.ravel() for name, values in data.items()}).content
    assert live.result().content["samples"] == whole["samples"]
    for key in ("value", "low"):
        assert [row[key] for row in live.result().content["metrics"]] == approx([row[key] for row in whole["metrics"]])


def test_with_no_rows_every_value_is_undefined():
    live = fed([0])
    live.reset()
    live.update({"y": Y[0, :0], "s": S[0, :0]})
    assert [(row["value"], row["count"]) for row in live.result().content["metrics"]] == [(None, 0)] * 2


def test_what_cannot_be_merged_is_refused():
    live, sampling = fed([0]), AUC | {"samples": {"some": {"size": 3}}}
    for first, second, words in [
        (live, live, "twice"),
        (live, fed([1], config=AUC | {"positive": 0}), "positive"),
        (live, fed([1], window=2), "window"),
        (fed([0], config=sampling), fed([1], config=sampling), "shard"),
    ]:
        with pytest.raises(EvalError, match=words):
            first.merge(second)


def test_a_query_split_over_batches_is_refused():
    live = Evaluator({"task": "ranking", "query": "q", "label": "y", "prediction": "s"})
    live.update({"q": [1, 1], "y": [1, 0], "s": [0.2, 0.1]})
    with pytest.raises(EvalError, match="row 2, column 'q': 1 came in an earlier batch"):
        live.update({"q": [2, 1], "y": [1, 0], "s": [0.2, 0.9]})


def test_a_key_that_turns_into_text_is_refused():
    live, other = (Evaluator(AUC | {"slices": ["g"]}, shard=shard) for shard in (0, 1))
    live.update({"y": [0], "s": [0.5], "g": [1]})
    other.update(texts := {"y": [1], "s": [0.5], "g": ["1"]})
    for add in (lambda: live.update(texts), lambda: live.merge(other)):
        with pytest.raises(EvalError, match=r"'g'.* holds text"):
            add()
