import datetime as dt
import json
import math
import struct
import zlib
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

import evalstream
from evalstream import EvalError, Evaluator
from evalstream.states.sketch import Sketch
from evalstream.states.sums import bits_for
from evalstream.store import container, values
from runs import BINARY, assert_same, binary_rows, on

BERLIN = ZoneInfo("Europe/Berlin")


@pytest.fixture
def saved(tmp_path):
    live = Evaluator(BINARY)
    live.update(binary_rows(0, 20))
    live.save(tmp_path / "state")
    return tmp_path / "state"


@pytest.mark.parametrize("value", [
    None, True, 1, 2**70, 1.0, -0.0, math.inf, math.nan, "1", "\udcff", b"\x00\xff", Decimal("1.50"), UUID(int=7),
    dt.date(2026, 1, 2), dt.time(1, 2, 3, 4), dt.datetime(2026, 1, 2, 3), dt.datetime(2026, 1, 2, tzinfo=dt.UTC),
    dt.datetime(2026, 10, 25, 2, 30, tzinfo=BERLIN, fold=1), dt.timedelta(days=-10**6, microseconds=1),
    pd.Timestamp(10**18 + 1), pd.Timestamp(10**18 + 1, tz=BERLIN), pd.Timedelta(10**18 + 1),
    [1, ("a", [None])], {1: "a", "1": {"float": "nan"}},
], ids=ascii)  # fmt: skip
def test_values_keep_their_types(value):
    text = json.dumps(values.encode(value), allow_nan=False)
    assert repr(values.decode(json.loads(text))) == repr(value)


def test_the_documented_layout_is_enough_to_read_a_state(saved):
    data = saved.read_bytes()
    magic, version, checksum, length, size = struct.unpack("<8sIIQQ", data[:32])
    text, arrays = data[32 : 32 + length], data[32 + length : -4]
    assert (magic, version, checksum, size) == (b"EVALSTRM", 1, zlib.crc32(text), len(arrays))
    assert data[-4:] == struct.pack("<I", zlib.crc32(arrays))
    states = json.loads(text)["state"]["entries"][0]["states"]
    positive = next(state for state in states if ["value", "model", "auc"] in state["serves"])["points"]["positive"]
    found = np.frombuffer(arrays, positive["type"], positive["shape"][0], positive["at"])
    rows = binary_rows(0, 20)
    assert found.tolist() == rows["y"][np.argsort(rows["s"])].tolist()


def test_any_changed_byte_and_any_other_length_is_noticed(saved):
    data = saved.read_bytes()
    positions = [*range(32), *np.random.default_rng(0).integers(32, len(data), 100), len(data) - 1]
    flipped = [data[:i] + bytes([data[i] ^ 1]) + data[i + 1 :] for i in positions]
    for damaged in (*flipped, b"", data[:31], data[:100], data[:-1], data + b"\0"):
        saved.write_bytes(damaged)
        with pytest.raises(EvalError, match="damaged"):
            Evaluator.load(saved)


def test_a_later_version_asks_for_an_upgrade(saved):
    data = saved.read_bytes()
    saved.write_bytes(data[:8] + struct.pack("<I", 2) + data[12:])
    with pytest.raises(EvalError, match=r"format version 2.*Upgrade"):
        Evaluator.load(saved)


def test_arrays_hold_nothing_but_numbers(saved):
    header, payload = container.read(saved)
    header["entities"]["type"] = "object"
    arrays = container.Arrays()
    arrays.add(payload)
    container.write(saved, header, arrays)
    with pytest.raises(EvalError, match="does not follow the format"):
        Evaluator.load(saved)


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    before, live = saved.read_bytes(), Evaluator.load(saved)
    live.update(binary_rows(1))
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match=r"Cannot write .*state: No space"):
        live.save(saved)
    assert (saved.read_bytes(), list(saved.parent.iterdir())) == (before, [saved])


def test_a_large_curve_is_stored_small_and_opens_on_the_cpu(device, tmp_path):
    rows = binary_rows(0, 100_000)
    rows["s"][:1000] = 0.5  # one count that a byte cannot hold
    result = evalstream.evaluate(on(device, {**BINARY, "metrics": ["auc"], "slices": []}), rows, out=tmp_path)
    assert (tmp_path / "state.evalstream").stat().st_size < 13 * 100_000
    assert_same(evalstream.merge([tmp_path]), result)


@pytest.mark.parametrize(
    ("slices", "sums", "curves"), [(16, 10, 10), (32, 10, 9), (33, 8, 8), (1024, 8, 6), (1025, 6, 6)]
)
def test_saved_buckets_keep_their_number(slices, sums, curves):
    """A saved state merges with a new one only if equally many slices have equally many buckets."""
    assert (bits_for(slices), Sketch.shape_for(slices, 1).bits) == (sums, curves)
