"""The long table of results.parquet: a row for each value."""

import json
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from evalstream.analysis.records import Record


def as_parquet(records: Sequence[Record]) -> bytes:
    """Every run gives the same columns and types, so the tables of many runs can be read as one."""

    def texts(key: str) -> pa.Array:
        return pa.array([_text(row.get(key)) for row in records], pa.string())

    def floats(key: str) -> pa.Array:
        return pa.array(np.array([row.get(key) for row in records], np.float64), from_pandas=True)

    @cache
    def slice_text(*items: tuple[str, Any]) -> str:
        return json.dumps(dict(items), ensure_ascii=False)

    columns = {
        **{key: texts(key) for key in ("metric", "model")},
        "slice": pa.array([slice_text(*row["slice"].items()) for row in records], pa.string()),
        **{key: texts(key) for key in ("class", "predicted", "window")},
        "value": floats("value"),
        "count": pa.array([row["count"] for row in records], pa.int64()),
        **{key: floats(key) for key in ("low", "high", "error_bound", "threshold")},
        "note": texts("note"),
    }
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), sink)
    return bytes(sink.getvalue())


def _text(value: Any) -> str | None:
    return value if value is None or type(value) is str else str(value).lower()
