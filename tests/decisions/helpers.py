"""Data and look-ups that the tests of decisions share."""

import numpy as np
from pytest import approx

import evalstream

ONE = {"label": "y", "prediction": "a"}
TWO = {"label": "y", "models": {"old": "a", "new": "b"}}


def on_cpu(task, data, partition_rows=None, **config):
    """Like the `evaluate` fixture, for what does not depend on the device."""
    engine = {"device": "cpu", "partition_rows": partition_rows}
    return evalstream.evaluate({"task": task, "engine": engine, **config}, data)


def scored(rows, seed=0, **columns):
    """Binary labels `y`, and the probabilities of two equally good models `a` and `b`."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 2, rows)
    a, b = (1 / (1 + np.exp(0.5 - y - rng.standard_normal(rows))) for _ in range(2))
    return {"y": y, "a": a, "b": b, **columns}


def rows_of(result, table="metrics", **keys):
    return [row for row in result.content[table] if all(row[key] == value for key, value in keys.items())]


def row_of(result, table="metrics", **keys):
    (row,) = rows_of(result, table, **keys)
    return row


def width(row):
    return row["high"] - row["low"]


def assert_alike(first, second):
    for table in ("metrics", "comparisons"):
        for mine, theirs in zip(first.content[table], second.content[table], strict=True):
            assert mine == {key: approx(x, rel=1e-9) if isinstance(x, float) else x for key, x in theirs.items()}
