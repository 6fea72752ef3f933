import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import roc_auc_score

import evalstream
from evalstream.results.files import NAMES, write_files


def test_value_finds_rows_slices_and_windows(compared, clicks):
    def auc(rows):
        return pytest.approx(roc_auc_score(clicks["label"][rows], clicks["new"][rows]))

    assert compared.value("auc", "new") == auc(slice(None))
    assert compared.value("auc", "new", {"shop": "s7"}) == auc(np.array(clicks["shop"]) == "s7")
    assert compared.value("auc", "new", window=5) == auc(np.isin(clicks["day"], [3, 4, 5]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("acu", "new"), "Did you mean 'auc'"),
        (("auc",), "Say which `model`"),
        (("auc", "new", {"shop": 1}), "no slice"),
    ],
)
def test_value_says_what_it_lacks(compared, arguments, message):
    with pytest.raises(evalstream.EvalError, match=message):
        compared.value(*arguments)


def test_tables_come_as_frames(compared):
    assert compared.to_pandas()["value"].tolist() == [row["value"] for row in compared.content["metrics"]]
    assert compared.to_pandas("gates")["verdict"].value_counts().to_dict() == {"pass": 29, "fail": 1}
    assert len(compared.to_pandas("mistakes")) == 30
    with pytest.raises(evalstream.EvalError, match="Did you mean 'gates'"):
        compared.to_pandas("gate")


def test_copies_are_the_callers_own(compared):
    compared.to_dict()["metrics"][0]["slice"]["x"] = 1
    compared.to_pandas()["slice"][0]["x"] = 1
    assert compared.content["metrics"][0]["slice"] == {}


def test_a_result_pickles_small(compared):
    data = pickle.dumps(compared)
    assert len(data) < 150_000
    assert pickle.loads(data).to_dict() == compared.to_dict()
    assert pickle.loads(data).curve("pr", "new")["recall"][-1] == 1


def test_the_notebook_display_has_the_answer_and_no_users_markup(compared, hostile):
    assert "Gates: 1 failed, 29 passed" in compared._repr_html_()
    for result in hostile.values():
        assert "&lt;script&gt;" in result._repr_html_()
        assert not any(tag in result._repr_html_() for tag in ("<script", "<img", "<style", "<h1"))


def test_the_files_hold_the_result(compared, tmp_path):
    write_files(compared, tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == set(NAMES)
    assert json.loads((tmp_path / "results.json").read_text()) == compared.to_dict()
    table = pq.read_table(tmp_path / "results.parquet").to_pylist()
    for row, record in zip(table, compared.content["metrics"], strict=True):
        window = row["window"] and int(row["window"])
        assert (row | {"slice": json.loads(row["slice"]), "window": window}).items() >= record.items()


def test_every_runs_table_has_one_schema_and_null_for_undefined(compared, hostile, on_cpu, tmp_path):
    undefined = on_cpu({"y": [1], "s": [0.5]}, task="binary", label="y", prediction="s", metrics=["auc"])
    tables = []
    for result in (compared, hostile["classes"], undefined):
        write_files(result, tmp_path)
        tables.append(pq.read_table(tmp_path / "results.parquet"))
    assert tables[0].schema == tables[1].schema == tables[2].schema
    assert tables[2]["value"].to_pylist() == [None]


def test_a_result_of_no_rows_can_be_shown_and_written(tmp_path):
    result = evalstream.Evaluator({"task": "binary", "label": "y", "models": ["a", "b"], "confidence": {}}).result()
    write_files(result, tmp_path)
    for text in (repr(result), *((tmp_path / name).read_text("utf-8") for name in ("summary.md", "report.html"))):
        assert "undefined: there are no rows" in text


def test_a_failed_write_leaves_the_old_file(compared, tmp_path, monkeypatch):
    def half(path, data, write=Path.write_bytes):
        write(path, data[:10])
        raise OSError("disk full")

    (tmp_path / "results.json").write_text("old")
    monkeypatch.setattr(Path, "write_bytes", half)
    with pytest.raises(OSError, match="disk full"):
        write_files(compared, tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"results.json": "old"}


def test_the_run_records_a_config_that_runs_again(compared, clicks):
    run = compared.content["run"]
    assert run["version"] == evalstream.__version__
    assert evalstream.evaluate(run["config"], clicks).content["gates"] == compared.content["gates"]


def test_the_run_keeps_no_password_or_signature(compared):
    url = "https://me:hunter2@example.invalid/day=?/a.parquet?signature=abc"
    run = compared.with_run(engine="", seconds=0, data=url, files=1).content["run"]
    assert re.fullmatch(r"https://example\.invalid/day=\?/a\.parquet\?[0-9a-f]{16}", run["data"])


def test_a_plain_run_imports_no_report_library():
    code = (
        "import sys, evalstream\n"
        "config = {'task': 'regression', 'label': 'y', 'prediction': 'y', 'engine': {'device': 'cpu'}}\n"
        "repr(evalstream.evaluate(config, {'y': [1.0]}))\n"
        "print('matplotlib' in sys.modules, 'evalstream.results.report' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["False", "False"]
