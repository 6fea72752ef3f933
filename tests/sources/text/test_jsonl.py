import json
import math

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st


def _file(values):
    return "".join(json.dumps({"x": value}) + "\n" for value in values)


def test_fields_in_any_order_absent_or_unwanted(texts):
    content = '\ufeff{"a":0,"b":0,"z":[1]}\r\n{"b":0.4,"a":0,"z":"x"}\n\n  {"a":1,"z":{"y":[{}, 2]}}\n{"a":1,"b":1}'
    assert texts.columns("a.jsonl", content, a="class", b="number") == [[0, 0, 1, 1], [0, 0.4, None, 1]]
    assert texts.open("a.jsonl", content).place(2) == "a.jsonl, line 4"


def test_nested_fields(texts):
    content = '{"m": null, "c.d": 1}\n{"m": {"p": {"q": 0.5}, "k": "a"}}\n{"m": {}}\n{"m": 3}\n'
    assert texts.open("a.jsonl", content).columns == ("c.d", "m.p.q", "m.k")
    got = texts.columns("a.jsonl", content, **{"m.p.q": "number", "m.k": "key", "c.d": "number"})
    assert got == [[None, 0.5, None, None], [None, "a", None, None], [1, None, None, None]]


def test_a_field_that_the_first_rows_leave_out(texts):
    texts.batch_bytes = 1 << 16
    (late,) = texts.columns("a.jsonl", '{"a": 1}\n' * 20_000 + '{"a": 1, "Late": 0.5}\n', late="number")
    assert late == [None] * 20_000 + [0.5]


@pytest.mark.parametrize(
    ("role", "values", "expected"),
    [
        ("number", [1] * 20 + [0.5, True, "2.5", None, math.inf], [1.0] * 20 + [0.5, 1.0, 2.5, None, math.inf]),
        ("number", [[1, 0], None, [], [0.5, 0.5]], [[1.0, 0.0], None, [], [0.5, 0.5]]),
        ("class", [3, None, 1], [3, None, 1]),
        ("class", [True, False], [True, False]),
        ("class", [" a", "", "NA"], ["a", None, "NA"]),
        ("class", [[], ["a", "b"]], [[], ["a", "b"]]),
        ("class", [[0.5, -1e30]], [[0.5, -1e30]]),
        ("key", [2**53 + 1, 2**64 - 1, -(2**70)], [str(2**53 + 1), str(2**64 - 1), str(-(2**70))]),
        ("key", [0.5] * 20 + [2**53 + 1], ["0.5"] * 20 + [str(2**53 + 1)]),
        ("key", ["007", 7, 7.0, 0.5, True, None, math.nan], ["007", "7", "7", "0.5", "true", None, None]),
        ("text", ["2024-01-02", " a ", "", None, 7], ["2024-01-02", " a ", "", None, "7"]),
        ("text", [math.nan, ": NaN", 'a": NaN'], [None, ": NaN", 'a": NaN']),
        ("text", [["a", "b"], []], [["a", "b"], []]),
        ("text", [[2**53 + 1], []], [[2**53 + 1], []]),
    ],
)
def test_values_by_role(texts, role, values, expected):
    assert repr(texts.columns("a.jsonl", _file(values), x=role)) == repr([expected])


def test_classes_of_mixed_types_meet_as_text(texts):
    (values,) = texts.columns("a.jsonl", _file([1] * 20 + ["cat"]), x="class")
    assert list(map(str, values)) == ["1"] * 20 + ["cat"]


@pytest.mark.parametrize(
    ("line", "role", "words"),
    [
        ('{"x": 1', "number", "is not valid JSON"),
        ("{'x': 1}", "number", "is not valid JSON"),
        ('{"x": 1}{"x": 2}', "number", "is not valid JSON"),
        ('{"x":\n1}', "number", "is not valid JSON"),
        ("null", "number", "is not an object"),
        ('[{"x": 1}]', "number", "is not an object"),
        ('{"x": ' + "[" * 100_000, "number", "is nested too deeply"),
        ('{"x": 1, "x": 2}', "number", "has this field twice"),
        ('{"x": "high"}', "number", "'high' is not a number"),
        ('{"x": {"y": 1}}', "number", "is nested"),
        ('{"x": [1]}', "key", "is a list"),
        ('{"x": [1]}', "number", "is a list"),
        ('{"x": "\\ud800"}', "text", "surrogate"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals_name_the_line_and_the_cause(texts, line, role, words):
    message = texts.refusal("a.jsonl", _file([1] * 20) + "\n" + line + "\n" + _file([1]), x=role)
    assert message.startswith("a.jsonl, line 22") and words in message


def test_a_bad_item_names_its_row(texts):
    message = texts.refusal("a.jsonl", _file([[1, 2], [], [3, "x"]]), x="number")
    assert message == "a.jsonl, line 3, column 'x': in the list, 'x' is not a number."


def test_preview(texts):
    table = texts.open("a.jsonl", '{"a": 1, "b": "x", "c": [0.5], "d": [{}], "e": true}\n' * 3).preview(2)
    assert table.schema.types == [pa.int64(), pa.string(), pa.list_(pa.float64()), pa.null(), pa.bool_()]
    assert table.num_rows == 2


FIELDS = {
    "n": st.floats(allow_nan=False) | st.integers(-(2**53), 2**53),
    "k": st.integers(),
    "t": st.text(max_size=5),
    "z": st.recursive(st.none() | st.integers() | st.text(max_size=2), st.lists, max_leaves=3),
}


@given(st.fixed_dictionaries(FIELDS), st.lists(st.fixed_dictionaries({}, optional=FIELDS), max_size=20), st.booleans())
def test_whatever_python_writes_comes_back(texts, first, rest, ascii):
    rows = [first, *rest]
    content = "\n".join(json.dumps(row, ensure_ascii=ascii) for row in rows)
    assert texts.columns("a.jsonl", content, n="number", k="key", t="text") == [
        [row.get("n") for row in rows],
        [str(row["k"]) if "k" in row else None for row in rows],
        [row.get("t") for row in rows],
    ]
