"""Sums down a curve, against scikit-learn and NumPy's cumulative sums."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

from evalstream_kernels import curve
from evalstream_kernels.arrays import to_host

SIZES = {
    "no groups": [],
    "no points": [0, 0],
    "one long": [300_001],
    "round": [1024, 0, 2048, 1, 1023, 4096],
    "mixed": [0, 5000, 3, 0, 0, 1, 700, 2500, 0],
    "many short": [3, 0, 17, 1] * 300 + [4000] + [2] * 50,
}


def areas(xp, negative, positive, sizes):
    got = curve.areas(xp.asarray(negative), xp.asarray(positive), xp.asarray(np.cumsum([0, *sizes])))
    return curve.Areas(*map(to_host, got))


def masses(rng, n, weighted):
    return rng.integers(0, 3, n) * (rng.random(n) if weighted else 1)


@pytest.mark.parametrize("weighted", [False, True])
def test_areas_give_auc_and_average_precision(xp, weighted):
    rng = np.random.default_rng(0)
    negative, positive = masses(rng, 9000, weighted), masses(rng, 9000, weighted)
    got = areas(xp, negative, positive, [9000])
    rows = {"y_true": np.repeat([0, 1], 9000), "y_score": np.tile(np.arange(9000), 2)}
    rows["sample_weight"] = np.append(negative, positive)
    assert got.ordered / (got.negatives * got.positives) == pytest.approx([roc_auc_score(**rows)], abs=1e-13)
    assert got.precision / got.positives == pytest.approx([average_precision_score(**rows)], abs=1e-13)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("sizes", SIZES.values(), ids=SIZES)
def test_each_group_is_summed_alone(xp, sizes, weighted):
    rng = np.random.default_rng(1)
    offsets = np.cumsum([0, *sizes])
    # Groups of very different scales show any sum that runs on from one group into the next.
    scale = np.repeat(10.0 ** rng.integers(-20, 20, len(sizes)), sizes) if weighted else 1
    negative, positive = (masses(rng, offsets[-1], weighted) * scale for _ in range(2))
    got = areas(xp, negative, positive, sizes)
    running = to_host(curve.running_sums(xp.asarray(positive), xp.asarray(offsets)))
    assert (running.dtype, running.shape, got.tied.shape) == (positive.dtype, positive.shape, (len(sizes),))
    for group, (start, end) in enumerate(pairwise(offsets)):
        n, p = negative[start:end][::-1], positive[start:end][::-1]
        tp, total = p.cumsum(), (n + p).cumsum()
        want = n.sum(), p.sum(), n @ (tp - p / 2), n @ p, p @ (tp / np.where(total, total, 1))
        have = [field[group] for field in (got.negatives, got.positives, got.ordered, got.tied, got.precision)]
        np.testing.assert_allclose(have, want, rtol=1e-11)
        np.testing.assert_allclose(running[start:end][::-1], tp, rtol=1e-11)


def test_pair_counts_pass_the_range_of_int64(xp):
    got = areas(xp, np.array([10**10, 10**10]), np.array([0, 10**10]), [2])
    assert (got.ordered[0], got.tied[0]) == (1.5e20, 1e20)


@given(seed=st.integers(0, 2**32), width=st.sampled_from([1, 2, 50]))
def test_the_slack_covers_any_order_inside_the_points(xp, seed, width):
    rng = np.random.default_rng(seed)
    shape = 200, 3, width  # groups, their points, and the finer points inside each
    label = rng.random(shape) < rng.random((200, 3, 1))
    label[:50], label[50:100] = np.sort(label[:50]), np.sort(label[50:100])[..., ::-1]
    weight = rng.exponential(size=shape) ** 3
    negative, positive = weight * ~label, weight * label
    fine = areas(xp, negative.ravel(), positive.ravel(), [3 * width] * 200)
    coarse = areas(xp, negative.sum(2).ravel(), positive.sum(2).ravel(), [3] * 200)
    assert (abs(fine.precision - coarse.precision) <= coarse.precision_slack + 1e-12 * coarse.positives).all()


def test_the_slack_is_tight(xp):
    # Two positives tied with two negatives reach precision 1 if they come first. With no negatives nothing can move.
    got = areas(xp, np.array([2, 0, 0]), np.array([2, 3, 4]), [1, 2])
    assert (got.precision.tolist(), got.precision_slack.tolist()) == ([1, 7], [1, 0])
