"""Every way to write labels and predictions gives the values of the plain form, which the oracles check."""

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import feather

import evalstream
from metrics.cases import CLASSES, YS, choices, close, expected, found, keys, rows, values

NAMES = np.array(["eel", "ant", "dog", "bee", "cat"])
OF_ONE_CLASS = ["precision", "f1", "tp", "tn", "confusion_matrix", "balanced_accuracy", "kappa"]


def from_csv(tmp_path, task, columns, partition_rows=7, **config):
    lines = [",".join(f'"{cell}"' for cell in row) for row in [columns, *zip(*columns.values(), strict=True)]]
    (tmp_path / "rows.csv").write_text("\n".join(lines) + "\n")
    engine = {"device": "cpu", "partition_rows": partition_rows}
    return evalstream.evaluate({"task": task, "engine": engine, **YS, **config}, tmp_path / "rows.csv")


def plain(task, data, **config):
    return evalstream.evaluate({"task": task, "engine": {"device": "cpu"}, **YS, **keys(task), **config}, data)


@pytest.mark.parametrize(
    ("classes", "positive"),
    [([False, True], None), ([-1, 1], None), ([0.0, 1.0], None), (["ham", "spam"], "spam"), ([1, 0], 0), ([1, 2], 2)],
)
def test_binary_labels(evaluate, classes, positive):
    data, metrics = rows("binary", 0), choices("binary", ["auc", "f1"])
    order = np.argsort(-data["y"], kind="stable")  # the first partitions hold no negative
    written = {"y": np.array(classes)[data["y"][order]], "s": data["s"][order]}
    result = evaluate("binary", written, 20, **YS, positive=positive, metrics=metrics)
    assert values(result) == close(values(plain("binary", data, metrics=metrics)))


@pytest.mark.parametrize(
    ("negatives", "positives", "positive"),
    [
        (["0", "0.0", " 0", "-0.0", "0.000000000000000000e+00"], ["1", "1.0", "+1", "1.000000000000000000e+00"], None),
        (["False", "false", "FALSE"], ["True", "true", "TRUE"], None),
        (["-1", "-1.0"], ["+1", "1"], None),
        (["NA", "NA "], ["yes", " yes"], "yes"),
        (["1"], ["False"], False),
    ],
)
def test_binary_labels_in_csv(tmp_path, negatives, positives, positive):
    data, rng = rows("binary", 0), np.random.default_rng(0)
    y = [rng.choice(positives if label else negatives) for label in data["y"]]
    result = from_csv(tmp_path, "binary", {"y": y, "s": data["s"]}, positive=positive)
    assert values(result) == close(values(plain("binary", data)))


def test_binary_predictions(evaluate, tmp_path):
    data, metrics = rows("binary", 1), ["f1", "mcc"]
    y, s, words = data["y"], data["s"], np.array(["ham", "spam"])
    want = close(values(plain("binary", data, metrics=metrics)))
    forms = [
        ({"y": y, "s": np.c_[1 - s, s]}, {}),
        ({"y": y, "s": s[:, None]}, {}),
        ({"y": y, "s": s >= 0.5}, {}),
        ({"y": 1 - y, "s": np.c_[s, 1 - s]}, {"positive": 0}),
        ({"y": y, "p": 1 - s, "q": s}, {"prediction": {"columns": ["p", "q"]}}),
        ({"y": words[y], "spam": s, "ham": 1 - s}, {"prediction": {"columns": ["spam", "ham"]}, "positive": "spam"}),
        ({"y": words[y], "p_spam": s, "p": 1 - s}, {"prediction": {"columns": ["p_spam", "p"]}, "positive": "spam"}),
        ({"y": y, "s_1": 1 - s, "s_2": s}, {"prediction": {"columns": ["s_1", "s_2"]}}),
        ({"y": words[y], "s": words[1 * (s >= 0.5)]}, {"positive": "spam"}),
    ]
    for columns, config in forms:
        assert values(evaluate("binary", columns, 50, **YS | config, metrics=metrics)) == want, config
    for predicted in (words[1 * (s >= 0.5)], s):
        assert (
            values(from_csv(tmp_path, "binary", {"y": words[y], "s": predicted}, positive="spam", metrics=metrics))
            == want
        )


@pytest.mark.parametrize("partition_rows", [1, None])
def test_predicted_numbers_are_told_from_scores_by_all_rows(evaluate, refusal, partition_rows):
    config = {**YS, "positive": 0, "metrics": ["accuracy"]}
    assert values(evaluate("binary", {"y": [0, 1, 0], "s": [1.0, 0.0, 0.7]}, partition_rows, **config)) == [1]
    message = refusal("binary", {"y": [2, 1, 2], "s": [1, 1, 2]}, partition_rows, **config | {"positive": 2})
    assert "looks like a predicted class" in message


def test_aggregated_labels_equal_their_single_rows(evaluate):
    data, rng = rows("binary", 2), np.random.default_rng(2)
    total = rng.integers(0, 5, 120)
    clicks = rng.binomial(total, data["s"] * 0.8 + 0.1)
    single = {name: column.repeat(total) for name, column in data.items()}
    single["y"] = np.concatenate([np.arange(n) < k for n, k in zip(total, clicks, strict=True)])
    config = {"prediction": "s", "weight": "w", "metrics": choices("binary"), "slices": ["day"]}
    result = evaluate("binary", data | {"k": clicks, "n": total}, 50, **config, label={"positives": "k", "total": "n"})
    assert values(result) == close(values(plain("binary", single, **config)))


def test_negative_sampling_rate_scales_the_odds(evaluate):
    data, metrics = rows("binary", 3), choices("binary", ["calibration", "log_loss", "auc", "tp"])
    result = evaluate("binary", data, 50, **YS, negative_sampling_rate=0.3, metrics=metrics)
    corrected = data | {"s": 0.3 * data["s"] / (0.3 * data["s"] + 1 - data["s"])}
    for choice in metrics:
        assert found(result, choice["as"]) == close(expected("binary", choice, corrected)), choice


def test_subnormal_scores_stay_apart(evaluate):
    data = {"y": [0, 1, 0, 1], "s": np.float32([1e-42, 3e-42, 0, 2e-42]), "q": [7] * 4, "w": np.float32([1e-41] * 4)}
    result = evaluate("binary", data, **YS, weight="w", negative_sampling_rate=0.5, metrics=["auc"])
    assert (result.content["rows"], values(result)) == (4, close([1]))
    assert values(evaluate("ranking", data, **YS, query="q", metrics=["map"])) == [1]
    tags = {"y": np.array([[0, 1]]), "s": np.float32([[-1e-42, 1e-42]])}
    metrics = [{"name": "exact_match", "threshold": 0}]
    assert values(evaluate("multilabel", tags, **YS | keys("multilabel"), metrics=metrics)) == [1]


def by_index(values):
    """Turn the classes that key a dict from NAMES back into their positions."""
    index = NAMES.tolist().index
    return {key and (index(key) if isinstance(key, str) else tuple(map(index, key))): v for key, v in values.items()}


def test_named_classes(evaluate):
    data, metrics = rows("multiclass", 0), choices("multiclass", OF_ONE_CLASS)
    y, s = NAMES[data["y"]], data["s"]
    ranked = pa.array(NAMES[np.argsort(-s, kind="stable")[:, :3]].tolist())
    forms = [
        ({"s": s}, {"classes": NAMES.tolist()}),
        (dict(zip(NAMES, s.T, strict=True)), {"prediction": {"columns": NAMES.tolist()}}),
        (
            {f"p_{name}": column for name, column in zip(NAMES, s.T, strict=True)},
            {"prediction": {"columns": {name: f"p_{name}" for name in sorted(NAMES)}}, "classes": NAMES.tolist()},
        ),
        ({"s": NAMES[s.argmax(axis=1)]}, {}),
        ({"s": NAMES[s.argmax(axis=1)]}, {"classes": NAMES.tolist()}),
        ({"s": ranked}, {"prediction": {"column": "s", "ranked": True}}),
    ]
    want = plain("multiclass", data, metrics=metrics)
    for columns, config in forms:
        result = evaluate("multiclass", {"y": y, **columns}, 25, **YS | config, metrics=metrics)
        for choice in metrics:
            assert by_index(found(result, choice["as"])) == close(found(want, choice["as"])), (config, choice)


def test_ranked_lists_of_any_length(evaluate):
    data = {"y": [3, 3, 3, 3], "s": pa.array([[3], [], [1, 1, 3], [0, 3, 2, 1]])}
    metrics = [{"name": "accuracy", "k": k, "as": k} for k in (1, 2, 9)]
    result = evaluate("multiclass", data, 1, label="y", prediction={"column": "s", "ranked": True}, metrics=metrics)
    assert values(result) == [0.25, 0.5, 0.75]


def test_spellings_of_a_class(tmp_path):
    y = ["1", "2.0", " 0", "cat", "007", "NA", "2.5", "True"]
    s = ["1.000000000000000000e+00", "+2", "-0.0", "cat ", "7", "NA", "2.5", "true"]
    assert values(from_csv(tmp_path, "multiclass", {"y": y[1:], "s": s[1:]}, 2, metrics=["accuracy"])) == [6 / 7]
    assert values(from_csv(tmp_path, "multiclass", {"y": y[:2], "s": s[:2]}, 2, metrics=["accuracy"])) == [1]
    assert values(plain("multiclass", {"y": pa.array([b"a", b"b"]), "s": ["a", "b"]}, metrics=["accuracy"])) == [1]


def test_float32_classes_are_known_by_their_own_digits():
    data = {"y": np.float32([0.1, 0.2]), "s": np.float32([0.1, 0.1])}
    assert values(plain("multiclass", data, classes=[0.1, 0.2], metrics=["accuracy"])) == [0.5]


def listed(flags, classes):
    return [classes[row].tolist() for row in flags]


def test_multilabel_forms(evaluate, tmp_path):
    data, metrics = rows("multilabel", 0), ["f1", "exact_match", "hamming_loss"]
    y, s, numbers = data["y"], data["s"], np.arange(CLASSES)
    want = close(values(plain("multilabel", data, metrics=metrics)))
    named = {"classes": NAMES.tolist()}
    forms = [
        ({"y": pa.array(listed(y, numbers)), "s": s}, {}),
        ({"y": pa.array(listed(y, NAMES)), "s": pa.array(listed(s >= 0.5, NAMES))}, named),
        (
            {"y": pa.array(listed(y, numbers)), "s": pa.array(listed(s >= 0.5, numbers))},
            {"classes": CLASSES, "prediction": {"column": "s", "ranked": True}},
        ),
        ({**dict(zip(NAMES, 1 * y.T, strict=True)), "s": s}, {"label": {"columns": NAMES.tolist()}}),
    ]
    for columns, config in forms:
        assert values(evaluate("multilabel", columns, 50, **YS | config, metrics=metrics)) == want, config
    written = {"y": listed(y, NAMES), "s": listed(s >= 0.5, NAMES)}
    assert values(from_csv(tmp_path, "multilabel", written, 1, **named, metrics=metrics)) == want
    written = {**dict(zip(NAMES, y.T, strict=True)), "s": s.tolist()}
    assert values(from_csv(tmp_path, "multilabel", written, label={"columns": NAMES.tolist()}, metrics=metrics)) == want


def test_no_class_is_ever_predicted(evaluate):
    data = {"y": pa.array([["a"], []]), "s": pa.array([[], []])}
    assert values(evaluate("multilabel", data, **YS, classes=["a", "b"], metrics=["exact_match"])) == [0.5]


def test_token_lists(evaluate):
    data, metrics = rows("text", 0), ["wer", "substitutions", "insertions", "sentence_error_rate"]
    words = {name: [text.split() for text in data[name]] for name in "ys"}
    numbers = {name: [[sum(word.encode()) for word in text] for text in texts] for name, texts in words.items()}
    numbers = {"y": pa.array(numbers["y"]), "s": pa.array(numbers["s"], pa.list_(pa.int16()))}
    result = evaluate(
        "text", {name: pa.array(texts) for name, texts in words.items()}, 50, **YS, metrics=[*metrics, "cer"]
    )
    assert values(result) == close(values(plain("text", data, metrics=[*metrics, "cer"])))
    assert values(evaluate("text", numbers, 50, **YS, metrics=metrics)) == values(result)[:-1]
    assert values(
        evaluate("text", {"y": pa.array([["a"], ["b"]]), "s": pa.array([[], []])}, **YS, metrics=["wer"])
    ) == [1]


@pytest.mark.parametrize(
    ("normalize", "wer"),
    [([], 1), (["nfc"], 3 / 4), (["lowercase"], 3 / 4), (["nfc", "lowercase", "punctuation"], 1 / 4)],
)
def test_normalize(evaluate, normalize, wer):
    data = {"y": ["Good café, it's thé"], "s": ["good café its the\u0301"]}
    assert values(evaluate("text", data, **YS, normalize=normalize, metrics=["wer"])) == [wer]


def trec_files(folder):
    """Results that nobody judged, judged documents that were not retrieved, and queries in only one file."""
    data, rng = rows("ranking", 0, 200), np.random.default_rng(0)
    for i, name in enumerate("yst"):
        data[name] = np.where((rng.random(200) < 0.3) | (data["user"] == i), np.nan, data[name])
        line = "{} 0 {} {:.0f}\n" if name == "y" else "{} Q0 {} 1 {} run\n"
        present = [row for row in zip(data["user"], data["id"], data[name], strict=True) if row[2] == row[2]]
        (folder / name).write_text("".join(line.format(*row) for row in present))
    return data


def from_trec_files(folder, models, **engine):
    return evalstream.evaluate(
        {
            "task": "ranking",
            "data": {"path": folder / "y", "format": "qrels"},
            "label": "relevance",
            "models": {name: {"path": folder / name, "format": "trec_run", "column": "score"} for name in models},
            "query": "query",
            "id": "id",
            "metrics": choices("ranking"),
            "engine": engine,
        }
    )


@pytest.mark.parametrize("models", ["s", "st"])
def test_qrels_and_runs(tmp_path, models):
    data = trec_files(tmp_path)
    result = from_trec_files(tmp_path, models, device="cpu")
    for choice in choices("ranking"):
        for model in models:
            assert found(result, choice["as"], model=model) == close(expected("ranking", choice, data, model=model))


def test_qrels_and_runs_in_partitions(tmp_path, device):
    trec_files(tmp_path)
    whole = from_trec_files(tmp_path, "st", device="cpu")
    assert values(from_trec_files(tmp_path, "st", device=device, partition_rows=17)) == close(values(whole))


def test_the_negative_class_does_not_stand_in_for_the_positive():
    with pytest.raises(evalstream.EvalError, match="the positive class 'spam' has no column"):
        plain("binary", {"y": ["ham", "spam"], "s": [0.9, 0.1]}, positive="spam", prediction={"columns": {"ham": "s"}})


def joined_ranking(evaluate, folder, data, other, **config):
    """`other` has the labels `y` or the scores `s`, whichever the data lacks."""
    feather.write_feather(pa.table(other), path := folder / "other.arrow")
    side = {"label": {"path": path, "column": "y"}} if "y" in other else {"prediction": {"path": path, "column": "s"}}
    return evaluate("ranking", data, **YS | side | config, query="q", id="id", metrics=["mrr"])


def test_a_run_can_hold_the_slices_and_weights(evaluate, tmp_path):
    run = {"q": [1, 1, 2, 2], "id": [1, 2, 1, 2], "s": [0.9, 0.8] * 2, "g": [7, 7, 8, 8], "w": [1.0, 1.0, 3.0, 3.0]}
    qrels = {"q": [1, 1, 2], "id": [2, 3, 3], "y": [1, 1, 1]}
    result = joined_ranking(evaluate, tmp_path, run, qrels, slices=["g"], weight="w")
    assert {row["slice"].get("g"): row["value"] for row in result.to_dict()["metrics"]} == {None: 0.125, 7: 0.5, 8: 0}


def test_a_query_whose_judgements_are_all_dropped_is_left_out(evaluate, tmp_path):
    qrels = {"q": [1, 2], "id": [1, 1], "y": [np.nan, 1], "g": [7, 8]}
    run = {"q": [1, 1, 2, 2], "id": [1, 2, 1, 2], "s": [0.9, 0.8] * 2}
    result = joined_ranking(evaluate, tmp_path, qrels, run, slices=["g"], missing="drop")
    assert {row["slice"].get("g"): row["value"] for row in result.to_dict()["metrics"]} == {None: 1, 8: 1}


@pytest.mark.parametrize("ids", [[9, 10], [b"\xff", b"a"]])
def test_of_tied_results_the_greater_id_as_text_goes_first(ids):
    data = {"user": [1, 1], "id": pa.array(ids), "y": [0, 1], "s": [0.5, 0.5]}
    assert values(plain("ranking", data, metrics=["mrr"])) == [0.5]


def test_without_ids_the_earlier_of_tied_results_goes_first(evaluate):
    data = {"q": [1, 2, 1, 2, 1], "y": [0, 1, 0, 0, 1], "s": [0.0, 0.5, -0.0, 0.5, 0.0]}
    assert values(evaluate("ranking", data, 2, **YS, query="q", metrics=["mrr"])) == close([(1 / 3 + 1) / 2])
