import csv
import io
import math

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalstream.errors import EvalError

CLEAN = "label,score\n0,0.1\n0,0.4\n1,0.35\n1,0.8\n"
ROLES = {"label": "class", "score": "number"}
RESULT = [["0", "0", "1", "1"], [0.1, 0.4, 0.35, 0.8]]
QUOTED = "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines())
SEMICOLONS = CLEAN.replace(",", ";")
SAVED = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr cr lf": CLEAN.replace("\n", "\r\r\n"),
    "no last line break": CLEAN.rstrip(),
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "declared separator": "sep=~\n" + CLEAN.replace(",", "~"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "quoted decimal commas": QUOTED.replace(".", ","),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": QUOTED,
    "spaces before quotes": QUOTED.replace(",", ", "),
    "header case": CLEAN.replace("label,score", " Label,SCORE "),
    "title": "Export of run 12\n\n" + CLEAN,
    "title with a comma": "Run 12, final\n\n" + CLEAN,
    "title as wide as the table": "Run 12;\n;\n" + SEMICOLONS,
    "comments": "# model: a\n# date: today\n" + CLEAN,
    "empty rows": CLEAN.replace("0.4\n", "0.4\n\n,\n  \n,,,\n") + ",\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in rows": CLEAN.replace("\n", ",\n").replace("score,", "score"),
    "trailing separator in the header": CLEAN.replace("score", "score,"),
    "index column": ",label,score\n0,0,0.1\n1,0,0.4\n2,1,0.35\n3,1,0.8",
    "repeated header": CLEAN.replace("0.4\n", "0.4\nlabel,score\n"),
    "repeated header with a bom": CLEAN.replace("0.4\n", "0.4\n\ufefflabel,score\n"),
    "percentages": "label,score\n0,10%\n0,40 %\n1,35.0%\n1,80%\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_give_the_clean_result(texts, form):
    assert texts.columns("a.csv", SAVED[form], **ROLES) == RESULT
    assert texts.columns("a.csv", SAVED[form], label="key") == RESULT[:1]


@pytest.mark.parametrize("form", SAVED)
def test_the_header_is_found_without_expected_names(texts, form):
    preview = texts.open("a.csv", SAVED[form]).preview(3)
    assert [name.lower() for name in preview.column_names] == ["label", "score"]
    assert preview.schema.types == [pa.int64(), pa.float64()]
    assert [column.to_pylist() for column in preview.columns] == [[0, 0, 1], [0.1, 0.4, 0.35]]


def test_a_value_that_equals_an_expected_name_is_not_the_header(texts):
    assert texts.open("a.csv", "utt,hyp\nu1,hello\nu2,text\nu3,bye\n", ["text"]).columns == ("utt", "hyp")


@pytest.mark.parametrize(
    ("role", "values"),
    [
        ("text", ["007", " a ", "", "NA", "null"]),
        ("key", ["007", "a", None, "NA", "null"]),
        ("class", ["007", "a", None, "NA", "null"]),
    ],
)
def test_roles_decide_types(texts, role, values):
    assert texts.columns("a.csv", "n,x\n1,007\n2, a \n3,\n4,NA\n5,null\n", x=role) == [values]


def test_labels_that_only_resemble_digits(texts):
    assert texts.columns("a.csv", "n,x\n1,0\n2,\n3,11\n", x="class") == [["0", None, "11"]]


def test_numbers(texts):
    cells = {"TRUE": 1, "false": 0, " NA": None, "NaN": None, "": None, "-inf": -math.inf, "\u22121E-1": -0.1}
    content = "n,x\n" + "".join(f"1,{cell}\n" for cell in cells)
    assert texts.columns("a.csv", content, x="number") == [list(cells.values())]


def test_one_column_in_two_roles(texts):
    (table,) = texts.open("a.csv", "x\n1.50\n").read([("x", "number"), ("x", "key")], 1000, None)
    assert [column.to_pylist() for column in table.columns] == [[1.5], ["1.50"]]


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ('x,y\n"1,234.5",1\n"1,000",1\n', [1234.5, 1000]),
        ('x,y\n"1,234",0.5\n', [1234]),
        ("x;y\n1.234,5;1\n1.000;1\n", [1234.5, 1000]),
        ("x;y\n1.234;0,5\n", [1234]),
        ("x;y\n1,234;0,5\n", [1.234]),
        ("x;y\n1.234;1\n", [1.234]),
        ("x;y\n1\u00a0234,5;1\n", [1234.5]),
        ("x\ty\n1.234\t1,2\n0.5\t3,4\n", [1.234, 0.5]),
        ("x\ty\n1.234\t1,2\n", [1.234]),
        ("x\n0,5\n1,25\n", [0.5, 1.25]),
    ],
)
def test_decimal_marks_and_thousands(texts, content, values):
    assert texts.columns("a.csv", content, x="number") == [values]


def test_classes_with_decimal_commas(texts):
    assert texts.columns("a.csv", "x;y\n1,0;a,b\n0,0;c\n", x="class", y="class") == [["1.0", "0.0"], ["a,b", "c"]]


@pytest.mark.parametrize("late", ["0.5", "0,5"])
def test_a_column_that_starts_as_integers(texts, late):
    texts.batch_bytes = 1 << 16
    assert texts.columns("a.csv", "x;y\n" + "0;0\n" * 50_000 + f"1;{late}\n", y="number")[0][-2:] == [0, 0.5]


@pytest.mark.parametrize(
    ("role", "cells", "values"),
    [
        ("number", ["[0.1, 0.9]", "[]", "", "[1,0]"], [[0.1, 0.9], [], None, [1, 0]]),
        ("number", ["[0.1 0.9\n 1. ]", "[ 1e-3 -inf]"], [[0.1, 0.9, 1], [0.001, -math.inf]]),
        ("number", ["[np.float32(0.5), np.float32(0.25)]"], [[0.5, 0.25]]),
        ("class", ["[3, 1]", "[2]"], [[3, 1], [2]]),
        ("class", ["[0.25, 0.75]"], [[0.25, 0.75]]),
        ("class", ["['a b', 'c']", "['d e']", "['f g' 'h']"], [["a b", "c"], ["d e"], ["f g", "h"]]),
        ("class", ["[UNK]", "[18, 35)"], ["[UNK]", "[18, 35)"]),
        ("text", ["[1, 2]"], ["[1, 2]"]),
    ],
)
def test_lists(texts, role, cells, values):
    assert texts.columns("a.csv", "n,x\n" + "".join(f'1,"{cell}"\n' for cell in cells), x=role) == [values]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN + "1,0.x7\n", "line 6, column 'score': '0.x7' is not a number"),
        (CLEAN + "\n,\n1,0.5,9\n", "line 8: the row '1,0.5,9' has 3 fields, but the header has 2"),
        (CLEAN + "1\n0,0.1\n", "line 6: the row '1' has 1 field,"),
        (CLEAN.replace("\n", ",\n") + "1,0,5\n", "line 6: the row '1,0,5' has 3 fields"),
        (CLEAN + '"1,0.5\n0,0.2\n', "line 6: a quote opens"),
        (QUOTED + '"1,"0.5"\n"0","0.2"\n', "line 6: a quote opens"),
        ('score,label\n0.1,"a\n0.2,b\n0.3,"c"\n', "line 2: a quote opens"),
        ('score,label\n0.1,"a" b\n', "line 2: a quote opens"),
        ("label;score\n0;1,234\n", "line 2, column 'score': '1,234' is ambiguous"),
        (SEMICOLONS + "0;0,5\n", "line 6, column 'score': '0,5' has a decimal comma"),
        (SEMICOLONS.replace(".", ",") + "0;0,5,1\n", "line 6, column 'score': '0,5,1' is not a number"),
        ('label,score\n0,[1]\n0,[2]\n0,"[1, x]"\n', "line 4, column 'score': in the list, 'x' is not a number"),
        ("label,score\n0,[1]\n0,[2]\n0,3\n", "line 4, column 'score': '3' is not a list"),
        ("label,score\n0,[0.1 ... 0.2]\n", "line 2, column 'score': in the list, '...' is not a number"),
        (CLEAN + "Total,1.65\n\n", "line 6: the last row, 'Total,1.65', looks like a total"),
        ("id,label,score\na,1,0.5\nb,2,1\nc,4,3\nSum,7,4.5\n", "line 5: the last row, 'Sum,7,4.5', looks like a"),
        ("0,0.1\n1,0.4\n", "line 1: the file has no header"),
    ],
)
def test_refusals_name_the_line_and_the_cause(texts, content, words):
    assert f"a.csv, {words}" in texts.refusal("a.csv", content, **ROLES)


@pytest.mark.parametrize(
    "rows",
    [
        "good,0.9\nbad,0.1\nfair,0.5\naverage,0.5\n",
        "a,0\nb,1\nc,2\n,3\n",
        "a,1\nb,2\nc,3\n,6\n",
        "the,1\ntop,2\ntoss,3\ntotal,4\n",
        "the,0\ntop,1\ntoss,0\ntotal,1\n",
        "sum,1\na,2\nb,3\nsum,6\n",
    ],
)
def test_a_last_row_that_only_resembles_a_total(texts, rows):
    assert len(texts.columns("a.csv", "label,score\n" + rows, **ROLES)[0]) == rows.count("\n")


def test_a_name_that_the_header_has_twice(texts):
    assert texts.columns("a.csv", "x,x,y\n1,2,3\n", y="number") == [[3]]
    assert "2 columns named 'x'" in texts.refusal("a.csv", "x,x,y\n1,2,3\n", x="number")


def test_a_row_that_equals_a_numeric_header_is_data(texts):
    assert texts.columns("a.csv", "0,1\n0,1\n", **{"0": "number", "1": "key"}) == [[0], ["1"]]


def test_files_without_rows(texts):
    assert texts.open("a.csv", "").columns == ()
    assert texts.tables("a.csv", "label,score\n\n", **ROLES) == []
    assert texts.open("a.csv", "label,score").preview(5).shape == (0, 2)


def test_quotes_inside_a_field_are_text(texts):
    content = 'x,y\n5" disk,"a\nb"\nsay "hi",""\n"",""\n'
    assert texts.columns("a.csv", content, x="text", y="text") == [['5" disk', 'say "hi"', ""], ["a\nb", "", ""]]


def test_a_byte_order_mark_inside_the_file_is_text_wherever_blocks_start(texts):
    assert texts.columns("a.csv", "x\n" + "\ufeffa\n" * 20, x="text") == [["\ufeffa"] * 20]


def test_spaces_after_separators_are_not_text(texts):
    assert texts.columns("a.csv", 'x, y\na, b c\nd, "e, f"\n', y="text") == [["b c", "e, f"]]


@pytest.mark.parametrize(
    "values",
    [['"Hello," she said', "b"], ['"Olé', "", "c"], ['"Hello', "b", 'bye"'], ['"Hello"', 'say "hi"']],
)
def test_tab_separated_text_without_quoting(texts, values):
    content = "id\ttext\n" + "".join(f"u\t{value}\n" for value in values)
    assert texts.columns("a.tsv", content, text="text") == [values]
    assert texts.open("a.tsv", content).place(len(values) - 1) == f"a.tsv, line {len(values) + 1}"


def test_preview_keeps_ids_as_text(texts):
    table = texts.open("a.csv", 'id,big,ok,p,note\n007,12345678901234567890,TRUE,"[0.5, 0.5]",NA\n').preview(5)
    assert table.to_pylist() == [
        {"id": "007", "big": "12345678901234567890", "ok": True, "p": [0.5, 0.5], "note": "NA"}
    ]


def _written(rows, separator, quoting):
    out = io.StringIO()
    csv.writer(out, delimiter=separator, quoting=quoting).writerows([("n", "x", "y"), *rows])
    return out.getvalue()


TEXT = st.text(' ",;\r\naé', max_size=8)


@given(
    st.lists(st.tuples(st.floats(allow_nan=False), TEXT, TEXT), min_size=1, max_size=20),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_python_writes_comes_back_with_its_line(texts, rows, separator, quoting):
    content = _written(rows, separator, quoting)
    assert list(zip(*texts.columns("a.csv", content, n="number", x="text", y="text"), strict=True)) == rows
    line = len(_written(rows[:-1], separator, quoting).splitlines()) + 1
    assert texts.open("a.csv", content).place(len(rows) - 1) == f"a.csv, line {line}"


@given(st.lists(st.tuples(*[st.text('"a', min_size=1, max_size=4)] * 2), max_size=4))
def test_any_quoting_is_read_or_refused_as_python_does(texts, rows):
    body = "".join(f"{x},{y}\n" for x, y in rows)
    try:
        records = csv.reader(io.StringIO(body), strict=True)
        expected = [(x, y) for x, y in (row if any(row[2:]) else row[:2] for row in records)]
    except (csv.Error, ValueError):
        with pytest.raises(EvalError):
            texts.tables("a.csv", "x,y\n" + body, x="text", y="text")
    else:
        assert list(zip(*texts.columns("a.csv", "x,y\n" + body, x="text", y="text"), strict=True)) == expected
