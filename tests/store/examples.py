"""Small runs that between them hold every kind of state."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pyarrow as pa

WORDS = ["the", "cat", "sat", "on", "a", "mat", "käse"]

CONFIGS = {
    "binary": {
        "task": "binary",
        "label": "y",
        "models": {"old": "s", "new": "t"},
        "id": "id",
        "slices": ["day"],
        "metrics": [
            "auc",
            {"name": "auc", "bins": 16, "as": "binned"},
            "recall",
            "log_loss",
            "ece",
        ],
        "confidence": {"replicates": 100},
        "gates": [{"metric": "auc", "model": "new", "at_least": 0.5}],
        "samples": {"review": {"size": 3, "weight": "w", "replacement": True}, "mistakes": {"size": 2, "worst": True}},
    },
    "weighted": {
        "task": "binary",
        "label": "animal",
        "positive": "cat",
        "prediction": "s",
        "weight": "w",
        "missing": "drop",
        "slices": [["price", "flag"], {"column": "t", "edges": [0.5]}],
        "window": {"by": "moment", "size": 2},
    },
    "multiclass": {
        "task": "multiclass",
        "label": "animal",
        "prediction": "guess",
        "missing": "drop",
        "metrics": ["accuracy", "f1", "tp", "confusion_matrix"],
    },
    "scores": {
        "task": "multiclass",
        "label": "y",
        "prediction": {"columns": {1: "s", 0: "t"}},
        "id": "id",
        "metrics": ["auc", {"name": "auc", "max_points": 16, "as": "coarse"}, "f1", "sampled_classes"],
    },
    "multilabel": {
        "task": "multilabel",
        "label": {"columns": {"a": "y", "b": "flag"}},
        "prediction": {"columns": {"a": "s", "b": "t"}},
    },
    "regression": {
        "task": "regression",
        "label": "t",
        "prediction": "w",
        "slices": ["flag"],
        "metrics": ["rmse", "r2", "pearson"],
    },
    "text": {
        "task": "text",
        "label": "said",
        "prediction": "heard",
        "id": "id",
        "samples": {"worst": {"size": 2, "worst": True}},
    },
    "ranking": {"task": "ranking", "label": "y", "prediction": "t", "query": "query", "id": "id"},
}


def rows(day, count=60):
    """Only arithmetic, so that the rows behind the saved fixtures never change."""
    i = day * count + np.arange(count)

    def scattered(prime):
        return (i * i * prime + i) % 97

    y = scattered(5) % 2
    return pa.table({
        "id": i,
        "query": i // 6,
        "y": y,
        "s": ((scattered(7) + 30 * y + 1) / 130).astype(np.float32),
        "t": (scattered(11) + 50 * y + 1) / 150,
        "w": scattered(13) % 4 / 2,
        "flag": scattered(17) % 2 == 1,
        "day": [dt.date(2026, 1, 1 + day // 2)] * count,
        "moment": pa.array((day + i % 2) * 3600 * 10**6, pa.timestamp("us", "Europe/Berlin")),
        "price": [None if n % 3 == 0 else Decimal("1.50") for n in i],
        "animal": [None if n % 29 == 0 else "cat" if one else "dog" for n, one in zip(i, y, strict=True)],
        "guess": [["cat", "dog", f"bird {day}"][n % 3] for n in scattered(19)],
        "said": [" ".join(WORDS[n % 3 : 3 + n % 5]) for n in scattered(23)],
        "heard": [" ".join(WORDS[n % 2 : 3 + n % 4]) for n in scattered(23)],
    })  # fmt: skip
