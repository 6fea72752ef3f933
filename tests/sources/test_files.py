"""Files, folders and URLs."""

import gzip
import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from evalstream.config.inputs import Files
from evalstream.sources import files, preview
from evalstream.sources import table as pacing
from evalstream_kernels.arrays import to_host

pytestmark = pytest.mark.filterwarnings("error:cuDF could not read")


def save(path, table, kind):
    path.parent.mkdir(parents=True, exist_ok=True)
    if kind == "parquet":
        pq.write_table(table, path, row_group_size=7)
    elif kind == "csv":
        path.write_text("n\n" + "".join(f"{n}\n" for n in table["n"].to_pylist()))
    elif kind == "npy":
        np.save(path, table["n"].to_numpy())
    else:
        new, options = {"arrow": (pa.ipc.new_file, "zstd"), "arrows": (pa.ipc.new_stream, None)}[kind]
        with new(path, table.schema, options=pa.ipc.IpcWriteOptions(compression=options)) as writer:
            writer.write_table(table, max_chunksize=7)


@pytest.mark.parametrize("kind", ["parquet", "arrow", "arrows", "npy", "csv"])
def test_rows_places_and_identities_do_not_depend_on_partitions(read, tmp_path, kind, monkeypatch):
    monkeypatch.setattr(files, "_LEAST_CUT_GROUP", 4)
    lengths, places = {1: 20, 2: 0, 10: 3, 11: 1}, []
    for name, rows in lengths.items():
        for root in ("d", "moved"):
            save(tmp_path / f"{root}/p{name}.{kind}", pa.table({"n": np.arange(rows) + len(places)}), kind)
        places += [f"d/p{name}.{kind}, " + (f"line {i + 2}" if kind == "csv" else f"row {i + 1}") for i in range(rows)]
    identities = read("moved", (None, "number")).identities()
    assert len(set(identities)) == 24
    for most in (None, 2, 9):
        got = read("d", (None, "number"), "file", partition_rows=most)
        assert got.values() == list(range(24))
        assert got.values(1) == [place[2:].split(",")[0] for place in places]
        assert (got.places(), got.identities()) == (places, identities)
        assert max(chunk.rows for chunk in got.chunks) <= (most or 24)
    assert got.source.rows == (None if kind == "csv" else 24)
    assert len(preview(Files(path="d"), tmp_path, 5)) == 5


@pytest.mark.parametrize("kind", ["parquet", "arrow"])
@pytest.mark.parametrize(
    "values",
    [
        pa.array([True, None, False]),
        pa.array([2**64 - 1, 0, None], pa.uint64()),
        pa.array(np.array([0.5, 1, 2], np.float16)),
        pa.array(["é", None, ""], pa.large_string()),
        pa.array(["b", None, "a"]).dictionary_encode(),
        pa.array([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]], pa.list_(pa.float32(), 2)),
        pa.array([["a", "é"], None, []]),
        pa.array([date(2024, 1, 31), None, date(1960, 1, 1)]),
        pa.array([datetime(2024, 1, 31, 5, tzinfo=UTC), None, None], pa.timestamp("ms", "Europe/Paris")),
        pa.array([datetime(2024, 1, 31, 5), None, None], pa.timestamp("s")),
        pa.array([Decimal("0.25"), None, Decimal("1.50")]),
        pa.nulls(3),
    ],
    ids=lambda values: str(values.type),
)
def test_stored_types(read, tmp_path, values, kind):
    save(tmp_path / f"a.{kind}", pa.table({"other": range(30), "x": pa.concat_arrays([values] * 10)}), kind)
    assert read(f"a.{kind}", "x").values() == values.to_pylist() * 10


@pytest.mark.parametrize("kind", ["parquet", "arrow"])
def test_nested_fields(read, tmp_path, kind):
    rows = [{"b": {"c": 1, "z": 0}, "d": "x"}, None, {"b": None, "d": "y"}] * 5
    save(tmp_path / f"a.{kind}", pa.table({"a": rows, "p.q": range(15)}), kind)
    assert read(f"a.{kind}", "a.d", "a.b.c").rows() == [("x", 1), (None, None), ("y", None)] * 5
    assert read(f"a.{kind}", "p.q").values() == list(range(15))


@pytest.mark.filterwarnings("ignore:cuDF could not read")
@pytest.mark.parametrize("codec", ["none", "gzip", "zstd", "lz4", "brotli"])
def test_codecs(read, put, codec):
    put("a.parquet", {"n": range(1000)}, compression=codec)
    assert read("a.parquet", "n").values() == list(range(1000))


def test_dictionary_pages(read, put):
    words = [("de", "fr", None)[i % 3] if i < 1500 else "é" for i in range(3000)]
    put("a.parquet", {"w": words, "s": [{"w": word} for word in words]}, row_group_size=1000)
    assert read("a.parquet", "w").values() == read("a.parquet", "s.w").values() == words


def test_a_spark_folder(read, put):
    put("d/day=1/city=S%C3%A3o/part-0.parquet", {"y": pa.array([1], pa.int8()), "s": np.array([0.1], np.float32)})
    put("d/day=1/city=x/part-0.parquet", {"unrelated": pa.array([], pa.int8())})
    put("d/day=1/city=x/part-1.parquet", b"")
    put("d/day=__HIVE_DEFAULT_PARTITION__/city=x/000000_0", {"S": [0.5 + 1e-12], "y": [300], "more": ["a"]})
    for name in ("_SUCCESS", "day=1/.part-0.parquet.crc", "_temporary/0/part-0.parquet", "README.md"):
        put(f"d/{name}", "x")
    for path in ("d", "d/day=*", "d/**/*0*"):
        got = read(path, "y", "s", "day", "city", ("day", "step"), partition_rows=1)
        assert got.rows() == [(1, float(np.float32(0.1)), "1", "São", 1), (300, 0.5 + 1e-12, None, "x", None)]
        assert (got.types(0), got.types(1), got.source.files) == ({pa.int64()}, {pa.float64()}, 2)
    assert read("d", "y", "s").rows() == [row[:2] for row in got.rows()]
    assert read("d", "city").values() == ["São", "x"]


def test_stored_columns_win_over_those_of_paths(read, put):
    put("day=1/a.parquet", {"day": [2], "file": ["x"]})
    assert read("day=1", "day", "file", where={"day": 2}).rows() == [(2, "x")]


def test_a_file_is_read_once_however_it_is_named(read, put, tmp_path):
    put("d/a.parquet", {"n": [1]})
    put("d/b.parquet", {"n": [2]})
    (tmp_path / "d/latest.parquet").symlink_to("b.parquet")
    (tmp_path / "d/up").symlink_to(".")
    assert read(["d/b.parquet", "d", "d/../d/*.parquet", f"file://{tmp_path}/d/a.parquet"], "n").values() == [2, 1]


@pytest.mark.parametrize("kind", ["parquet", "arrow", "npy", "csv"])
def test_urls(read, refusal, tmp_path, kind):
    save(tmp_path / f"a.{kind}", pa.table({"n": [4, 5]}), kind)
    root = f"memory://{tmp_path.name}"
    for name in (f"day=1/a.{kind}", "_SUCCESS"):
        fsspec.filesystem("memory").pipe(f"{root}/{name}", (tmp_path / f"a.{kind}").read_bytes())
    for path in (root, f"{root}/*/*.{kind}", f"{root}/day=1/a.{kind}"):
        assert read(path, (None, "number"), "day").rows() == [(4, "1"), (5, "1")]
    assert "no data file" in refusal(f"{root}/absent.{kind}", "n")


@pytest.mark.parametrize("order", "CF")
def test_npy_matrices(read, tmp_path, order):
    matrix = np.arange(30, dtype=">f4").reshape(10, 3)
    np.save(tmp_path / "m.npy", np.asarray(matrix, order=order))
    assert read("m.npy", None, partition_rows=4).values() == matrix.tolist()


def test_npy_is_never_unpickled(refusal, read, tmp_path):
    np.save(tmp_path / "o.npy", np.array([{}], object))
    assert "Python objects" in refusal("o.npy", None)
    np.save(tmp_path / "s.npy", np.array(["cat", "é"]))
    assert read("s.npy", None).values() == ["cat", "é"]


@pytest.mark.parametrize("kind", ["parquet", "arrow", "arrows", "npy"])
def test_a_truncated_file_is_named(refusal, put, tmp_path, kind):
    save(tmp_path / f"d/a.{kind}", pa.table({"n": range(50)}), kind)
    put(f"d/b.{kind}", (tmp_path / f"d/a.{kind}").read_bytes()[:-20])
    assert f"Cannot read d/b.{kind}" in refusal("d", None)


def test_a_damaged_page_is_named(refusal, put, tmp_path):
    put("d/a.parquet", {"n": range(100)}, row_group_size=50)
    data = bytearray((tmp_path / "d/a.parquet").read_bytes())
    start = pq.read_metadata(tmp_path / "d/a.parquet").row_group(1).column(0).dictionary_page_offset
    data[start : start + 8] = b"\xff" * 8
    put("d/b.parquet", bytes(data))
    assert "d/b.parquet as Parquet at or after row" in refusal("d", "n")


@pytest.mark.parametrize("role", ["text", "key"])
def test_invalid_utf8_is_placed(refusal, put, role):
    texts = pa.array(["é".encode()] * 500 + [b"caf\xe9"]).view(pa.string())
    put("a.parquet", {"t": texts, "words": pa.ListArray.from_arrays([0, *range(2, 502), 501], texts)})
    assert refusal("a.parquet", ("t", role)) == "a.parquet, row 501, column 't': the text is not valid UTF-8."
    assert "row 500" in refusal("a.parquet", ("words", role))


def test_refusals_name_the_cause(refusal, put):
    put("d/a.parquet", {"score": [1], "label": [1]})
    put("d/b.parquet", {"score": ["x"]})
    assert "no data file at nothing-*.parquet" in refusal("nothing-*.parquet", "n")
    assert "Did you mean 'score'?" in refusal("d", "scor")
    assert "d/b.parquet has no column 'label'" in refusal("d", "label")
    assert "int64 values in d/a.parquet, but string in d/b.parquet" in refusal("d", "score")
    put("u/a.parquet", {"id": np.array([2**63], np.uint64)})
    put("u/b.parquet", {"id": [-1]})
    assert "int64 cannot hold" in refusal("u", "id")
    assert "2 columns" in refusal("d/a.parquet", None)
    assert "header.csv has no rows" in refusal(put("header.csv", "a,b\n"), "a")
    assert "zero.parquet has no rows" in refusal(put("zero.parquet", b""), "a")
    assert "format" in refusal(put("hyp.txt", "u1 a\n"), "a")
    assert "share a format" in refusal(["d/a.parquet", "header.csv"], "a")
    assert "Delta Lake" in refusal(put("t/_delta_log/0.json", "{}")[0], "a")
    assert "Cannot list" in refusal("nosuchscheme://a.parquet", "a")


def test_many_small_files_make_few_chunks(read, put):
    for number in range(40):
        put(f"p/{number}.parquet", {"n": [number]})
        put(f"c/{number}.csv.gz", gzip.compress(f"n\n{number}\n".encode()))
    put("c/blank.csv.gz", gzip.compress(b""))
    for folder in "pc":
        got = read(folder, ("n", "number"))
        assert (got.values(), len(got.chunks)) == (list(range(40)), 1)


def test_a_chunk_of_tiny_files_follows_their_real_size(read, put, device, monkeypatch):
    monkeypatch.setitem(pacing._CHUNK_BYTES, "cpu", 2**18)
    for number in range(130):
        put(f"p/{number}.parquet", {"t": ["x" * 2000 * bool(number)]})
    assert len(read("p", ("t", "text"), readers=1).chunks) == (3 if device == "cpu" else 1)


@pytest.mark.parametrize(("group", "chunk_bytes"), [(2**16, 2**25), (2**20, 2**25), (2**20, 2**19)])
def test_one_file_keeps_all_readers_busy(read, put, device, monkeypatch, group, chunk_bytes):
    monkeypatch.setitem(pacing._CHUNK_BYTES, "cpu", chunk_bytes)
    put("a.parquet", {"n": np.arange(2**20)}, row_group_size=group)
    got = read("a.parquet", "n", readers=4)
    assert len(got.feed.parts) == (4 if device == "cpu" else 1)
    assert device == "gpu" or max(chunk.rows for chunk in got.chunks) * 8 <= chunk_bytes
    numbers = np.concatenate([to_host(chunk.columns[got.wanted[0]].numbers()) for chunk in got.chunks])
    np.testing.assert_array_equal(numbers, np.arange(2**20))
    assert got.chunks[-1].place(got.chunks[-1].rows - 1, got.wanted[0]) == "a.parquet, row 1,048,576"


def test_a_folders_notes_are_skipped_unless_they_could_be_data(read, put):
    for name in ("a.jsonl", "b.json", "README.md", "notes.txt"):
        put(f"d/{name}", '{"n": 1}')
    assert read("d", "file").values() == ["a.jsonl", "b.json"]
    assert read({"path": "d", "format": "lines"}, "file").values() == ["a.jsonl", "notes.txt"]


def test_a_small_run_imports_nothing_heavy(put, tmp_path):
    put("d/day=1/a.parquet", {"id": [1, 2], "w": ["x-1", None], "s": [0.5, 0.25]})
    put("b.csv", "id,t\n1,a\n2,b\n")
    script = """
import sys, pathlib, dask.threaded
from evalstream.config.inputs import Condition, ExtraColumn, Files
from evalstream.sources import open_source
from evalstream.sources.contract import Request, Wanted
for more in [(), (Wanted("t", "class", Files(path="b.csv")),)]:
    wanted = (Wanted("c", "key"), Wanted("day", "step"), Wanted("s", "number"), *more)
    where = {"s": Condition(above=0), "day": Condition(one_of=[1])}
    columns = {"c": ExtraColumn.model_validate({"from": "w", "pattern": "(.)-"})}
    feed = open_source(Files(path="d"), Request(wanted, pathlib.Path(), ("id",), where, columns)).feed("cpu", None, 2)
    for part in feed.parts:
        for chunk in part.read(*dask.threaded.get(feed.graph, list(part.needs))):
            print(chunk.rows, len([column.encode() for column in chunk.columns.values()]))
print(*{"pandas", "dask.dataframe", "pyarrow.dataset", "fsspec", "numba", "cupy", "cudf"} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == ["2", "3", "2", "4"], done.stderr
