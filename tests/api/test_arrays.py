"""`edit_distance` and `multinomial`. Their kernels have tests of their own; these are about what users pass."""

import numpy as np
import pytest
from pytest import approx

from evalstream import EvalError, edit_distance, multinomial
from evalstream_kernels.arrays import device_of, to_host


def test_texts_and_token_lists():
    assert edit_distance(["kitten", "", "día"], ["sitting", "ab", "dia"]).tolist() == [3, 2, 1]
    assert edit_distance([["a", "b"], ["c"]], [["b"], []], normalized=True).tolist() == [0.5, 1]
    assert edit_distance([[1, 2**40]], [[1, 2**41, 3]]).tolist() == [2]
    assert edit_distance([], []).tolist() == []


def test_padded_arrays_with_lengths(xp):
    references, hypotheses = xp.asarray([[1, 2, 3], [4, 9, 9]]), xp.asarray([[1, 3], [4, 7]], np.int32)
    got = edit_distance(references, hypotheses, reference_lengths=[3, 1], hypothesis_lengths=xp.asarray([2, 1]))
    assert (got.tolist(), device_of(got)) == ([1, 0], device_of(references))
    with pytest.raises(EvalError, match="reference_lengths, row 2: 4 is not between 0 and the width 3"):
        edit_distance(references, hypotheses, reference_lengths=[3, 4])


def test_many_pairs_on_all_cores_equal_rapidfuzz():
    distance = pytest.importorskip("rapidfuzz.distance").Levenshtein.distance
    rng = np.random.default_rng(0)
    sides = [
        [
            "".join(row[:n])
            for row, n in zip(rng.choice(list("abж"), (20_000, 60)), rng.integers(1, 60, 20_000), strict=True)
        ]
        for _ in range(2)
    ]
    assert edit_distance(*sides).tolist() == list(map(distance, *sides))
    sides[0][-2] = ""
    with pytest.raises(EvalError, match="Reference 19,999 is empty"):
        edit_distance(*sides, normalized=True)


@pytest.mark.parametrize(("references", "hypotheses", "words"), [
    (["a"], ["a", "b"], "1 references and 2 hypotheses"),
    (["a", None], ["a", "b"], "references, row 2"),
    (["a"], [[1]], "texts on both sides"),
    ([["a"]], [[1]], "cannot be compared"),
    (["a" * 1_000_001], ["a"], "limit is 1,000,000"),
], ids=range(5))  # fmt: skip
def test_bad_pairs_are_named(references, hypotheses, words):
    with pytest.raises(EvalError, match=words):
        edit_distance(references, hypotheses)


def test_draws_follow_the_weights_and_not_the_device_or_the_threads(xp):
    weights = np.tile(np.array([0, 1, 3, 4], np.float32), (150_000, 1))
    drawn = to_host(multinomial(xp.asarray(weights), 2, seed=5))
    assert np.bincount(drawn[:, 0]) / len(drawn) == approx([0, 1 / 8, 3 / 8, 1 / 2], abs=0.005)
    assert (drawn[:1000] == multinomial(weights[:1000], 2, seed=5)).all()
    assert (drawn[-1000:] == multinomial(weights, 2, seed=5)[-1000:]).all()
    assert (drawn != multinomial(weights, 2, seed=6)).any()


def test_one_row_gives_one_row():
    assert sorted(multinomial([1, 0, 2], 2).tolist()) == [0, 2]


def test_tensors_give_tensors(device):
    torch = pytest.importorskip("torch")
    weights = torch.eye(3, device="cuda" if device == "gpu" else "cpu")
    drawn = multinomial(weights, 1)
    assert (drawn.device, drawn.tolist()) == (weights.device, [[0], [1], [2]])


@pytest.mark.parametrize(("weights", "draws", "words"), [
    ([[1, 1], [1, -2]], 1, "row 2: -2.0 at index 1"),
    ([[1, 1], [0, 1]], 2, "row 2: 1 weights are above 0, and the draws need 2"),
    ([[1, 1]], 3, "3 different classes cannot be drawn from 2"),
    ([[1, 1]], 0, "`draws` is a whole number"),
])  # fmt: skip
def test_bad_weights_are_named(xp, weights, draws, words):
    with pytest.raises(EvalError, match=words):
        multinomial(xp.asarray(weights, np.float32), draws)
