from datetime import UTC, date, datetime

import pytest

JAN_2, JAN_31 = date(2024, 1, 2), date(2024, 1, 31)


def _file(cells):
    return "n;step\n" + "".join(f"{n};{cell}\n" for n, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["9", "10", "NA", ""], [9, 10, None, None]),
        (["1"] * 20 + ["1.5"], [1.0] * 20 + [1.5]),
        (["1,5", "2"], [1.5, 2.0]),
        (["1"] * 20 + ["final", "NA"], ["1"] * 20 + ["final", "NA"]),
        (["1.2.10", "1.3.1"], ["1.2.10", "1.3.1"]),
        (["2024-01-02", "2024-01-31"], [JAN_2, JAN_31]),
        (["2024/1/2", "2024-01-31"], [JAN_2, JAN_31]),
        (["02/01/2024"] * 20 + ["31/01/2024"], [JAN_2] * 20 + [JAN_31]),
        (["1/2/24"] * 20 + ["1/31/24"], [JAN_2] * 20 + [JAN_31]),
        (["02.01.2024", ""], [JAN_2, None]),
        (["2 Jan 2024", "January 31st, 2024", "02-JAN-24", "Wed, 31 Jan 2024"], [JAN_2, JAN_31] * 2),
        (["2024-01-02", "2024-01-02 10:30:00"], [datetime(2024, 1, 2), datetime(2024, 1, 2, 10, 30)]),
        (["2024-01-02T10:00:00+02:00"], [datetime(2024, 1, 2, 8, tzinfo=UTC)]),
        (
            ["1/31/2024 12:05 AM", "1/31/2024 1:05:09 PM"],
            [datetime(2024, 1, 31, 0, 5), datetime(2024, 1, 31, 13, 5, 9)],
        ),
    ],
)
def test_one_type_for_the_whole_file(texts, cells, values):
    (got,) = texts.columns("a.csv", _file(cells), step="step")
    assert [(type(value), value) for value in got] == [(type(value), value) for value in values]


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["01/01/2024", "01/02/2024"], "line 3, column 'step': '01/02/2024' is ambiguous"),
        (["31/01/2024", "01/01/2024", "01/31/2024"], "line 4, column 'step': '01/31/2024' is not a date, or"),
        (["30.02.2024"], "line 2, column 'step': '30.02.2024' is not a date"),
    ],
)
def test_doubtful_dates_are_refused(texts, cells, words):
    message = texts.refusal("a.csv", _file(cells), step="step")
    assert words in message and "YYYY-MM-DD" in message


def test_steps_in_json(texts):
    content = '{"a": 1, "b": "2024-01-02"}\n{"a": 2.5}\n'
    assert texts.columns("a.jsonl", content, a="step", b="step") == [[1, 2.5], [JAN_2, None]]
