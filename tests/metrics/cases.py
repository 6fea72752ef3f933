"""Seeded rows for each task, and every metric with each of its options."""

from types import SimpleNamespace

import numpy as np
import pytest

import evalstream
from metrics.oracles import ORACLES

CLASSES = 5
TASKS = list(ORACLES)
YS = {"label": "y", "prediction": "s"}

_AVERAGES = [{"average": average} for average in ("macro", "micro", "weighted", "none")]
_OVER_CLASSES = {
    "auc": _AVERAGES,
    "average_precision": _AVERAGES,
    "precision": [*_AVERAGES, {"zero_division": 1, "over": "all"}],
    "recall": [*_AVERAGES, {"average": "none", "zero_division": 1, "over": "all"}],
    "f1": [*_AVERAGES, {"average": "macro_pr", "zero_division": 1, "over": "all"}],
}
_DRAWS = [{}, {"draws": 2}, {"draws": 3, "replacement": True}]
_OPTIONS = {
    "binary": {
        **{name: [{}, {"threshold": 0.3}] for name in ("precision", "tp")},
        **{name: [{}, {"bins": 7}] for name in ("auc", "average_precision", "ece")},
        "gauc": [{"group": "user"}],
        "recall_at_precision": [{"precision": 0.613}, {"precision": 1}],
        "recall_at_fpr": [{"fpr": 0.213}, {"fpr": 0}],
    },
    "multiclass": {
        **_OVER_CLASSES,
        "accuracy": [{}, {"k": 2}, {"k": 9}],
        "ece": [{}, {"bins": 4}],
        "sampled_accuracy": _DRAWS,
        "sampled_classes": _DRAWS,
    },
    "multilabel": {
        **_OVER_CLASSES,
        "precision": [*_OVER_CLASSES["precision"], {"threshold": [0.2, 0.9, 0.5, 0.3, 0.6]}],
        "exact_match": [{}, {"threshold": 0}],
    },
    "text": {"edit_distance": [{}, {"normalized": True}]},
    "ranking": {name: [{}, {"k": 3}] for name in ORACLES["ranking"]},
}


def choices(task, names=None):
    """The config's `metrics`."""
    return [
        {"name": name, "as": f"{name}_{i}", **options}
        for name in names or ORACLES[task]
        for i, options in enumerate(_OPTIONS.get(task, {}).get(name, [{}]))
    ]


def keys(task):
    """What a task's config needs besides its columns."""
    return {"ranking": {"query": "user", "id": "id"}, "multilabel": {"label": {"column": "y", "indicators": True}}}.get(
        task, {}
    )


def rows(task, seed, n=120):
    """A label `y` and two predictions, `s` and `t`, with many ties. A `user` has one `site` and one `day`.

    The site "rare" has few rows, so that some values are undefined there. Some weights `w` are 0.
    """
    rng = np.random.default_rng(seed)
    user = rng.integers(0, n // 5, n)
    site = np.where(user == user[0], "rare", np.array(["a", "b"])[user % 2])
    w = rng.choice([0, 0.25, 1, 1.7, 3], n)
    w[user[0]] = w[0] = 1.7
    data = {
        "id": rng.permutation(n),
        "user": user,
        "site": site,
        "day": user % 3,
        "w": w[user] if task == "ranking" else w,
    }
    y, predict = _MAKERS[task](rng, n)
    return {**data, "y": y, "s": predict(), "t": predict()}


def _binary(rng, n):
    y = (rng.random(n) < 0.4).astype(np.int64)
    return y, lambda: (rng.random(n) * 0.9 + 0.25 * y - 0.08).clip(0, 1).round(1 + rng.integers(2))


def _multiclass(rng, n):
    y = rng.choice(CLASSES, n, p=[0.4, 0.3, 0, 0.2, 0.1])

    def predict():
        votes = rng.integers(1, 5, (n, CLASSES)) + 2 * (y[:, None] == np.arange(CLASSES)) * rng.integers(0, 2, (n, 1))
        return votes / votes.sum(axis=1, keepdims=True)

    return y, predict


def _multilabel(rng, n):
    y = rng.random((n, CLASSES)) < [0.5, 0.3, 0, 0.2, 0.3]
    return y, lambda: (rng.random(y.shape) * [0.7, 0.7, 0.4, 0.7, 0.7] + 0.3 * y).round(1)


def _regression(rng, n):
    y = rng.normal(10, 3, n)
    return y, lambda: (y + rng.normal(0.2, 1, n)).round(1)


def _text(rng, n):
    words, spaces = ["a", "an", "the", "thé", "猫", "NA"], [" ", " ", "  ", "\t", "\u00a0"]
    references = [rng.choice(words, rng.integers(1, 7)) for _ in range(n)]

    def spoken(noise):
        edited = [
            [rng.choice(words, rng.integers(3)) if rng.random() < noise else [word] for word in r] for r in references
        ]
        return np.array(["".join(word + rng.choice(spaces) for run in text for word in run) for text in edited])

    return spoken(0), lambda: spoken(0.3)


def _ranking(rng, n):
    y = rng.choice([0, 0, 0, 1, 2, 3], n)
    return y, lambda: (rng.integers(-3, 3, n) + y // 2) / 4


_MAKERS = dict(zip(TASKS, (_binary, _multiclass, _multilabel, _regression, _text, _ranking), strict=True))


def expected(task, choice, data, kept=slice(None), weighted=False, model="s"):
    """The oracle's values for the `kept` rows, by class."""
    weights = data["w"] if weighted else np.ones(len(data["y"]))
    kept = np.intersect1d(np.arange(len(weights))[kept], np.flatnonzero(weights))
    d = SimpleNamespace(**{name: values[kept] for name, values in {**data, "w": weights, "s": data[model]}.items()})
    # The draws themselves are tested with their kernel. They follow a row's position.
    d.drawn = lambda draws, replacement: evalstream.multinomial(data[model], draws, replacement)[kept]
    options = {key: value for key, value in choice.items() if key not in ("name", "as")}
    value = ORACLES[task][choice["name"]](d, **options)
    return value if isinstance(value, dict) else {None: value}


def found(result, metric, **where):
    """A result's values by class, with NaN for null. A null must have its note."""
    where = {"metric": metric, "slice": {}, "window": None, **where}
    records = [r for r in result.content["metrics"] if all(r[key] == value for key, value in where.items())]
    assert all(r["note"].startswith("undefined: ") for r in records if r["value"] is None)
    return {
        (r["class"], r["predicted"]) if "predicted" in r else r["class"]: np.nan if r["value"] is None else r["value"]
        for r in records
    }


def close(values):
    return pytest.approx(values, rel=1e-9, abs=1e-12, nan_ok=True)


def values(result):
    return [np.nan if r["value"] is None else r["value"] for r in result.content["metrics"]]
