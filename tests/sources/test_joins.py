"""Joins against dictionaries, by each way of bringing rows together."""

from collections import Counter
from datetime import date
from operator import neg

import dask
import numpy as np
import pyarrow as pa
import pytest

from evalstream.config.inputs import Files
from evalstream.errors import RunError
from evalstream.sources import open_source, tasks
from evalstream.sources.join import exchange
from evalstream.sources.rows import concatenate


@pytest.fixture(params=["gathered", "divided", "shuffled"])
def route(request, monkeypatch):
    if request.param != "gathered":
        monkeypatch.setattr(exchange, "_LEAST_BUCKET_BYTES", 8)
    if request.param == "shuffled":
        monkeypatch.setattr(exchange, "HOST_BYTES", 0)
        monkeypatch.setattr(exchange, "GPU_SHARE", 2**62)


def kaldi(path):
    return {"path": path, "format": "kaldi"}


@pytest.mark.parametrize("key", [int, lambda n: n * 2**40, "é{}".format], ids=["narrow", "wide", "text"])
def test_rows_places_and_identities_follow_their_ids(read, put, route, key):
    rng = np.random.default_rng(0)
    a, b = rng.permutation(60).tolist(), rng.permutation(60).tolist()
    for name, ids in [("d/0", range(25)), ("d/1", range(25, 60))]:
        days = [date(2024, 1, 1 + n % 5) for n in ids]
        put(f"{name}.parquet", {"id": list(map(key, ids)), "y": ids, "day": days}, row_group_size=10)
    put("a.parquet", {"id": list(map(key, a)), "s": [[n, -n] for n in a]}, row_group_size=10)
    put("b.csv", "id,s\n" + "".join(f"{key(n)},{n / 2}\n" for n in b))
    wanted = "y", (None, "number", "a.parquet"), ("s", "number", "b.csv"), "day"
    got = read("d", *wanted, keys=("id",), partition_rows=20)
    assert sorted(got.rows()) == [(n, [n, -n], n / 2, date(2024, 1, 1 + n % 5)) for n in range(60)]
    assert got.places(1) == [f"a.parquet, row {a.index(n) + 1}" for n in got.values()]
    assert got.places(2) == [f"b.csv, line {b.index(n) + 2}" for n in got.values()]
    alone = read("d", "y").identities()
    assert got.identities() == [alone[n] for n in got.values()]
    assert (got.source.files, got.dropped()) == (4, {})


def test_the_audit_counts_over_the_whole_input(refusal, read, put, route):
    put("ref.parquet", {"id": range(40), "y": range(40)}, row_group_size=10)
    put("hyp.parquet", {"id": [*range(10, 42), None], "s": range(33)}, row_group_size=10)
    put("twice.parquet", {"id": [*range(40), 7, 7, 30], "s": range(43)})
    join = "ref.parquet", "y", ("s", "number", "hyp.parquet")
    message = refusal(*join, keys=("id",))
    assert "10 ids in ref.parquet but not in hyp.parquet, such as 0 (ref.parquet, row 1)" in message
    assert "3 ids in hyp.parquet but not in ref.parquet: 40 (hyp.parquet, row 31), 41" in message
    assert "null (hyp.parquet, row 33)" in message
    got = read(*join, keys=("id",), missing="drop")
    assert sorted(got.rows()) == [(n, n - 10) for n in range(10, 40)]
    assert got.dropped() == {
        "id in ref.parquet but not in hyp.parquet": 10,
        "id in hyp.parquet but not in ref.parquet": 3,
    }
    for data, other in [("ref.parquet", "twice.parquet"), ("twice.parquet", "ref.parquet")]:
        message = refusal(data, "id", (None, "number", other), keys=("id",), missing="drop")
        assert "2 ids repeated in twice.parquet: 30 (twice.parquet, row" in message


def test_a_row_is_dropped_once_for_all_models(read, put):
    put("a.csv", "id,s\n1,1\n2,2\n9,9\n")
    put("b.csv", "id,s\n1,1\n3,3\n9,9\n")
    got = read({"id": [1, 2, 3, 4]}, "id", (None, "key", "a.csv"), (None, "key", "b.csv"), keys=("id",), missing="drop")
    assert (got.rows(), got.dropped().total()) == ([(1, "1", "1")], 4)


def test_ids_stay_text(read, refusal, put):
    put("a.csv", "id,s\n007,1\n7,2\n")
    other = ("s", "number", "a.csv")
    assert read({"id": ["7", "007"]}, "id", other, keys=("id",)).rows() == [("7", 2), ("007", 1)]
    assert "'007'" in refusal({"id": [7]}, "id", other, keys=("id",))
    put("b.parquet", {"id": [10**15, 7], "s": [1, 2]})
    assert read({"id": [7.0, 1e15]}, ("s", "number", "b.parquet"), keys=("id",)).values() == [2, 1]


def test_uuids_join(read, put, route):
    ids = pa.array([bytes([255 - n] * 16) for n in range(9)], pa.binary(16))
    put("s.parquet", {"id": ids[::-1], "s": range(8, -1, -1)})
    got = read({"id": ids, "n": range(9)}, "n", ("s", "number", "s.parquet"), keys=("id",))
    assert sorted(got.rows()) == [(n, n) for n in range(9)]


def test_a_failed_decode_is_a_null_text(read, refusal, put, route):
    put("ref.txt", "u1 a b\nu2 c\nu3 d\n")
    put("hyp.txt", "u3 d\nu1\n")
    got = read(kaldi("ref.txt"), (None, "text"), (None, "text", kaldi("hyp.txt")), keys=("id",), missing="empty")
    assert set(got.rows()) == {("a b", ""), ("c", None), ("d", "d")}
    assert sorted(got.places(1)) == ["hyp.txt, line 1", "hyp.txt, line 2", "ref.txt, line 2"]
    assert "'u2'" in refusal(kaldi("hyp.txt"), "id", (None, "text", kaldi("ref.txt")), keys=("id",), missing="empty")


def test_rows_that_where_removed_are_not_unmatched(read, put, route):
    put("d/day=1/a.parquet", {"id": [1, 2, 3, 4]})
    put("d/day=2/a.parquet", {"id": [4, 5]})
    put("s.parquet", {"id": [5, 4, 1], "s": [50, 40, 10]})
    got = read("d", "id", (None, "number", "s.parquet"), keys=("id",), where={"day": 2})
    assert sorted(got.rows()) == [(4, 40), (5, 50)]


def test_lookups(read, refusal, put, route):
    put("utt2spk", "u3 bob\nu1 ann\nu2 bob\nu9 eve\n")
    put("meta.csv", "id,site,age\nu1,x,1\nu2,y,2\n")
    columns = {
        "speaker": kaldi("utt2spk"),
        "site": {"path": "meta.csv"},
        "initial": {"from": "speaker", "pattern": "(.)"},
    }
    data, options = {"id": ["u1", "u2", "u3"]}, {"keys": ("id",), "columns": columns}
    assert sorted(read(data, "id", "initial", where={"speaker": "bob"}, **options).rows()) == [("u2", "b"), ("u3", "b")]
    assert sorted(read(data, "site", missing="drop", **options).values()) == ["x", "y"]
    assert "not in meta.csv: 'u3'" in refusal(data, "id", where={"site": "x"}, **options)


def test_a_key_may_be_a_cut(read, put, route):
    put("s.csv", "id,s\nb,2\na,1\n")
    columns = {"id": {"from": "wav", "pattern": r"(\w+)\.wav"}}
    got = read({"wav": ["a.wav", "b.wav"]}, "wav", (None, "number", "s.csv"), keys=("id",), columns=columns)
    assert sorted(got.rows()) == [("a.wav", 1), ("b.wav", 2)]


def test_an_outer_join_keeps_both_sides_and_each_query_whole(read, put, route):
    rng = np.random.default_rng(1)
    pairs = [(query, f"d{doc}") for query in range(8) for doc in range(6)]
    judged, a, b = ({pair: int(rng.integers(9)) for pair in pairs if rng.random() < 0.5} for _ in range(3))
    for name, table in [("qrels", judged), ("a", a)]:
        put(f"{name}.parquet", pa.Table.from_pylist([{"q": q, "id": d, "v": v} for (q, d), v in table.items()]))
    put("b.csv", "q,id,v\n" + "".join(f"{q},{d},{v}\n" for (q, d), v in b.items()))
    put("topics.csv", "q,topic\n" + "".join(f"{q},t{q}\n" for q in range(8)))
    got = read(
        "qrels.parquet",
        *("q", "id", (None, "number"), (None, "number", "a.parquet"), (None, "number", "b.csv"), "topic"),
        keys=("q", "id"),
        keep_unmatched=True,
        together="q",
        where={"q": {"one_of": list(range(7))}},
        columns={"topic": {"path": "topics.csv"}},
        partition_rows=5,
    )
    kept = [pair for pair in sorted({*judged, *a, *b}) if pair[0] < 7]
    assert sorted(got.rows()) == [(str(p[0]), p[1], judged.get(p), a.get(p), b.get(p), f"t{p[0]}") for p in kept]
    assert len(set(got.identities())) == len(kept)
    assert_whole(got, 0)


def assert_whole(got, index):
    chunks = Counter(
        value for chunk in got.chunks for value in {*chunk.columns[got.wanted[index]].to_arrow().to_pylist()}
    )
    assert set(chunks.values()) == {1}


@pytest.mark.parametrize("keys", [None, (), ("id",)], ids=["alone", "by position", "by id"])
def test_an_entitys_rows_share_a_chunk(read, put, route, keys):
    users = [None if n % 7 == 0 else n % 7 for n in range(50)]
    put("d.parquet", {"id": range(50), "user": users}, row_group_size=10)
    put("s.parquet", {"id": range(50), "s": range(50)})
    score = "id" if keys is None else ("s", "number", "s.parquet")
    got = read(
        "d.parquet", score, "user", keys=keys or (), together="user", where={"id": {"above": 4}}, partition_rows=9
    )
    assert sorted(got.rows()) == list(enumerate(users))[5:]
    assert got.places(1) == [f"d.parquet, row {n + 1}" for n in got.values()]
    assert_whole(got, 1)


def test_a_dask_frame_joins_files(read, put, route):
    dd = pytest.importorskip("dask.dataframe")
    frame = dd.from_dict({"id": list(range(20))}, npartitions=3).repartition(npartitions=2)
    put("s.parquet", {"id": range(20), "s": range(100, 120)})
    for keys in [("id",), ()]:
        got = read(frame, "id", ("s", "number", "s.parquet"), keys=keys)
        assert sorted(got.rows()) == [(n, n + 100) for n in range(20)]
        assert got.identities() == got.values()


@pytest.mark.parametrize("other", ["s.parquet", "s.npy", "s.csv"])
def test_matching_by_position(read, refusal, put, tmp_path, other, monkeypatch):
    monkeypatch.setattr("evalstream.sources.table._LEAST_PART_BYTES", {"cpu": 1, "gpu": 1})
    put("d/0.parquet", {"y": range(13)}, row_group_size=4)
    put("d/1.parquet", {"y": range(13, 30)}, row_group_size=6)
    put("s.parquet", {"s": range(30)}, row_group_size=7)
    np.save(tmp_path / "s.npy", np.arange(30))
    put("s.csv", "s\n" + "".join(f"{n}\n" for n in range(30)))
    got = read("d", "y", (None, "number", other), where={"y": {"above": 8}}, partition_rows=5)
    assert got.rows() == [(n, n) for n in range(9, 30)]
    assert got.places(1)[0] == ("s.csv, line 11" if other == "s.csv" else f"{other}, row 10")
    assert f"d/0.parquet has 13 rows, but {other} has 30" in refusal("d/0.parquet", "y", (None, "number", other))


def test_a_file_without_the_key_is_refused(refusal, put):
    put("s.csv", "uid,s\n1,1\n")
    assert "no column 'id' to join on. Did you mean 'uid'?" in refusal({"id": [1]}, ("s", "key", "s.csv"), keys=("id",))


def test_every_task_finishes_its_kernels_before_another_thread_reads_it(monkeypatch):
    waits = []
    monkeypatch.setattr(tasks, "_finished", lambda result: waits.append(result) or result)
    graph = {"a": 1, "b": (neg, "a"), "c": tasks.task("c", str, ["b"])}
    assert (dask.get(tasks.synchronised(graph), "c"), waits) == ("-1", [-1, "-1"])


@pytest.mark.parametrize("value", [float, lambda n: [n]], ids=["numbers", "lists"])
def test_the_shuffle_runs_on_a_cluster(request_for, put, monkeypatch, value):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(exchange, "HOST_BYTES", 0)
    put("d.parquet", {"id": [f"u{n}" for n in range(30)], "y": [value(n) for n in range(30)]}, row_group_size=10)
    put("s.csv", "id,s\n" + "".join(f"u{n},{n}\n" for n in range(29, 0, -1)))
    request = request_for("y", ("s", "number", "s.csv"), keys=("id",), missing="drop")
    options = {"processes": False, "n_workers": 2, "dashboard_address": None, "host": "127.0.0.1", "protocol": "tcp"}
    on_disk = open_source(Files(path="d.parquet"), request).feed("cpu", 10, 2)
    with distributed.Client(**options) as client:
        with pytest.raises(RunError, match="on disk"):
            client.get(on_disk.graph, list(on_disk.parts[0].needs))
        feed = open_source(Files(path="d.parquet"), request).feed("cpu", 10, 2)
        chunks = [chunk for part in feed.parts for chunk in part.read(*client.get(feed.graph, list(part.needs)))]
    chunk = concatenate(chunks)
    y, s = (chunk.columns[wanted].to_arrow().to_pylist() for wanted in request.wanted)
    assert sorted(zip(y, s, strict=True)) == [(value(n), n) for n in range(1, 30)]
    assert chunk.dropped == {"id in d.parquet but not in s.csv": 1}
