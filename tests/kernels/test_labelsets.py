"""Multilabel decisions against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from evalstream_kernels import labelsets
from evalstream_kernels.arrays import BadValueError, to_host


@pytest.mark.parametrize(("rows", "classes"), [(0, 3), (1, 1), (5000, 1), (1000, 3), (777, 32), (300, 33), (3, 9001)])
@pytest.mark.parametrize(("score_type", "label_type"), [(np.float32, np.bool_), (np.float16, np.int64)])
def test_cells_and_mistakes(xp, rows, classes, score_type, label_type):
    rng = np.random.default_rng(classes)
    scores, thresholds = (rng.integers(0, 8, shape) / 8 for shape in ((rows, classes), classes))
    labels, predicted = rng.random((rows, classes)) < 0.3, scores >= thresholds
    arguments = [xp.asarray(a) for a in (scores.astype(score_type), labels.astype(label_type), thresholds)]
    assert_array_equal(to_host(labelsets.cells(*arguments)), 4 * np.arange(classes) + 2 * labels + predicted)
    assert_array_equal(to_host(labelsets.mistakes(*arguments)), (labels != predicted).sum(axis=1))


def test_a_subnormal_score_is_not_zero(xp):
    scores, labels = xp.asarray(np.array([[-1e-40, 1e-40]], np.float32)), xp.zeros((1, 2), np.bool_)
    assert labelsets.cells(scores, labels, xp.asarray([0, 1e-41])).tolist() == [[0, 5]]


@pytest.mark.parametrize("function", [labelsets.cells, labelsets.mistakes])
@pytest.mark.parametrize(("score", "label"), [(np.nan, 1), (0.5, 2), (0.5, -1)])
def test_bad_values(xp, function, score, label):
    scores, labels = np.zeros((5000, 3), np.float16), np.zeros((5000, 3), np.int64)
    scores[-1, -1], labels[-1, -1] = score, label
    with pytest.raises(BadValueError):
        function(xp.asarray(scores), xp.asarray(labels), xp.zeros(3))
