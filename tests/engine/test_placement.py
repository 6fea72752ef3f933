from types import SimpleNamespace

import pytest

from evalstream import EvalError, evaluate
from evalstream.api.check import describe
from evalstream.config.spec import Engine
from evalstream.engine import gpu
from evalstream.engine.placement import Placement, place
from runs import binary_rows, on, write

KIB, GIB = 2**10, 2**30


@pytest.fixture
def machine(monkeypatch):
    def machine(cards, lacking=(), warm=False):
        monkeypatch.setattr(gpu, "visible_gpus", lambda: cards)
        monkeypatch.setattr(gpu, "missing_libraries", lambda rapids: list(lacking))
        monkeypatch.setattr(gpu, "is_warm", lambda: warm)
        monkeypatch.setattr("evalstream.engine.placement.cores", lambda: 16)

    return machine


@pytest.mark.parametrize(("about", "size", "resident", "expected"), [
    ({"cards": 0}, 100 * GIB, None, ("cpu", None)),
    ({"cards": 1, "lacking": ["cudf"]}, 100 * GIB, None, ("cpu", None)),
    ({"cards": 8}, GIB, None, ("cpu", None)),
    ({"cards": 8, "warm": True}, GIB, None, ("gpu", None)),
    ({"cards": 8, "warm": True}, KIB, None, ("cpu", None)),
    ({"cards": 1}, 100 * GIB, None, ("gpu", None)),
    ({"cards": 8}, 100 * GIB, None, ("gpu", 8)),
    ({"cards": 8}, KIB, "gpu", ("gpu", None)),
    ({"cards": 8}, 100 * GIB, "gpu", ("gpu", None)),
])  # fmt: skip
def test_auto_takes_what_repays_its_start(about, size, resident, expected, machine):
    machine(**about)
    assert place(Engine(), SimpleNamespace(size=size, device=resident)) == Placement(*expected)


@pytest.mark.parametrize(
    ("about", "words"), [({"cards": 1, "lacking": ["cudf"]}, r"cudf cannot.*\[cu13\]"), ({"cards": 0}, "found no GPU")]
)
def test_a_card_that_cannot_be_used_is_explained(about, words, machine, tmp_path):
    machine(**about)
    with pytest.raises(EvalError, match=words):
        evaluate(on("gpu"), write(tmp_path / "a.parquet", binary_rows(0)))


def test_the_result_and_the_plan_say_where(device, tmp_path):
    path = write(tmp_path / "a.parquet", binary_rows(0))
    content = evaluate(on(device), path).to_dict()
    assert (content["device"], device.upper() in content["run"]["engine"]) == (device, True)
    assert f"{device}, in process" in "\n".join(describe(on(device), path, {}))


def test_the_users_own_settings_win(monkeypatch):
    monkeypatch.setenv("KVIKIO_NTHREADS", "3")
    assert gpu.environment()["KVIKIO_NTHREADS"] == "3"
