import io

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

CONTENT = st.text(' \t\r\n\u00a0aé,"', max_size=60)


def _lines(content):
    return [line.removesuffix("\n") for line in io.StringIO(content, newline=None)]


@given(CONTENT)
def test_lines_are_those_that_python_reads(texts, content):
    assert texts.columns("a.lines", "\ufeff" + content, text="text") == [_lines(content)]


@given(CONTENT)
def test_kaldi_splits_as_python_does(texts, content):
    rows = {
        number: [*line.strip().split(None, 1), ""][:2] for number, line in enumerate(_lines(content), 1) if line.strip()
    }
    ids, words = texts.columns("a.kaldi", content, id="key", text="text")
    assert [list(row) for row in zip(ids, words, strict=True)] == list(rows.values())
    file = texts.open("a.kaldi", content)
    assert [file.place(row) for row in range(len(rows))] == [f"a.kaldi, line {number}" for number in rows]


def test_lines_of_numbers(texts):
    assert texts.columns("a.lines", "0.5\n\n1\n", text="number") == [[0.5, None, 1]]


def test_trn(texts):
    content = ";; a comment\nthe cat (u1)\r\n\n(u2)\n(uh) {laugh} and/or(u-3) \n"
    assert texts.columns("a.trn", content, id="key", text="text") == [
        ["u1", "u2", "u-3"],
        ["the cat", "", "(uh) {laugh} and/or"],
    ]
    assert texts.open("a.trn", content).place(1) == "a.trn, line 4"


def test_qrels_and_runs(texts):
    qrels = texts.columns("a.qrels", "301 0 007 2\n\n302\t0\td2  -1 \n", query="key", id="key", relevance="number")
    assert qrels == [["301", "302"], ["007", "d2"], [2, -1]]
    run = "301\tQ0\td1\t104\t  2.125\tmine\r\n"
    assert texts.columns("a.trec_run", run, score="number", id="key") == [[2.125], ["d1"]]
    assert texts.open("a.trec_run", run).preview(5).schema.types == [pa.string(), pa.string(), pa.float64()]


@pytest.mark.parametrize(
    ("name", "content", "roles", "words"),
    [
        ("a.trn", "a (u1)\nno id\n", {"id": "key"}, "does not end with an id"),
        ("a.trn", "a (u1)\nno id)\n", {"id": "key"}, "does not end with an id"),
        ("a.trn", "a (u1)\nx { a / b } (u2)\n", {"id": "key"}, "alternatives"),
        ("a.trn", "a (u1)\nx {a/@} (u2)\n", {"id": "key"}, "alternatives"),
        ("a.qrels", "1 0 d 1\n1 d 1\n", {"id": "key"}, "4 fields 'query iteration id relevance'"),
        ("a.trec_run", "\n1 Q0 d 1 high x\n", {"score": "number"}, "'high' is not a number"),
    ],
)
def test_refusals_name_the_line_and_the_cause(texts, name, content, roles, words):
    message = texts.refusal(name, content, **roles)
    assert message.startswith(f"{name}, line 2") and words in message


@pytest.mark.parametrize("format", ["kaldi", "trn", "qrels", "trec_run"])
@pytest.mark.parametrize("content", ["", "\n \n"])
def test_files_without_rows(texts, format, content):
    assert texts.tables(f"a.{format}", content, id="key") == []
    assert texts.open(f"a.{format}", content).preview(5).num_rows == 0
