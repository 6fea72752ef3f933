"""The laws of merging, for every summary that a metric names, its intervals' summaries and the samples."""

import pickle
from dataclasses import fields, is_dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from evalstream.config.spec import Config
from evalstream.plan import Plan
from evalstream.results.result import Result
from evalstream.sources import chunk_of, column_of
from evalstream.states.base import Summary
from evalstream.states.partial import Fold, Partial
from evalstream.states.regression import Moments
from evalstream.states.sums import Sums
from metrics.cases import TASKS, YS, choices, close, keys, rows

ROWS = 150
CUTS = (0, 11, 70, ROWS)
EXTRAS = {
    "weight": "w",
    "slices": ["site", ["site", "day"]],
    "confidence": {"unit": "user", "replicates": 100},
    "samples": {
        "drawn": {"size": 9, "weight": "w"},
        "again": {"size": 20, "replacement": True},
        "worst": {"size": 5, "worst": True},
    },
}


def of_task(task, **config):
    """Sorted, so that the parts have different slices. A part's users are its own, as after a shuffle."""
    data = rows(task, 0, ROWS)
    data["user"] = data["user"] + ROWS * np.searchsorted(CUTS, np.arange(ROWS), side="right")
    data["site"] = np.char.add(data["site"], np.where(np.arange(ROWS) < CUTS[1], "_early", ""))
    return {"task": task, **YS, **keys(task), **EXTRAS, "metrics": choices(task), **config}, data


def over_budget():
    config, data = of_task("binary", metrics=[{"name": "auc", "max_points": 12}, {"name": "eer", "max_points": 40}])
    return config, data | {"s": np.random.default_rng(0).random(ROWS) ** np.linspace(1, 30, ROWS)}


def found_classes(*pools):
    """Each part has classes of its own."""
    config, data = of_task("multiclass", metrics=choices("multiclass", ["f1", "tn", "confusion_matrix"]), samples={})
    rng = np.random.default_rng(0)
    for name in "ys":
        data[name] = [
            rng.choice(pool, stop - start).tolist() for pool, (start, stop) in zip(pools, pairwise(CUTS), strict=True)
        ]
    return config, data


CASES = {
    **{task: lambda task=task: of_task(task) for task in TASKS},
    "unweighted": lambda: of_task("binary", weight=None, confidence={"replicates": 100, "unit": "user"}),
    "over_budget": over_budget,
    "growing_classes": lambda: found_classes([0, 1], [1, 2, 7], [-4, 2, 10**12]),
    "numbers_then_texts": lambda: found_classes([2, 10], ["10", "cat"], [2, 3]),
}


@cache
def case(name):
    config, data = CASES[name]()
    return Plan.of(Config.parse(config, "config"), Path()), data


def accumulated(name, start, stop, device):
    plan, data = case(name)
    columns = {}
    for column, cells in data.items():
        if isinstance(cells, list):  # one list for each part, each of its own type
            cells = (
                cells[CUTS.index(start)] if start < stop < start + ROWS else [str(c) for part in cells for c in part]
            )
            columns[column] = column_of(pa.array(cells[: stop - start], None if start < stop else pa.string()))
        else:
            columns[column] = column_of(cells[start:stop])
    columns = {name: column.to(device) for name, column in columns.items()}
    return plan.accumulate(*plan.batch(chunk_of(columns, plan.request, None, start, "rows"), {}))


def assert_same(a, b, path="state"):
    """Integers are equal, and floats within 1e-9."""
    if isinstance(a, Partial) and path == "state":
        a, b = a.to("cpu"), b.to("cpu")
    if isinstance(a, Moments):  # pivots depend on the order of the rows
        a, b = central(a), central(b)
    if isinstance(a, Sums) and a.names is not None:  # a part may list classes that it has no sums for
        a, b = by_name(a), by_name(b)
    if is_dataclass(a):
        a, b = ({field.name: getattr(side, field.name) for field in fields(side)} for side in (a, b))
    if isinstance(a, dict):
        assert a.keys() == b.keys(), path
        for key in a:
            assert_same(a[key], b[key], f"{path}.{key}")
    elif isinstance(a, tuple | list):
        assert len(a) == len(b), path
        for i, pair in enumerate(zip(a, b, strict=True)):
            assert_same(*pair, f"{path}[{i}]")
    elif isinstance(a, np.ndarray) and a.dtype.kind == "f":
        assert_allclose(a, b, rtol=1e-9, atol=1e-11, err_msg=path)
    elif isinstance(a, np.ndarray):
        assert_array_equal(a, b, err_msg=path, strict=True)
    else:
        assert a == (close(b) if isinstance(a, float) else b), path


def central(moments):
    mass, sums, squares, product, errors, pivots = np.split(moments.values, [1, 3, 5, 6, 10], axis=1)
    means = sums / mass
    return moments.keys, mass, pivots + means, squares - sums * means, product - sums[:, :1] * means[:, 1:], errors


def by_name(sums):
    group, cell = np.divmod(sums.keys, sums.cells)
    names = sums.names.astype(str)
    classes = (
        names[cell]
        if not sums.paired
        else np.char.add(np.char.add(names[cell // len(names)], " "), names[cell % len(names)])
    )
    order = np.lexsort((classes, group))
    return sums.shape, group[order], classes[order].tolist(), sums.values[order]


@pytest.fixture(params=CASES)
def name(request):
    return request.param


@cache
def pieces(name, device):
    return [accumulated(name, start, stop, device) for start, stop in pairwise(CUTS)]


@pytest.fixture
def parts(name, device):
    return pieces(name, device)


def test_every_summary_is_covered():
    def leaves(kind):
        return {kind} | {leaf for sub in kind.__subclasses__() for leaf in leaves(sub)}

    covered = {type(summary) for name in CASES for _, summary in case(name)[0].states}
    assert covered == {kind for kind in leaves(Summary) - {Summary} if kind.__module__.startswith("evalstream.")}


def test_identity_and_empty_partitions(name, parts):
    a, empty = parts[0], accumulated(name, 0, 0, "cpu")
    assert_same(empty, Partial())
    assert_same(a.merge([empty]), a)
    assert_same(empty.merge([empty, a]), a)


def test_commutativity_and_associativity(parts):
    a, b, c = parts
    whole = a.merge([b, c])
    assert_same(a.merge([b]), b.merge([a]))
    assert_same(a.merge([b]).merge([c]), whole)
    assert_same(c.merge([a]).merge([b]), whole)


def test_merging_and_finishing_change_no_input(name, parts):
    before = pickle.loads(pickle.dumps([part.to("cpu") for part in parts]))
    Result.of(case(name)[0], parts[0].merge(parts[1:]), "cpu")
    for part, copy in zip(parts, before, strict=True):
        assert_same(part, copy)


def test_split_on_either_device_equals_whole_on_the_cpu(name, parts):
    fold = Fold(2)
    for part in parts:
        fold.add(part)
    merged, whole = fold.total(), accumulated(name, 0, ROWS, "cpu")
    assert_same(merged.to("cpu").entries, whole.entries, "entries")
    assert_same(*(Result.of(case(name)[0], state, "cpu").content for state in (merged, whole)), "result")


def test_the_over_budget_case_is_over_budget():
    first, *_, last = pieces("over_budget", "cpu")
    key = case("over_budget")[0].states[0]
    assert first.entries[0].states[key].points.shift == 0 < last.entries[0].states[key].points.shift
