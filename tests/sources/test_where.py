"""`where` and cut columns."""

import operator
import re
from datetime import date, datetime

import numpy as np
import pyarrow as pa
import pytest

OPERATORS = {"at_least": operator.ge, "at_most": operator.le, "above": operator.gt, "below": operator.lt}


@pytest.mark.parametrize("dtype", ["int8", "uint64", "float64", "text"])
def test_conditions_and_their_pushdown_agree_with_python(read, put, dtype):
    rng = np.random.default_rng(0)
    numbers = np.sort(rng.integers(0, 100, 60))
    values = [None if rng.random() < 0.1 else f"k{n:02}" if dtype == "text" else n for n in numbers.tolist()]
    column = pa.array(values, None if dtype == "text" else dtype)
    put("a.parquet", {"x": pa.concat_arrays([column, column]), "n": range(120)}, row_group_size=8)
    known = [value for value in values if value is not None]
    choices = known if dtype == "text" else [*known, -1000, 2**70, 20.5, 70.5]
    for _ in range(25):
        bounds = {key: choices[rng.integers(len(choices))] for key in OPERATORS if rng.random() < 0.25}
        listed = [[*choices, None][i] for i in rng.integers(0, len(choices) + 1, rng.integers(1, 30))]
        listed = listed if not bounds or rng.random() < 0.3 else None
        expected = [
            n
            for n, value in enumerate(values * 2)
            if (listed is None or value in listed)
            and all(value is not None and OPERATORS[key](value, bound) for key, bound in bounds.items())
        ]
        where = {"x": {**bounds, "one_of": listed} if listed else bounds}
        assert read({"x": pa.concat_arrays([column, column]), "n": range(120)}, "n", where=where).values() == expected
        if expected:
            got = read("a.parquet", "n", where=where)
            assert (got.values(), got.places()) == (expected, [f"a.parquet, row {n + 1}" for n in expected])


@pytest.mark.parametrize(
    ("values", "condition", "kept"),
    [
        (np.array([0.7, 0.6], np.float32), {"at_least": 0.7}, [0]),
        (np.array([0.7, 0.8, np.nan], np.float32), {"above": 0.7}, [1]),
        ([2**53, 2**53 + 1], 2**53 + 1, [1]),
        ([1, 2], "2", [1]),
        ([True, False], True, [0]),
        (["TRUE", "false", "1"], True, [0, 2]),
        (["01", "1.0", "10", "x", None], 1, [0, 1]),
        (["01", "1"], "01", [0]),
        (["9", "18", "100", "", None], {"at_least": 18}, [1, 2]),
        (["DE", None, "NO"], ["NO", None], [1, 2]),
        ([date(2024, 1, 30), date(2024, 1, 31), None], "2024-01-31", [1]),
        ([date(2024, 1, 30), date(2024, 1, 31)], {"above": "2024-01-30T12:00"}, [1]),
        ([datetime(2024, 1, 31, 10), datetime(2024, 1, 31, 12)], {"below": "2024-01-31T12:00+01:00"}, [0]),
    ],
)
def test_values_take_the_columns_type(read, put, values, condition, kept):
    put("a.parquet", {"x": values, "n": range(len(values))}, row_group_size=1)
    assert read("a.parquet", "n", where={"x": condition}).values() == kept


def test_numbers_in_a_text_file_compare_as_numbers(read, put):
    put("a.csv", "age;n\n9;0\n;3\n18,5;1\n100;2\n")
    assert read("a.csv", "n", where={"age": {"at_least": 18}}).values() == ["1", "2"]


def test_what_cannot_match_is_not_read(read, put, refusal):
    put("d/day=01/a.parquet", {"x": np.arange(100)}, row_group_size=10)
    put("d/day=02/a.parquet", "broken")
    got = read("d", "x", where={"day": [1], "x": {"at_least": 85}})
    assert got.values() == list(range(85, 100))
    assert sum(part.size for part in got.feed.parts) == got.source.size // 5
    assert "meet `where`" in refusal("d", "x", where={"day": 3})
    assert "meet `where`" in refusal("d", "x", where={"day": 1, "x": 100})


def test_a_filter_keeps_identities(read, put):
    put("d/day=1/a.parquet", {"x": [0, 1]})
    put("d/day=2/a.parquet", {"x": [2, 3, 4]}, row_group_size=1)
    assert read("d", "x", where={"day": 2, "x": {"above": 2}}).identities() == read("d", "x").identities()[3:]


def test_senseless_conditions_are_refused(refusal):
    data = {"n": [1], "t": ["old"], "d": [date(2024, 1, 1)], "l": [[1]]}
    assert "'DE' is not a number" in refusal(data, "n", where={"n": "DE"})
    assert "'old'" in refusal(data, "n", where={"t": {"at_least": 18}})
    assert "not a date" in refusal(data, "n", where={"d": "yesterday"})
    assert "cannot be filtered" in refusal(data, "n", where={"l": 1})


@pytest.mark.parametrize("pattern", [r"^(\w+)-", r"(\d+)$", r"-([\w.]+?)(-|$)", r"(?i)(B)", r"(\W)"])
def test_cuts_agree_with_python(read, pattern):
    ids = ["1089-134686-0000", "añb-é.x-7", "none", None, "", "1089-2"]
    matches = [None if text is None else re.search(pattern, text) for text in ids]
    got = read({"id": ids}, "part", columns={"part": {"from": "id", "pattern": pattern}})
    assert got.values() == [match and match[1] for match in matches]


def test_cuts_chain_filter_and_take_their_role(read):
    columns = {"head": {"from": "id", "pattern": r"^(\d\d)"}, "digit": {"from": "head", "pattern": r"(\d)$"}}
    got = read(
        {"id": [123, 456, 789]}, ("digit", "number"), ("head", "step"), columns=columns, where={"head": [12, 78]}
    )
    assert got.rows() == [(2.0, 12), (8.0, 78)]


@pytest.mark.parametrize(
    ("source", "pattern", "cause"), [("id", "a", "parentheses"), ("id", "(a", "pattern"), ("c", "(a)", "itself")]
)
def test_bad_cuts_are_refused(refusal, source, pattern, cause):
    assert cause in refusal({"id": ["a"]}, "c", columns={"c": {"from": source, "pattern": pattern}})
