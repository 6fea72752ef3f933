"""Building, merging and regrouping curves, against NumPy's `unique` on the scores themselves."""

import pickle
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalstream_kernels import curve
from evalstream_kernels.arrays import ONE_GROUP, BadValueError, BinaryLabels, Groups, device_of, to_host
from evalstream_kernels.curve import cpu_pieces

PLENTY = 1 << 27
DTYPES = ["float16", "float32", "float64", "bool", "int8", "uint16", "int32", "uint32", "int64", "uint64"]


def build(xp, score, label, weight=None, ids=None, count=1, max_points=PLENTY):
    weight, ids = (None if array is None else xp.asarray(array) for array in (weight, ids))
    return curve.build(
        xp.asarray(score), BinaryLabels(xp.asarray(label.astype(np.int8))), weight, Groups(ids, count), max_points
    )


def assert_holds(points, score, label, weight=None, ids=None, count=1):
    ids = np.zeros(len(score), np.int64) if ids is None else ids.astype(np.int64)
    values, rank = np.unique(score, return_inverse=True)
    cells, point = np.unique(ids * len(values) + rank, return_inverse=True)
    got = points.to("cpu")
    assert got.dtype == score.dtype
    assert got.negative.dtype == got.positive.dtype == (np.int64 if weight is None else np.float64)
    np.testing.assert_array_equal(got.offsets, np.searchsorted(cells // len(values), np.arange(count + 1)))
    np.testing.assert_array_equal(to_host(curve.scores(points)), values[cells % len(values)], strict=True)
    for mass, side in ((got.negative, label == 0), (got.positive, label == 1)):
        np.testing.assert_allclose(mass, np.bincount(point, side * (1 if weight is None else weight)), rtol=1e-12)


def assert_same(a, b):
    a, b = a.to("cpu"), b.to("cpu")
    assert (a.dtype, a.shift) == (b.dtype, b.shift)
    np.testing.assert_array_equal(a.keys, b.keys, strict=True)
    np.testing.assert_array_equal(a.offsets, b.offsets, strict=True)
    np.testing.assert_allclose(a.negative, b.negative, rtol=1e-12, strict=True)
    np.testing.assert_allclose(a.positive, b.positive, rtol=1e-12, strict=True)


def whole_range(rng, dtype, n):
    """Return scores from all over the type's range, with its extremes and with ties."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return rng.random(n) < 0.5
    pool = rng.integers(0, 256, n * dtype.itemsize // 2, np.uint8).view(dtype)
    if dtype.kind == "f":
        least = np.finfo(dtype).smallest_subnormal
        pool, edges = pool[~np.isnan(pool)], [-np.inf, np.inf, -0.0, 0.0, least, -least]
    else:
        edges = [np.iinfo(dtype).min, np.iinfo(dtype).max, np.iinfo(dtype).max - 1, 0]
    return rng.permutation(np.concatenate([rng.choice(pool, n - len(edges)), np.array(edges, dtype)]))


SHAPES = {
    "probabilities": lambda rng, n: rng.random(n, np.float32),
    "logits": lambda rng, n: np.append(rng.standard_normal(n - 2), [0.0, -0.0]).astype(np.float32),
    "negative": lambda rng, n: -1 - rng.random(n, np.float32),
    "zeros": lambda rng, n: np.zeros(n, np.float32),
    "mostly one": lambda rng, n: np.minimum(20 * rng.random(n, np.float32), 1),
    "sorted": lambda rng, n: np.linspace(0, 1, n, dtype=np.float32),
    "float16": lambda rng, n: rng.standard_normal(n).astype(np.float16),
    "float64": lambda rng, n: rng.standard_normal(n),
    "levels": lambda rng, n: rng.integers(0, 2048, n, np.int32),
    "large integers": lambda rng, n: 2**60 + rng.integers(0, 5000, n),
}


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_score_type_is_exact_over_its_whole_range(xp, dtype):
    rng = np.random.default_rng(0)
    score, label = whole_range(rng, dtype, 3000), rng.random(3000) < 0.3
    assert_holds(build(xp, score, label), score, label)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("weighted", "count"), [(False, 1), (True, 1), (False, 7), (True, 20_000)])
@pytest.mark.parametrize("n", [2, 777, 2048, 5003])
def test_build(xp, shape, weighted, count, n):
    rng = np.random.default_rng(1)
    rows = SHAPES[shape](rng, n), rng.random(n) < 0.3
    rows += (rng.random(n) + 0.1 if weighted else None, rng.integers(0, count, n, np.int32) if count > 1 else None)
    assert_holds(build(xp, *rows, count), *rows, count)


@pytest.mark.parametrize(
    ("shape", "count"),
    [("probabilities", 1), ("logits", 1), ("zeros", 1), ("mostly one", 1), ("levels", 3000), ("large integers", 3)],
)
@pytest.mark.parametrize("small_card", [False, True])
def test_counting_in_tables(device, xp, monkeypatch, shape, count, small_card):
    if device == "gpu":  # the way of large batches, with crowded buckets in several pieces
        monkeypatch.setattr("evalstream_kernels.curve.cuda_tables.FEWEST_ROWS", 0)
        monkeypatch.setattr("evalstream_kernels.curve.cuda_tables.PIECE", 9001)
        if small_card:
            monkeypatch.setattr("evalstream_kernels.curve.cuda_tables.shared_memory_limit", lambda: 64 << 10)
    rng = np.random.default_rng(2)
    n = 70_077
    score, label = SHAPES[shape](rng, n), rng.random(n) < 0.3
    ids = rng.integers(1, count, n, np.int32) if count > 1 else None
    assert_holds(build(xp, score, label, None, ids, count), score, label, None, ids, count)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_rows_without_ids_are_in_the_first_group(xp, dtype):
    rng = np.random.default_rng(3)
    score, label, weight = whole_range(rng, dtype, 3000), rng.random(3000) < 0.5, rng.random(3000, np.float32) + 1
    assert_holds(build(xp, score, label, weight, count=3), score, label, weight, count=3)


@pytest.mark.parametrize(
    ("values", "positive", "negative"),
    [(np.array([-1, 1, 1], np.float16), 1, -1), (np.array([2**60, 2**60 + 1, 2**60 + 1]), 2**60 + 1, 2**60)],
)
def test_label_values(xp, values, positive, negative):
    score = xp.asarray([1, 2, 2], np.float32)
    points = curve.build(score, BinaryLabels(xp.asarray(values), positive, negative), None, ONE_GROUP, PLENTY)
    assert (points.negative.tolist(), points.positive.tolist()) == ([1, 0], [0, 2])
    only = curve.build(score[1:], BinaryLabels(xp.asarray(values)[1:], positive, positive), None, ONE_GROUP, PLENTY)
    assert (only.negative.tolist(), only.positive.tolist()) == ([0], [2])


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("n", [50, 4096, 5000])
def test_bad_values_are_refused(xp, dtype, n):
    rng = np.random.default_rng(4)
    score, label = whole_range(rng, dtype, n), np.zeros(n, np.int8)
    for nan in (np.nan, -np.nan):
        with pytest.raises(BadValueError, match="NaN"):
            build(xp, np.append(score[1:], score.dtype.type(nan)), label)
    label[-1] = 2
    with pytest.raises(BadValueError, match="label"):
        build(xp, score, label)


def test_close_scores_are_ordered_among_distant_ones(xp):
    rng = np.random.default_rng(9)
    score = np.append(1 + rng.integers(0, 9000, 4998) * 2.0**-52, [-1e300, 1e-300])
    rows = score, rng.random(5000) < 0.3, rng.random(5000) + 0.1, rng.integers(0, 3, 5000, np.int32)
    assert_holds(build(xp, *rows, 3), *rows, 3)


def test_no_rows(xp, device):
    empty = build(xp, np.zeros(0), np.zeros(0, np.int8), ids=np.zeros(0, np.int32), count=2)
    assert empty.offsets.tolist() == [0, 0, 0]
    assert device_of(curve.scores(empty)) == device
    some = build(xp, np.float32([1, 2]), np.int8([0, 1]), ids=np.int32([1, 1]), count=2)
    assert_same(curve.merge([empty, some, empty], PLENTY), some)
    assert_same(curve.merge([empty, empty], PLENTY), empty)
    for mapping in ([0, 0], [1, 0], [-1, -1]):
        assert_same(curve.regroup(empty, np.array(mapping), 2), empty)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int64"])
@pytest.mark.parametrize("max_points", [1, 6, 500])
def test_the_budget_drops_the_fewest_bits(xp, dtype, max_points):
    rng = np.random.default_rng(5)
    score, label, ids = whole_range(rng, dtype, 3000), rng.random(3000) < 0.3, rng.integers(0, 3, 3000, np.int32)
    exact = build(xp, score, label, None, ids, 3).to("cpu")
    cells = list(zip(np.repeat(range(3), np.diff(exact.offsets)).tolist(), exact.keys.tolist(), strict=True))
    bits = 8 * score.itemsize
    fewest = next((s for s in range(bits) if len({(g, key >> s) for g, key in cells}) <= max_points), bits)
    points = build(xp, score, label, None, ids, 3, max_points)
    assert points.shift == fewest
    assert len(points.keys) == len({(g, key >> fewest) for g, key in cells})
    floors = np.unique(to_host(curve.scores(points)))
    assert_holds(points, floors[np.searchsorted(floors, score, "right") - 1], label, None, ids, 3)


@given(
    seed=st.integers(0, 2**32),
    shape=st.sampled_from(["probabilities", "logits", "mostly one", "sorted", "float64", "levels"]),
    weighted=st.booleans(),
    count=st.sampled_from([1, 5, 4000]),
    parts=st.integers(1, 20),
    max_points=st.sampled_from([3, 700, 9000, PLENTY]),
)
def test_any_partitioning_gives_the_same_curve(xp, seed, shape, weighted, count, parts, max_points):
    rng = np.random.default_rng(seed)
    n = 20_000
    rows = SHAPES[shape](rng, n), rng.random(n) < 0.3, rng.random(n) + 0.1 if weighted else None
    rows += (rng.integers(0, count, n, np.int32),)
    pieces = [
        build(xp, *(None if column is None else column[index] for column in rows), count, max_points)
        for index in np.split(np.arange(n), np.sort(rng.integers(0, n, parts - 1)))
    ]
    copies = [replace(piece, keys=piece.keys.copy(), negative=piece.negative.copy()) for piece in pieces]
    assert_same(curve.merge(pieces, max_points), build(xp, *rows, count, max_points))
    for piece, copy in zip(pieces, copies, strict=True):
        assert_same(piece, copy)


@pytest.mark.parametrize("max_points", [100, PLENTY])
@pytest.mark.parametrize(
    "types",
    [("float32", "float64"), ("float16", "float32"), ("int8", "int64"), ("uint8", "int16"), ("bool", "float32")],
)
def test_parts_of_different_types_merge_in_the_wider_one(xp, types, max_points):
    rng = np.random.default_rng(6)
    scores = [np.append(rng.normal(0, 30, 999).clip(-120 * (t != "uint8"), 120), 0).astype(t) for t in types]
    label = rng.random(2000) < 0.5
    parts = [build(xp, s, y, max_points=max_points) for s, y in zip(scores, np.split(label, 2), strict=True)]
    assert_same(curve.merge(parts, max_points), build(xp, np.concatenate(scores), label, max_points=max_points))


@pytest.mark.parametrize("parts", [2, 5, 40])
def test_merging_crowded_curves(xp, parts):
    rng = np.random.default_rng(10)
    n = 120_000
    score, label = np.append(rng.integers(-40_000, 40_000, n - 2), [-(2**63), 2**63 - 1]), rng.random(n) < 0.3
    ids = rng.choice(np.int32([0, 2]), n)
    pieces = [build(xp, score[i], label[i], None, ids[i], 4) for i in np.split(np.arange(n), parts)]
    if xp is np:
        pieces[1].keys.flags.writeable = False  # as it is after a trip between processes
    assert_holds(curve.merge(pieces, PLENTY), score, label, None, ids, 4)


def test_a_cell_of_integers_stays_whole_among_floats(xp):
    integers = build(xp, np.int32([4, 7, 8, 11]), np.int8([0, 1, 0, 1]), max_points=2)
    merged = curve.merge([integers, build(xp, np.float64([5.5]), np.int8([1]), np.float64([0.5]))], PLENTY)
    assert curve.scores(merged).tolist() == [4, 8]
    assert (merged.negative.tolist(), merged.positive.tolist()) == ([1, 1], [1.5, 1])


@pytest.mark.parametrize(
    ("mapping", "count"),
    [([1, 2, 5, 6], 9), ([3, 1, 0, 2], 4), ([-1, 0, -1, 2], 3), ([0, 0, 0, 0], 1), ([2, -1, 2, 0], 4)],
)
def test_regroup(xp, mapping, count):
    rng = np.random.default_rng(7)
    score, label, ids = SHAPES["levels"](rng, 4000), rng.random(4000) < 0.3, rng.choice(np.int32([0, 2, 3]), 4000)
    moved = np.array(mapping)[ids]
    kept = moved >= 0
    got = curve.regroup(build(xp, score, label, None, ids, 4), np.array(mapping), count)
    assert_holds(got, score[kept], label[kept], None, moved[kept], count)


def test_an_increasing_map_copies_no_points(xp):
    points = build(xp, np.float32([1, 2]), np.int8([0, 1]), ids=np.int32([0, 1]), count=2)
    assert curve.regroup(points, np.array([1, 3]), 5).keys is points.keys


def test_mismatched_groups_are_refused(xp):
    one, two = (build(xp, np.float32([1]), np.int8([0]), count=count) for count in (1, 2))
    with pytest.raises(TypeError, match="groups"):
        curve.merge([one, two], PLENTY)
    with pytest.raises(TypeError, match="mapping"):
        curve.regroup(two, np.array([0, 2]), 2)


@pytest.mark.parametrize("weighted", [False, True])
def test_from_histogram(xp, weighted):
    rng = np.random.default_rng(8)
    bins, label, ids = rng.integers(0, 90, 300, np.int32), rng.integers(0, 2, 300), rng.choice(np.int32([0, 2]), 300)
    weight = rng.random(300) + 0.1 if weighted else None
    counts = np.bincount((ids * 90 + bins) * 2 + label, weight, 4 * 90 * 2).reshape(4, 90, 2)
    assert_same(curve.from_histogram(xp.asarray(counts)), build(xp, bins, label, weight, ids, 4))


@pytest.mark.parametrize("masses", [[], [0, 255], [256, 1], [2**40, 3], [0.5, 2.0]])
def test_points_survive_pickling(xp, masses):
    mass = np.array(masses, None if masses else np.int64)
    keys, offsets = xp.arange(len(mass), dtype=np.uint32), xp.asarray([0, len(mass)])
    sent = curve.Points(keys, offsets, xp.asarray(mass), xp.asarray(mass[::-1].copy()), np.dtype(np.float32), 0)
    got = pickle.loads(pickle.dumps(sent))
    assert (got.negative.dtype, got.negative.tolist(), got.positive.tolist()) == (mass.dtype, masses, masses[::-1])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("count", "threads", "max_points"), [(1, 3, PLENTY), (7, 1, PLENTY), (900, 2, 2000)])
def test_merging_in_pieces_changes_nothing(monkeypatch, shape, count, threads, max_points):
    monkeypatch.setattr(cpu_pieces, "PIECE", 300)
    rng = np.random.default_rng(count)
    rows = SHAPES[shape](rng, 9000), rng.integers(0, 2, 9000), rng.random(9000) + 0.1, rng.integers(0, count, 9000)
    rows = *rows[:3], (rows[3] // 2 * 2).astype(np.int32)  # every other group is empty
    parts = [
        build(np, *(column[start:stop] for column in rows), count, max_points)
        for start, stop in pairwise([0, 10, 5000, 5000, 6000, 9000])
    ]
    with curve.merging_on(threads):
        assert_same(curve.merge(parts, max_points), build(np, *rows, count, max_points))
