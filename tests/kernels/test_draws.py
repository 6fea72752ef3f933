"""Draws against exact probabilities, against the inverse of the running sum, and across devices."""

from fractions import Fraction
from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from evalstream_kernels.arrays import BadValueError, to_device, to_host
from evalstream_kernels.draws import multinomial, race
from evalstream_kernels.hashing import Identities, Stream, uniforms

EXTREMES = [
    ([0, 1, 0, 3, 6, 0], "i8"),
    ([6e-8, 1.2e-7, 0, 1.8e-7], "f2"),
    ([1, 1e-30, 2e-30], "f4"),
    ([3e38, 3e38, 1.4e-45, 2.8e-45], "f4"),
    ([1, 5e-324, 1e-323, 1.5e-323], "f8"),
    ([1.7e308, 1e308, 1e-290, 3e-290], "f8"),
]


def draw(device, weights, draws, replacement, seed=0, start=0):
    # One element past an aligned address, as a slice of a column can be.
    shifted = to_device(np.append(weights.dtype.type(0), weights), device)[1:].reshape(weights.shape)
    return to_host(multinomial(shifted, draws, replacement, seed, Identities(len(weights), device, start)))


def chance(weights, sequence, replacement):
    left, result = [Fraction(float(weight)) for weight in weights], Fraction(1)
    for drawn in sequence:
        result *= left[drawn] / sum(left)
        left[drawn] *= replacement
    return float(result)


def assert_distribution(weights, drawn, replacement):
    positive, draws = np.flatnonzero(weights).tolist(), drawn.shape[1]
    sequences = product(positive, repeat=draws) if replacement else permutations(positive, draws)
    expected = {sequence: len(drawn) * chance(weights, sequence, replacement) for sequence in sequences}
    likely = {sequence: count for sequence, count in expected.items() if count > 1e-6}
    observed = [(drawn == sequence).all(axis=1).sum() for sequence in likely]
    assert sum(observed) == len(drawn)
    assert len(likely) == 1 or chisquare(observed, list(likely.values())).pvalue > 1e-4


@pytest.mark.parametrize(("values", "dtype"), EXTREMES)
@pytest.mark.parametrize("replacement", [True, False])
def test_sequences_have_their_exact_probabilities(device, values, dtype, replacement):
    for spacing in (1, 19):  # in one family, and spread over the tree
        weights = np.zeros(spacing * len(values), dtype)
        weights[::spacing] = values
        drawn = draw(device, np.tile(weights, (20_000, 1)), 3, replacement, seed=spacing)
        assert_distribution(weights, drawn, replacement)


@pytest.mark.parametrize(("values", "dtype"), EXTREMES)
def test_the_race_continues_with_the_exact_probabilities(device, values, dtype):
    weights, identities = to_device(np.tile(np.array(values, dtype), (20_000, 1)), device), Identities(20_000, device)
    drawn = multinomial(weights, 3, False, 5, identities)
    drawn[:, 1:] = -1
    assert race.finish(weights, 1, 5, identities, drawn)
    assert_distribution(np.array(values, dtype), to_host(drawn), replacement=False)


@pytest.mark.parametrize("classes", [1, 2, 4, 5, 16, 17, 37, 256, 257, 1000, 4097, 70_001])
@pytest.mark.parametrize("replacement", [True, False])
def test_a_draw_inverts_the_running_sum(device, classes, replacement):
    rng = np.random.default_rng(classes)
    rows, draws = 3 if classes > 5000 else 70, 9 if replacement else min(classes, 9)
    weights = rng.integers(0, 4, (rows, classes)).astype(np.float32)  # small integers add exactly in any order
    weights[:, -draws:] += classes // 10 + 1
    drawn = draw(device, weights, draws, replacement, seed=7, start=11)
    for number in range(draws):
        running = weights.cumsum(axis=1, dtype=float)
        share = uniforms(Identities(rows, "cpu", 11), 7, number, Stream.DRAWS) * running[:, -1]
        assert np.array_equal(drawn[:, number], (running <= share[:, None]).sum(axis=1))
        weights[np.arange(rows), drawn[:, number]] *= replacement


@given(
    classes=st.sampled_from([3, 16, 50, 1000, 3000]),
    dtype=st.sampled_from(["f4", "f8"]),
    sharpness=st.sampled_from([0.1, 3, 10]),
    replacement=st.booleans(),
    seed=st.integers(0, 2**64 - 1),
)
def test_draws_depend_on_neither_device_nor_partition_nor_count(device, classes, dtype, sharpness, replacement, seed):
    weights = np.exp(sharpness * np.random.default_rng(seed).standard_normal((12, classes)) - 20).astype(dtype)
    whole = draw("cpu", weights, classes, replacement, seed)
    assert np.array_equal(draw(device, weights[5:], classes // 2, replacement, seed, 5), whole[5:, : classes // 2])
    stored = Identities(12, device, values=to_device(np.arange(12, dtype=np.uint64)[::-1].copy(), device))
    reversed_rows = multinomial(to_device(weights[::-1].copy(), device), classes, replacement, seed, stored)
    assert np.array_equal(to_host(reversed_rows)[::-1], whole)


@pytest.mark.parametrize("positive", [700, 50_000])
def test_every_positive_weight_is_drawn_once_and_no_more(device, positive):
    rng = np.random.default_rng(0)
    weights = np.zeros((2, 2 * positive))
    weights[:, ::2] = 2.0 ** rng.uniform(-1074, 1023.9, (2, positive))
    weights[:, :4:2] = 5e-324, 1.7e308
    drawn = draw(device, weights, positive, replacement=False)
    assert (np.sort(drawn) == np.arange(0, 2 * positive, 2)).all()
    exponents = np.log2(np.take_along_axis(weights, drawn, axis=1))
    assert np.diff(exponents).max() < 40, "far lighter classes come later"
    with pytest.raises(BadValueError):
        draw(device, weights, positive + 1, replacement=False)


def test_many_draws_from_one_long_row(device):
    weights = np.tile(np.array([1, 0, 2, 5], np.float16), (1, 500_000))
    drawn = draw(device, weights, 100_000, replacement=True)[0]
    counts = np.bincount(drawn // 200_000 * 4 + drawn % 4, minlength=40).reshape(10, 4)
    assert not counts[:, 1].any()
    assert chisquare(counts[:, [0, 2, 3]].ravel(), np.tile([1250, 2500, 6250], 10)).pvalue > 1e-4


@pytest.mark.parametrize(("dtype", "tiny"), [("f4", 1.4e-45), ("f8", 5e-324)])
@pytest.mark.parametrize("replacement", [True, False])
def test_bad_weights_are_found_anywhere(device, dtype, tiny, replacement):
    for classes, bad in product((3, 16, 17, 1001), (-tiny, np.nan, np.inf)):
        for where in (0, classes - 1):
            weights = np.ones((5, classes), dtype)
            weights[4, where] = bad
            with pytest.raises(BadValueError):
                draw(device, weights, 2, replacement)
        weights[4] = -0.0
        with pytest.raises(BadValueError):
            draw(device, weights, 2, replacement)


def test_empty_and_misfit_arguments(xp, device):
    assert draw(device, np.ones((0, 3)), 2, False).shape == (0, 2)
    assert draw(device, np.ones((2, 3)), 0, False).shape == (2, 0)
    for classes, draws, replacement in ((0, 1, True), (3, 4, False)):
        with pytest.raises(BadValueError):
            draw(device, np.ones((2, classes)), draws, replacement)
    with pytest.raises(TypeError, match="identities"):
        multinomial(xp.ones((2, 3)), 1, True, 0, Identities(3, device))
