"""States that earlier releases wrote. These files never change: a new version of the format gets a new folder.

To write the current version's: PYTHONPATH=tests python tests/store/test_versions.py
"""

import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import pytest

from evalstream import Evaluator, evaluate, merge
from evalstream.store import container
from runs import assert_same, on, write
from store.examples import CONFIGS, rows

HERE = Path(__file__).parent
FOLDERS = [HERE / f"version-{version}" for version in range(1, container.VERSION + 1)]

pytestmark = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


def windowed():
    return Evaluator({**CONFIGS["ranking"], "samples": {"review": {"size": 2}}}, window=2, shard=5)


@pytest.mark.parametrize("name", CONFIGS)
def test_an_old_run_opens_and_merges_with_a_new_one(name, folder, tmp_path):
    old, config = folder / f"{name}.evalstream", on("cpu", CONFIGS[name])
    paths = [write(tmp_path / f"{day}.parquet", rows(day)) for day in range(2)]
    assert_same(merge([old]), evaluate(config, paths[0]))
    evaluate(config, paths[1], out=tmp_path / "new")
    assert_same(merge([old, tmp_path / "new"]), evaluate(config, paths))


def test_an_old_evaluator_goes_on(folder):
    old, new = Evaluator.load(folder / "evaluator.evalstream"), windowed()
    for day in range(3):
        new.update(rows(day))
    old.update(rows(2))
    assert_same(old.result(), new.result())


def test_every_kind_of_state_is_among_them(folder):
    states = [container.read_header(path)["state"] for path in folder.iterdir()]
    kinds = {one["kind"] for state in states for entry in state["entries"] for one in entry["states"]}
    assert kinds >= {"sums", "moments", "curve", "sketch", "roster"}
    assert any(state["samples"] for state in states)


if __name__ == "__main__":
    FOLDERS[-1].mkdir()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for name, config in CONFIGS.items():
            evaluate(on("cpu", config), write("0.parquet", rows(0)), out=name)
            shutil.copy(f"{name}/state.evalstream", FOLDERS[-1] / f"{name}.evalstream")
    live = windowed()
    for day in range(2):
        live.update(rows(day))
    live.save(FOLDERS[-1] / "evaluator.evalstream")
