"""Ranks against a stable sort, and losses against scikit-learn and their definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import brier_score_loss, log_loss

from evalstream_kernels.arrays import BadValueError, Ragged, to_host
from evalstream_kernels.ranks import ABSENT, from_classes, from_scores, probability_losses

# Every team size, rows that end inside a vector, and rows that are cut into parts.
SHAPES = [(1, 1), (301, 2), (301, 10), (301, 37), (99, 70), (70, 130), (70, 300), (33, 1000), (3, 20_011), (1, 300_007)]


def unaligned(xp, matrix):
    """Return `matrix` on the device, one element past an aligned address."""
    return xp.asarray(np.append(matrix.dtype.type(0), matrix))[1:].reshape(matrix.shape)


def assert_ranks(xp, scores, label):
    # Descending, with the lower index first on ties. Negating would overflow some integers.
    order = scores.shape[1] - 1 - np.argsort(scores[:, ::-1], axis=1, kind="stable")[:, ::-1]
    got = from_scores(unaligned(xp, scores), xp.asarray(label))
    assert got.rank.dtype == got.best.dtype == np.int32
    assert np.array_equal(to_host(got.rank), (order == label[:, None]).argmax(axis=1))
    assert np.array_equal(to_host(got.best), order[:, 0])


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_ranks_follow_a_stable_sort(xp, dtype):
    rng = np.random.default_rng(0)
    for rows, classes in SHAPES:
        scores = rng.standard_normal((rows, classes))
        for values in (scores, scores.round(), np.zeros_like(scores)):
            assert_ranks(xp, values.astype(dtype), rng.integers(0, classes, rows))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_infinities_zeros_and_subnormals_are_ordinary(xp, dtype):
    rng = np.random.default_rng(1)
    tiny = np.finfo(dtype).smallest_subnormal
    values = np.array([np.inf, -np.inf, 0.0, -0.0, tiny, 2 * tiny, -tiny, np.finfo(dtype).min], dtype)
    for classes in (2, 40):
        assert_ranks(xp, rng.choice(values, (500, classes)), rng.integers(0, classes, 500))


@pytest.mark.parametrize(("dtype", "label_dtype"), [("i8", "u1"), ("u8", "i2"), ("i1", "u8"), ("?", "?")])
def test_integer_scores_are_compared_exactly(xp, dtype, label_dtype):
    rng = np.random.default_rng(2)
    low, high = (0, 1) if dtype == "?" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    values = np.array([low, low + 1, 0, high - 1, high], dtype)
    assert_ranks(xp, rng.choice(values, (200, 50)), rng.integers(0, 50, 200).astype(label_dtype))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_losses_follow_their_definitions(xp, dtype):
    rng = np.random.default_rng(3)
    eps = float(np.finfo(dtype).eps)
    for rows, classes in SHAPES:
        scores, label = rng.random((rows, classes)).round(1).astype(dtype), rng.integers(0, classes, rows)
        got = probability_losses(unaligned(xp, scores), xp.asarray(label))
        wide = scores.astype(float)
        own = wide[np.arange(rows), label]
        errors = wide - (np.arange(classes) == label[:, None])
        np.testing.assert_allclose(to_host(got.log_loss), -np.log(own.clip(eps, 1 - eps)), rtol=1e-11)
        np.testing.assert_allclose(to_host(got.brier), (errors**2).sum(axis=1), rtol=1e-10)
        np.testing.assert_allclose(to_host(got.total), wide.sum(axis=1), rtol=1e-10)


def test_mean_losses_equal_scikit_learns(xp):
    rng = np.random.default_rng(4)
    scores, label = rng.dirichlet(np.full(5, 0.05), 400), rng.integers(0, 5, 400)
    got = probability_losses(xp.asarray(scores), xp.asarray(label))
    assert float(got.log_loss.mean()) == pytest.approx(log_loss(label, scores), rel=1e-12)
    assert float(got.brier.mean()) == pytest.approx(brier_score_loss(label, scores), rel=1e-12)


@pytest.mark.parametrize(
    ("function", "bad_scores"), [(from_scores, [np.nan, -np.nan]), (probability_losses, [np.nan, -1e-45, 1.01, np.inf])]
)
def test_bad_values_are_found_anywhere(xp, function, bad_scores):
    for classes in (3, 1001, 20_011):
        good, label = np.zeros((3, classes), np.float32), xp.ones(3, np.int64)
        for bad in bad_scores:
            for column in (0, 1, classes // 2, classes - 1):
                scores = good.copy()
                scores[2, column] = bad
                with pytest.raises(BadValueError):
                    function(unaligned(xp, scores), label)
        for bad in (-1, classes, 2**32, -(2**63)):
            with pytest.raises(BadValueError):
                function(xp.asarray(good), xp.asarray([0, bad, 0]))


@given(
    rows=st.lists(st.tuples(st.lists(st.integers(-2, 6), max_size=12), st.integers(-2, 6))), copies=st.integers(0, 40)
)
def test_position_in_a_list_of_classes(xp, rows, copies):
    lists = [[9] * copies * len(classes) + classes for classes, _ in rows]
    labels = [label for _, label in rows]
    values = xp.asarray([0, *(c for classes in lists for c in classes)], np.int16)
    offsets = xp.asarray(np.cumsum([1, *map(len, lists)]), np.int32)
    got = from_classes(Ragged(values, offsets), xp.asarray(labels, np.int64))
    want = [row.index(label) if label in row else ABSENT for row, label in zip(lists, labels, strict=True)]
    assert to_host(got).tolist() == want


def test_signed_and_unsigned_classes_are_compared_exactly(xp):
    ranked = Ragged(xp.asarray(np.array([2**64 - 1, 2**62, 2**62 + 1], np.uint64)), xp.asarray([0, 1, 3]))
    assert to_host(from_classes(ranked, xp.asarray([-1, 2**62 + 1]))).tolist() == [ABSENT, 1]


def test_empty_and_misfit_arguments(xp):
    none = (xp.zeros((0, 4)), xp.zeros(0, np.int64))
    assert len(from_scores(*none).rank) == len(probability_losses(*none).brier) == 0
    with pytest.raises(BadValueError):
        from_scores(xp.zeros((2, 0)), xp.zeros(2, np.int64))
    with pytest.raises(TypeError, match="contiguous"):
        from_scores(xp.zeros((2, 4))[:, ::2], xp.zeros(2, np.int64))
