"""The grouped sums against plain NumPy, over the table sizes, types and skews that choose different code paths."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from evalstream_kernels import sums
from evalstream_kernels.arrays import ONE_GROUP, BadValueError, BinaryLabels, Groups


@dataclass
class Case:
    """Rows with their weights and groups. `skew` piles rows on few cells; `offset` misaligns the arrays."""

    xp: object
    rows: int = 5003
    groups: int = 1
    weight_type: type | None = None
    skew: str | None = None
    offset: int = 0

    def __post_init__(self):
        self.rng = np.random.default_rng(self.rows + self.groups)
        self.ids = self.skewed(self.rng.integers(0, self.groups, self.rows, dtype=np.int32))
        self.mass = np.ones(self.rows, np.int64)
        if self.weight_type:
            self.mass = (self.rng.random(self.rows) + 0.01).astype(self.weight_type).astype(np.float64)

    def skewed(self, values):
        if self.skew == "hot":
            return np.where(self.rng.random(self.rows) < 0.99, values[:1], values)
        return np.sort(values) if self.skew == "sorted" else values

    def put(self, values):
        return self.xp.asarray(np.concatenate([np.zeros(self.offset, values.dtype), values]))[self.offset :]

    def scored(self, dtype=np.float32):
        """Return scores that include 0 and 1, whether each row is positive, and both as arguments."""
        score = self.skewed(np.clip(self.rng.random(self.rows) * 1.02 - 0.01, 0, 1)).astype(dtype)
        positive = self.rng.random(self.rows) < 0.3
        return score, positive, (self.put(score), BinaryLabels(self.put(positive.astype(np.int8))))

    @property
    def arguments(self):
        weight = self.put(self.mass.astype(self.weight_type)) if self.weight_type else None
        return weight, Groups(self.put(self.ids), self.groups) if self.groups > 1 else ONE_GROUP

    def table(self, terms, level=0, levels=1):
        """Return [groups, levels, terms]: the weighted sums of the terms, by group and level."""
        terms = np.stack([self.mass * term for term in terms], axis=-1)
        table = np.zeros((self.groups, levels, terms.shape[-1]), terms.dtype)
        np.add.at(table, (self.ids, level), terms)
        return table


CASES = {
    "plain": {},
    "empty": {"rows": 0, "groups": 3},
    "one-row": {"rows": 1},
    "long": {"rows": 1_200_007},
    "unaligned": {"offset": 1},
    "hot": {"skew": "hot"},
    "weighted": {"weight_type": np.float64},
    "weighted-hot": {"weight_type": np.float64, "skew": "hot", "rows": 100_003},
    "few-groups": {"groups": 3},
    "slices": {"groups": 100, "rows": 100_003},
    "weighted-slices": {"groups": 100, "rows": 100_003, "weight_type": np.float32, "offset": 3},
    "sorted-slices": {"groups": 100, "rows": 100_003, "weight_type": np.float32, "skew": "sorted"},
    "many-groups": {"groups": 30_000, "rows": 100_003},
    "many-groups-hot": {"groups": 30_000, "rows": 100_003, "weight_type": np.float32, "skew": "hot"},
    "many-groups-sorted": {"groups": 30_000, "rows": 100_003, "skew": "sorted"},
}


@pytest.fixture(params=CASES)
def case(request, xp):
    return Case(xp, **CASES[request.param])


def assert_same(got, want):
    assert type(got) is np.ndarray
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if want.dtype.kind == "i":
        assert_array_equal(got, want)
    else:
        assert_allclose(got, want, rtol=1e-10)


def check_outcomes(case, dtype):
    score, positive, arguments = case.scored(dtype)
    want = case.table([2 * positive + (score >= 0.3) == cell for cell in range(4)])[:, 0]
    assert_same(sums.outcomes(*arguments, 0.3, *case.arguments), want)


def levels(score, bins):
    return np.floor(score.astype(np.promote_types(score.dtype, np.float32)) * bins).astype(int)


def check_histogram(case, dtype, bins=15):
    score, positive, arguments = case.scored(dtype)
    want = case.table([~positive, positive], levels(score, bins), bins + 1)
    assert_same(sums.histogram(*arguments, bins, *case.arguments), want)


def check_calibration_bins(case, dtype, bins=15):
    score, positive, arguments = case.scored(dtype)
    want = case.table([~positive, positive, score.astype(float)], np.minimum(levels(score, bins), bins - 1), bins)
    assert_same(sums.calibration_bins(*arguments, bins, *case.arguments), want)


def check_probability_sums(case, dtype):
    score, positive, arguments = case.scored(dtype)
    eps = float(np.finfo(dtype if score.dtype.kind == "f" else float).eps)
    p = score.astype(float)
    clipped = np.clip(p, eps, 1 - eps)
    loss = -np.where(positive, np.log(clipped), np.log1p(-clipped))
    want = case.table([~positive, positive, p, loss, (p - positive) ** 2])[:, 0]
    assert_same(sums.probability_sums(*arguments, *case.arguments), want)


def check_class_counts(case, classes, label_type=np.int64, predicted_type=np.int64):
    label = case.skewed(case.rng.integers(0, classes, case.rows))
    predicted = np.where(case.rng.random(case.rows) < 0.7, label, case.rng.integers(0, classes, case.rows))
    right, never = label == predicted, np.zeros(case.rows, bool)
    want = case.table([right, never, ~right], label, classes) + case.table([never, ~right, never], predicted, classes)
    columns = case.put(label.astype(label_type)), case.put(predicted.astype(predicted_type))
    assert_same(sums.class_counts(*columns, classes, *case.arguments), want)


def test_pair_counts(case):
    label, predicted = case.skewed(case.rng.integers(0, 7, case.rows)), case.rng.integers(0, 7, case.rows, np.int32)
    want = case.table([np.ones(case.rows, bool)], 7 * label + predicted, 49).reshape(-1, 7, 7)
    assert_same(sums.pair_counts(case.put(label), case.put(predicted), 7, *case.arguments), want)


@pytest.mark.parametrize("bad", [-1, 7, 2**40])
def test_pair_counts_refuse_an_unknown_class(xp, bad):
    with pytest.raises(BadValueError):
        sums.pair_counts(xp.asarray([0, bad]), xp.asarray([0, 1], np.int32), 7, None, ONE_GROUP)


def central_moments(*arguments):
    """The table of `moments` with means and central moments in place of the sums about its pivots."""
    table = sums.moments(*arguments)
    deviations = table[:, 1:3].copy()
    offsets = deviations / np.where(table[:, :1] > 0, table[:, :1], 1)
    table[:, 1:3] = table[:, 10:] + offsets
    table[:, 3:5] -= deviations * offsets
    table[:, 5] -= deviations[:, 0] * offsets[:, 1]
    return table[:, :10]


def check_moments(case, label, prediction):
    got = central_moments(case.put(label), case.put(prediction), *case.arguments)
    y, p = label.astype(np.longdouble), prediction.astype(np.longdouble)
    totals = case.table([np.ones_like(y), y, p])[:, 0]
    means = totals[:, 1:] / np.where(totals[:, :1] > 0, totals[:, :1], 1)
    dy, dp = (np.stack([y, p], axis=1) - means[case.ids]).T
    error = p - y
    relative = np.where(y == 0, np.inf, abs(error) / np.maximum(abs(y), np.finfo(float).eps))
    rest = case.table([dy * dy, dp * dp, dy * dp, error, error**2, abs(error), relative])[:, 0]
    assert (got.dtype, got.shape) == (np.float64, (case.groups, 10))
    assert_allclose(got, np.hstack([totals[:, :1], means, rest]).astype(float), rtol=1e-9, atol=1e-11)


SCORED_CHECKS = [check_outcomes, check_histogram, check_calibration_bins, check_probability_sums]


@pytest.mark.parametrize("check", SCORED_CHECKS)
def test_scored_sums(case, check):
    check(case, np.float32)


@pytest.mark.parametrize("check", SCORED_CHECKS)
@pytest.mark.parametrize("dtype", [np.float16, np.float64, np.bool_, np.int64])
def test_score_types(xp, check, dtype):
    check(Case(xp), dtype)


@pytest.mark.parametrize("check", [check_histogram, check_calibration_bins])
@pytest.mark.parametrize("bins", [1, 4095, 1_000_000])
@pytest.mark.parametrize("weight_type", [None, np.float64])
def test_bin_counts(xp, check, bins, weight_type):
    check(Case(xp, 200_003, weight_type=weight_type), np.float32, bins)


def test_class_counts(case):
    check_class_counts(case, 10)


@pytest.mark.parametrize("classes", [2, 1000, 15_000, 1_000_000])
@pytest.mark.parametrize("skew", [None, "hot"])
def test_numbers_of_classes(xp, classes, skew):
    check_class_counts(Case(xp, 200_003, skew=skew), classes)


def test_class_ids_of_different_types(xp):
    check_class_counts(Case(xp), 100, np.int8, np.uint64)


def test_small_weighted_mistakes_survive_beside_large_hits(xp):
    label, predicted, weight = xp.asarray([0, 0, 1]), xp.asarray([0, 1, 0]), xp.asarray([1e20, 1e-9, 3e-9])
    got = sums.class_counts(label, predicted, 2, weight, ONE_GROUP)
    assert got.tolist() == [[[1e20, 3e-9, 1e-9], [0, 1e-9, 3e-9]]]


@pytest.mark.parametrize("types", ["?il", "?ilfd?"])
def test_tally(case, types):
    columns = [(case.rng.integers(0, 4, case.rows) * (0.3 if t in "fd" else 1)).astype(t) for t in types]
    want = case.table([np.ones(case.rows, int), *(c.astype(float if c.dtype.kind == "f" else int) for c in columns)])
    assert_same(sums.tally([case.put(column) for column in columns], *case.arguments), want[:, 0])


@pytest.mark.parametrize("groups", [1, 100, 30_000])
def test_tally_of_large_and_negative_integers_is_exact(xp, groups):
    case = Case(xp, 100_003, groups)
    column = case.rng.integers(-(2**50), 2**50, case.rows)
    assert_same(sums.tally([case.put(column)], *case.arguments), case.table([np.ones_like(column), column])[:, 0])


def test_tally_without_columns(xp):
    assert sums.tally([], None, Groups(xp.asarray([2, 0, 2], np.int32), 3)).tolist() == [[1], [0], [2]]
    assert sums.tally([], xp.asarray([0.5, 2.0]), ONE_GROUP).tolist() == [[2.5]]


def test_subnormal_weights_count(xp):
    weight = np.array([1e-40, 2e-40], np.float32)
    assert sums.tally([], xp.asarray(weight), ONE_GROUP).tolist() == [[weight.astype(float).sum()]]


def test_groups_without_ids_hold_every_row_in_the_first(xp):
    assert sums.tally([xp.asarray([3, 4])], None, Groups(None, 2)).tolist() == [[2, 7], [0, 0]]


def test_moments(case):
    label = case.skewed(case.rng.standard_normal(case.rows)) + 5 * case.ids
    check_moments(case, label, (label + case.rng.standard_normal(case.rows)).astype(np.float32))


def test_moments_of_integers_and_halves(xp):
    case = Case(xp)
    check_moments(case, case.rng.integers(-5, 5, case.rows, np.int16), case.rng.random(case.rows).astype(np.float16))


@pytest.mark.parametrize("groups", [1, 7, 3000])
def test_moments_far_from_zero(xp, groups):
    case = Case(xp, 20_000, groups)
    label = 1e9 * (-1.0) ** case.ids * (1 + case.ids % 3) + case.rng.standard_normal(case.rows)
    prediction = label + 0.3 * case.rng.standard_normal(case.rows)
    got = central_moments(case.put(label), case.put(prediction), *case.arguments)
    for group in range(min(groups, 7)):
        y, p = ([Fraction(x) for x in column[case.ids == group]] for column in (label, prediction))
        want = [sum(map(Fraction.__mul__, a, b)) - sum(a) * sum(b) / len(y) for a, b in ((y, y), (p, p), (y, p))]
        assert_allclose(got[group, 1:6], [float(x) for x in (sum(y) / len(y), sum(p) / len(p), *want)], rtol=1e-11)


@pytest.mark.parametrize("groups", [1, 100, 30_000])
def test_moments_from_several_threads(xp, groups):
    case = Case(xp, 100_003, groups)
    columns = [case.put(case.rng.standard_normal(case.rows)) for _ in range(2)]
    arguments = case.arguments
    want = central_moments(*columns, *arguments)
    with ThreadPoolExecutor(4) as pool:
        for got in pool.map(lambda _: central_moments(*columns, *arguments), range(8)):
            assert_allclose(got, want, rtol=1e-9, atol=1e-11)


def test_moments_survive_an_outlier_of_little_weight(xp):
    label, weight = xp.asarray([1e9, 1.0, 2.0, 3.0]), xp.asarray([1e-30, 1.0, 1.0, 1.0])
    assert_allclose(central_moments(label, -label, weight, ONE_GROUP)[0, :6], [3, 2, -2, 2, 2, -2], rtol=1e-11)


def test_a_constant_has_no_spread(case):
    constant = 0.1 * (1 + case.ids)
    got = central_moments(case.put(constant), case.put(case.rng.random(case.rows).astype(np.float32)), *case.arguments)
    assert not got[:, [3, 5]].any()
    assert_array_equal(got[case.ids, 1], constant)


@given(st.floats(0, 1) | st.floats(0, 1e-9) | st.floats(0.7, 0.71) | st.floats(0.29, 0.3), st.booleans())
def test_each_log_loss_is_accurate(xp, p, positive):
    got = sums.probability_sums(xp.asarray([p]), BinaryLabels(xp.asarray([positive], np.int8)), None, ONE_GROUP)
    p = min(max(p, 2.0**-52), 1 - 2.0**-52)
    assert_allclose(got[0, 3], -math.log(p) if positive else -math.log1p(-p), rtol=1e-11)


@given(st.integers(0, 3000), st.sampled_from([1, 2, 50, 5000]), st.sampled_from([None, "hot"]), st.integers(0, 5))
def test_any_length_and_alignment(xp, rows, groups, skew, offset):
    case = Case(xp, rows, groups, None, skew, offset)
    check_histogram(case, np.float32)
    check_class_counts(case, 10)


@pytest.mark.parametrize(
    ("dtype", "scores", "threshold", "predicted"),
    [
        (np.float32, [0.7, 0.6], 0.7, 1),  # float32(0.7) is below 0.7
        (np.float32, [-1e-40, 1e-40, 3e-40], 2e-40, 1),  # subnormal
        (np.float16, [0.1, 0.0999], 0.1, 1),
        (np.float16, [np.inf, 65504, -np.inf], 1e9, 1),
        (np.int64, [2**53 + 3, 2**53 + 4], 2.0**53 + 4, 1),
        (np.int64, [-2, -1, 0], -1.5, 2),
        (np.int64, [2**63 - 1], math.inf, 0),
        (np.int64, [-(2**63)], -math.inf, 1),
        (np.uint64, [2**64 - 1, 2**63 - 1], 2.0**63, 1),
        (np.bool_, [True, False], 1.5, 0),
        (np.bool_, [True, False], 0, 2),
    ],
)
def test_thresholds(xp, dtype, scores, threshold, predicted):
    labels = BinaryLabels(xp.ones(len(scores), np.int8))
    got = sums.outcomes(xp.asarray(np.array(scores, dtype)), labels, threshold, None, ONE_GROUP)
    assert got.tolist() == [[0, 0, len(scores) - predicted, predicted]]


@pytest.mark.parametrize(
    ("dtype", "positive", "negative"),
    [(np.bool_, 0, 1), (np.int8, 1, -1), (np.int64, 2**62 + 1, 2**62), (np.float16, 1, -1), (np.float64, 0.1, 0.2)],
)
def test_label_types(xp, dtype, positive, negative):
    values, score = xp.asarray(np.array([positive, negative, negative], dtype)), xp.asarray([1, 1, 0], np.float32)
    assert sums.outcomes(score, BinaryLabels(values, positive, negative), 1, None, ONE_GROUP).tolist() == [[1, 1, 0, 1]]
    every = BinaryLabels(values[1:], negative, negative)
    assert sums.outcomes(score[1:], every, 1, None, ONE_GROUP).tolist() == [[0, 0, 1, 1]]


SCORED_CALLS = {
    "outcomes": lambda score, labels, groups: sums.outcomes(score, labels, 0.5, None, groups),
    "histogram": lambda score, labels, groups: sums.histogram(score, labels, 15, None, groups),
    "calibration_bins": lambda score, labels, groups: sums.calibration_bins(score, labels, 15, None, groups),
    "probability_sums": lambda score, labels, groups: sums.probability_sums(score, labels, None, groups),
}


@pytest.mark.parametrize("name", SCORED_CALLS)
@pytest.mark.parametrize("groups", [1, 100, 30_000])
@pytest.mark.parametrize("row", [0, 5002])
def test_bad_scores_labels_and_groups(xp, name, groups, row):
    faults = [("score", np.nan), ("label", 2), ("label", -1)]
    faults += [("score", p) for p in (-1e-40, 1.0000001, np.inf, -3e9) if name != "outcomes"]
    faults += [("group", group) for group in (-1, groups, 2**31 - 1) if groups > 1]
    for column, value in faults:
        case = Case(xp, groups=groups)
        score, labels = case.scored()[2]
        grouping = case.arguments[1]
        target = {"score": score, "label": labels.values, "group": grouping.ids}[column]
        target[row : row + 1] = xp.asarray(np.array([value], target.dtype))
        with pytest.raises(BadValueError):
            SCORED_CALLS[name](score, labels, grouping)


@pytest.mark.parametrize("classes", [10, 1_000_000])
@pytest.mark.parametrize("value", [-1, 1_000_000, 2**32 + 1])
def test_bad_classes(xp, classes, value):
    good, bad = xp.asarray([0, 1]), xp.asarray([0, value])
    for label, predicted in ((good, bad), (bad, good)):
        with pytest.raises(BadValueError):
            sums.class_counts(label, predicted, classes, None, ONE_GROUP)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_bad_regression_values(xp, value):
    good, bad = xp.asarray([0.0, 1.0]), xp.asarray([value, 1.0])
    for label, prediction in ((good, bad), (bad, good)):
        with pytest.raises(BadValueError):
            central_moments(label, prediction, None, ONE_GROUP)


def test_bad_arguments(xp):
    column = xp.zeros(4)
    with pytest.raises(TypeError, match="labels"):
        sums.outcomes(column, BinaryLabels(column[:3]), 0.5, None, ONE_GROUP)
    with pytest.raises(TypeError, match="label"):
        sums.class_counts(column, column, 2, None, ONE_GROUP)
    with pytest.raises(ValueError, match="bins"):
        sums.histogram(column, BinaryLabels(column), 0, None, ONE_GROUP)
    with pytest.raises(ValueError, match="at most 6"):
        sums.tally([column] * 7, None, ONE_GROUP)
    with pytest.raises(ValueError, match="number of rows"):
        sums.tally([], None, ONE_GROUP)
