import json
import os
import shutil

import fsspec
import numpy as np
import pyarrow.parquet as pq
import pytest

from evalstream import EvalError, evaluate, merge
from evalstream.engine import checkpoint
from evalstream.results.files import NAMES
from evalstream.store.folder import claimed
from runs import BINARY, assert_same, binary_rows, on, write, write_days


class Reads:
    """A progress bar that counts the rows read, and can press Ctrl-C."""

    def __init__(self, limit=None):
        self.rows, self.limit = 0, limit

    def start(self, rows):
        pass

    def advance(self, rows):
        self.rows += rows
        if self.limit and self.rows > self.limit:
            raise KeyboardInterrupt


@pytest.fixture(autouse=True)
def threads(monkeypatch):
    """Four segments on any machine."""
    monkeypatch.setattr("evalstream.engine.placement.cores", lambda: 4)


@pytest.fixture
def eager(monkeypatch):
    """A checkpoint after every part."""
    monkeypatch.setattr(checkpoint.Checkpoint, "is_due", lambda *_: True)


@pytest.fixture
def days(tmp_path):
    return write_days(tmp_path / "days", range(8))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def rerun(tmp_path, out):
    """Run into `out`, compare with a fresh run, and return how many rows were read."""

    def rerun(config=BINARY, device="cpu", partition_rows=100, limit=None, **options):
        reads, data = Reads(limit), tmp_path / "days"
        result = evaluate(on(device, config, partition_rows=partition_rows), data, out=out, progress=reads, **options)
        assert_same(result, evaluate(on("cpu", config), data))
        assert_same(json.loads((out / "results.json").read_text()), result)
        assert_same(merge([out]), result)
        return reads.rows

    return rerun


def written_ids(out):
    return sorted(pq.read_table(sorted((out / "rows").glob("part-*-*")))["id"].to_pylist())


def test_only_new_and_changed_files_are_read(days, rerun, device):
    config = {**BINARY, "samples": {"review": {"size": 5}}}
    assert rerun(config, device) == 3200
    assert rerun(config, device) == 0
    write_days(days[0].parent, [8])
    assert rerun(config, "cpu") == 400
    write(days[2], binary_rows(20))
    assert rerun(config, device) == 800, "its segment has two files"
    days[7].unlink()
    assert rerun(config, device, partition_rows=None) == 400


@pytest.mark.parametrize("seed", range(4))
def test_any_history_of_interruptions_and_changes(seed, days, rerun, eager):
    rng = np.random.default_rng(seed)
    config = {**BINARY, "where": {"id": {"at_least": 250}}} if seed % 2 else BINARY
    for step in range(8):
        path = days[0].parent / f"{rng.integers(1, 10)}.parquet"
        if rng.random() < 0.3:
            path.unlink(missing_ok=True)
        else:
            write(path, binary_rows(10 + step), row_group=int(rng.integers(50, 400)))
        try:
            rerun(config, partition_rows=int(rng.integers(60, 500)), limit=int(rng.integers(1, 1500)))
        except KeyboardInterrupt:
            continue
    rerun(config)
    assert rerun(config) == 0


def test_an_interrupted_run_goes_on_inside_a_file(tmp_path, rerun, eager, out):
    write_days(tmp_path / "days", [0], rows=4000)
    with pytest.raises(KeyboardInterrupt):
        rerun(limit=3000)
    assert [path.name for path in out.iterdir()] == [".evalstream"]
    assert 0 < rerun(partition_rows=70) <= 1000 + 4 * 100, "each thread loses the part that it had in hand"


def test_a_full_disk_costs_only_what_was_not_saved(days, rerun, out, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr("evalstream.results.files.write_files", full)
        rerun()
    assert [path.name for path in out.iterdir()] == [".evalstream"]
    assert rerun() == 0


def test_text_files_are_resumed_whole(tmp_path, rerun):
    (tmp_path / "days").mkdir()
    for day in range(3):
        (tmp_path / f"days/{day}.csv").write_text(f"y,s,g\n0,0.{day + 1},a\n1,0.5,a\n")
        assert rerun() == 2


def test_files_at_a_url(out, tmp_path):
    store, url = fsspec.filesystem("memory"), f"memory://{tmp_path.name}"
    for day, name in enumerate("abb"):
        store.pipe(f"{url}/{name}.parquet", write(tmp_path / "draft", binary_rows(day)).read_bytes())
        result = evaluate(on(partition_rows=400), url, out=out, progress=(reads := Reads()))
        assert reads.rows == 400
        assert_same(result, evaluate(on(), url))
    store.rm(url, recursive=True)


def test_a_change_that_keeps_size_and_time_is_noticed(tmp_path, rerun):
    (path := tmp_path / "days/a.csv").parent.mkdir()
    lines = ["y,s,g", *["0,0.25,a", "1,0.75,a"] * 5000]
    path.write_text("\n".join(lines))
    rerun(partition_rows=None)
    before, lines[5001] = path.stat(), "0,0.95,a"
    path.write_text("\n".join(lines))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert rerun(partition_rows=None) == 10000


@pytest.mark.parametrize("change", [{"positive": 0}, {"metrics": [{"name": "tp", "threshold": 0.3}]}, {"seed": 1}])
def test_a_changed_config_reuses_nothing(change, days, rerun, out):
    rerun()
    assert rerun(BINARY | change) == 3200
    assert len(list((out / ".evalstream/checkpoints").iterdir())) == 4


def test_a_changed_gate_needs_no_reading_and_is_saved(days, rerun):
    rerun()
    assert rerun({**BINARY, "gates": [{"metric": "auc", "at_least": 0.99}]}) == 0


def test_a_new_file_that_widens_a_column_changes_the_old_rows_too(tmp_path, rerun):
    config = {**BINARY, "metrics": [{"name": "tp", "threshold": 0.7}]}
    write(tmp_path / "days/0.parquet", {"y": [1, 0], "s": np.float32([0.7, 0.1]), "g": [0, 0]})
    rerun(config)
    write(tmp_path / "days/1.parquet", {"y": [1, 0], "s": [0.9, 0.1], "g": [0, 0]})
    assert rerun(config) == 4


def test_a_shuffled_plan_runs_again_whole(days, rerun):
    config = {**BINARY, "metrics": [{"name": "gauc", "group": "g"}]}
    assert [rerun(config), rerun(config)] == [3200, 0]
    write_days(days[0].parent, [8])
    assert rerun(config) == 3600


def test_a_changed_joined_file_is_read(days, rerun, tmp_path):
    config = {**BINARY, "id": "id", "columns": {"g": {"path": tmp_path / "groups.parquet"}}}
    for groups in (2, 5):
        write(tmp_path / "groups.parquet", {"id": np.arange(3200), "g": np.arange(3200) % groups})
        assert rerun(config) == 3200


def test_a_frame_is_never_taken_for_an_earlier_one(out):
    for day in range(2):
        assert_same(evaluate(on(), binary_rows(day), out=out), evaluate(on(), binary_rows(day)))


def test_damaged_work_is_done_again(days, rerun, out):
    rerun()
    for path in (out / "state.evalstream", min((out / ".evalstream/checkpoints").iterdir())):
        data = path.read_bytes()
        path.write_bytes(data[:-9] + bytes([data[-9] ^ 1]) + data[-8:])
    assert rerun() == 800


def test_a_checkpoint_that_is_there_twice_counts_once(days, rerun, out):
    rerun()
    (out / "state.evalstream").unlink()
    shutil.copy(min((out / ".evalstream/checkpoints").iterdir()), out / ".evalstream/checkpoints/late")
    assert rerun() == 0


def test_row_files_are_neither_stale_nor_doubled(days, rerun, out, eager):
    config, mine = {**BINARY, "id": "id"}, out / "rows/part-00000.parquet"
    write(mine, {"mine": [1]})
    with pytest.raises(KeyboardInterrupt):
        rerun(config, limit=2000, rows=True)
    assert list((out / "rows").iterdir()) == [mine]
    assert rerun(config, partition_rows=150, rows=True) < 3200
    assert written_ids(out) == list(range(3200))
    days[0].unlink()
    rerun(config, rows=True)
    assert written_ids(out) == list(range(400, 3200))
    max((out / "rows").iterdir()).unlink()
    assert 0 < rerun(config, rows=True) < 2800
    assert written_ids(out) == list(range(400, 3200))
    rerun(config)
    assert list((out / "rows").iterdir()) == [mine]


def test_bad_input_leaves_the_last_result_as_it_was(days, rerun, out):
    def visible():
        return {
            path: path.read_bytes() for path in out.rglob("*") if path.is_file() and ".evalstream" not in path.parts
        }

    rerun(rows=True)
    before = visible()
    write(days[0].parent / "8.parquet", {**binary_rows(8), "s": np.r_[np.full(399, 0.5), np.nan]})
    with pytest.raises(EvalError, match=r"8\.parquet, row 400"):
        rerun(rows=True)
    assert visible() == before


@pytest.mark.parametrize("name", [*NAMES, "state.evalstream"])
def test_files_of_others_are_never_replaced(name, days, rerun, out):
    out.mkdir()
    (out / name).write_text("mine")
    with pytest.raises(EvalError, match="no run here wrote it"):
        rerun(limit=1)
    assert (out / name).read_text() == "mine"


def test_a_file_that_the_user_put_in_place_of_ours_is_kept(days, rerun, out):
    rerun()
    (out / "summary.md").write_text("my notes")
    with pytest.raises(EvalError, match=r"summary\.md"):
        rerun()
    assert (out / "summary.md").read_text() == "my notes"


def test_two_runs_cannot_share_a_folder(days, rerun, out):
    with claimed(out), pytest.raises(EvalError, match="Another run is using"):
        rerun()
    assert rerun() == 3200


def test_metrics_that_trade_their_states_reuse_nothing(days, rerun):
    for thresholds in ((0.5, 0.5, 0.3), (0.5, 0.3, 0.3)):
        metrics = [{"name": "tp", "threshold": at, "as": name} for name, at in zip("abc", thresholds, strict=True)]
        assert rerun({**BINARY, "metrics": metrics}) == 3200
