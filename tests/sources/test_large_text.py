"""Joins and groups of text files that are too large to be one partition of a shuffle."""

import gzip
import json

import dask.config
import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

import evalstream
from evalstream.sources.join import exchange, shuffle, spool
from evalstream.sources.text import file, stream

ROWS = 3000


@pytest.fixture
def held(monkeypatch, tmp_path):
    """Makes every file count as too large, and lists the rows of each frame that is held on the way in."""
    monkeypatch.setattr(exchange, "HOST_BYTES", 0)
    monkeypatch.setitem(exchange._SHUFFLED_BUCKET_BYTES, "cpu", 20_000)
    monkeypatch.setattr(shuffle, "LARGEST_PARTITION_BYTES", 0)
    sizes, write = [], spool._write

    def watched(read, frame_of, *rest):
        write(read, lambda rows: sizes.append(len(frame := frame_of(rows))) or frame, *rest)

    monkeypatch.setattr(spool, "_write", watched)
    (tmp_path / "spill").mkdir()
    with dask.config.set({"temporary-directory": str(tmp_path / "spill")}):
        yield sizes


def test_a_join_streams_and_keeps_its_audit(tmp_path, held):
    rng = np.random.default_rng(0)
    y, s = rng.integers(0, 2, ROWS), rng.random(ROWS)
    (tmp_path / "y.csv").write_text("id,y,g\n" + "".join(f"{i:05},{y[i]},{i % 3}\n" for i in range(ROWS)))
    scores = "id,s\n" + "".join(f"{i:05},{s[i]}\n" for i in rng.permutation(ROWS))
    (tmp_path / "s.csv").write_text(scores)
    config = {"task": "binary", "id": "id", "label": "y", "prediction": {"path": tmp_path / "s.csv"}}
    config |= {"metrics": ["auc", {"name": "gauc", "group": "g"}], "engine": {"device": "cpu", "partition_rows": 500}}

    result = evalstream.evaluate(config, tmp_path / "y.csv")
    assert result.value("auc") == approx(roc_auc_score(y, s))
    assert result.value("gauc") == approx(np.mean([roc_auc_score(y[g::3], s[g::3]) for g in range(3)]))
    assert held[:12] == [500] * 12
    assert list((tmp_path / "spill").iterdir()) == []

    (tmp_path / "s.csv").write_text(scores + "00007,0.5\n")
    with pytest.raises(evalstream.EvalError, match="00007"):
        evalstream.evaluate(config, tmp_path / "y.csv")


@pytest.fixture
def divided(monkeypatch):
    """As on a cluster and on the GPU, where nothing is spooled."""
    for module, limit, value in (
        (exchange, "HOST_BYTES", 0),
        (exchange, "GPU_SHARE", 2**60),
        (shuffle, "LARGEST_PARTITION_BYTES", 20_000),
        (file, "BLOCK_BYTES", 3000),
        (stream, "BLOCK_BYTES", 3000),
    ):
        monkeypatch.setattr(module, limit, value)
    with dask.config.set({"dataframe.shuffle.method": "tasks"}):
        yield


@pytest.mark.parametrize("name", ["s.csv", "s.csv.gz", "s.jsonl"])
def test_a_text_file_is_divided(divided, monkeypatch, tmp_path, put, evaluate, name):
    """Quoted line breaks must not end a partition, and lines keep their numbers."""
    held, frame = [], shuffle._Carrier.frame
    monkeypatch.setattr(shuffle._Carrier, "frame", lambda *given: held.append(len(made := frame(*given))) or made)
    rng = np.random.default_rng(1)
    y, s = rng.integers(0, 2, ROWS), rng.random(ROWS)
    labels = tmp_path / put("y.parquet", {"id": np.arange(ROWS), "y": y})
    line = '{{"id": {}, "s": {}}}\n\n' if "json" in name else '{},{},"a\nb"\n'

    def write(scores):
        text = ("" if "json" in name else "id,s,note\n") + "".join(map(line.format, range(ROWS), scores))
        return tmp_path / put(name, gzip.compress(text.encode()) if "gz" in name else text)

    config = {"id": "id", "label": "y", "prediction": {"path": write(s), "column": "s"}, "metrics": ["auc", "brier"]}
    assert evaluate("binary", labels, **config).value("auc") == approx(roc_auc_score(y, s))
    assert sum(held) == 2 * ROWS
    assert sorted(held)[-2] < ROWS / 5
    write([*s[:2500], 7, *s[2501:]])
    with pytest.raises(evalstream.EvalError, match=f"line {5001 if 'json' in name else 5002}, column 's': 7"):
        evaluate("binary", labels, **config)


@pytest.mark.parametrize("odd", [2.5, "other", None])
@pytest.mark.parametrize("where", [slice(400), slice(2000, 2001)])
def test_json_classes_may_change_their_type_from_block_to_block(divided, tmp_path, put, evaluate, odd, where):
    y, p = np.arange(ROWS).astype(object) % 3, np.arange(ROWS) % 2
    y[where] = odd
    lines = (json.dumps({"id": i, "y": y[i], "p": int(p[i])}) for i in range(ROWS))
    labels, other = (tmp_path / put("y.jsonl", "\n".join(lines)), put("p.parquet", {"id": range(ROWS), "p": p}))
    config = {"label": "y", "metrics": ["accuracy"], "missing": "drop", "classes": [0, 1, 2, 2.5, "other"]}
    for form in ({"prediction": "p"}, {"id": "id", "prediction": {"path": tmp_path / other}}):
        accuracy = evaluate("multiclass", labels, **config, **form).value("accuracy")
        assert accuracy == approx((y == p).sum() / sum(label is not None for label in y))
