"""Frames and batches in memory."""

import numpy as np
import pyarrow as pa
import pytest

from evalstream.errors import EvalError
from evalstream.sources import chunk_of, open_source
from evalstream.sources.rows import concatenate

TABLE = pa.table({"y": np.arange(10), "Word ": list("abcdeabcde"), "tokens": [[i] * (i % 3) for i in range(10)]})
ROWS = [tuple(row.values()) for row in TABLE.to_pylist()]


def frame_of(kind, table):
    match kind:
        case "dict":
            return table.to_pydict()
        case "arrow":
            return pa.concat_tables([table[:3], table[3:]])
        case "batch":
            return table.to_batches()[0]
        case "pandas":
            return table.to_pandas()
        case "polars":
            return pytest.importorskip("polars").from_arrow(table)
        case "cudf":
            return pytest.importorskip("cudf").DataFrame.from_arrow(table)
        case "dask":
            frame = table.to_pandas(types_mapper=pytest.importorskip("pandas").ArrowDtype)
            return pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=3)
        case "dask_cudf":
            return pytest.importorskip("dask_cudf").from_cudf(frame_of("cudf", table), npartitions=3)


KINDS = ["dict", "arrow", "batch", "pandas", "polars", "cudf", "dask", "dask_cudf"]


@pytest.mark.parametrize("partition_rows", [None, 3])
@pytest.mark.parametrize("kind", KINDS)
def test_every_frame_gives_its_rows_and_positions(read, kind, partition_rows):
    got = read(frame_of(kind, TABLE), "y", "word", "tokens", partition_rows=partition_rows)
    assert got.rows() == ROWS
    assert got.identities() == list(range(10))
    assert max(chunk.rows for chunk in got.chunks) <= (partition_rows or 10)
    assert got.chunks[0].name(got.wanted[1]) == "Word "
    assert got.places()[5] == ("partition 1 of the data frame, row 2" if "dask" in kind else "the data frame, row 6")


@pytest.mark.parametrize("kind", KINDS)
def test_nested_fields(read, refusal, kind):
    frame = frame_of(kind, pa.table({"a": [{"b": {"c": i}, "d": -i} for i in range(4)]}))
    assert read(frame, "a.b.c", "a.d").rows() == [(i, -i) for i in range(4)]
    assert "no field 'e'" in refusal(frame, "a.e")


@pytest.mark.parametrize("kind", ["dask", "dask_cudf"])
def test_only_partitions_with_dependencies_wait_in_the_graph(read, kind):
    frame = frame_of(kind, TABLE.select(["y"]))
    assert not read(frame, "y").feed.graph
    shuffled = read(frame.shuffle("y", shuffle_method="tasks"), "y")
    assert all(part.needs for part in shuffled.feed.parts)
    assert sorted(shuffled.values()) == list(range(10))


def test_arrays_are_not_copied(request_for, device, xp):
    scores, request = xp.arange(12.0).reshape(6, 2), request_for("s")
    (chunk,) = open_source({"s": scores}, request).feed(device, 4, 1).parts[1].read()
    assert xp.shares_memory(chunk.columns[request.wanted[0]].lists()[0].numbers(), scores)


def test_bad_frames_are_refused(refusal):
    assert "Did you mean 'score'?" in refusal({"score": [1]}, "scor")
    assert "'a' has 2 rows, 'b' has 1" in refusal({"a": [1, 2], "b": [1]}, "a", "b")
    assert "no rows" in refusal({"a": []}, "a")
    assert "could mean" in refusal({"Ab": [1], "aB": [1]}, "ab")
    assert "ndarray" in refusal(np.zeros(3), "a")
    assert "column 'a'" in refusal({"a": [1, "x"]}, "a")
    assert "several columns" in refusal(pa.table([[1], [2]], ["a", "a"]), "a")


def test_batches_keep_places_and_identities_through_filters_and_merges(request_for, device, xp):
    request = request_for("y", "site", where={"y": {"at_least": 1}}, columns={"site": {"from": "u", "pattern": "^(.)"}})
    y, start = xp.arange(3), 2**64 - 2
    first = chunk_of({"y": y, "u": ["a1", "b1", "c1"]}, request, None, start, "batch 1")
    second = chunk_of({"y": y + 0.5, "u": ["d1", "e1", "b2"]}, request, device, start + 3, "batch 2")
    chunk = concatenate([first, second]).take(xp.asarray([3, 0, 1]))
    assert chunk.device == device
    assert [chunk.columns[wanted].to_arrow().to_pylist() for wanted in request.wanted] == [[2.5, 1, 2], list("bbc")]
    assert chunk.identities().array().tolist() == [3, 2**64 - 1, 0]
    assert [chunk.place(row, request.wanted[0]) for row in (0, 1)] == ["batch 2, row 3", "batch 1, row 2"]


def test_a_batch_cannot_be_joined(request_for):
    with pytest.raises(EvalError, match=r"other\.csv"):
        chunk_of({"y": [1]}, request_for("y", ("s", "number", "other.csv")), None, 0, "batch 1")
