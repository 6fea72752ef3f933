"""The command line, as a process where that matters and otherwise in this one."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import evalstream
from evalstream.cli import app
from evalstream.config.load import parse_yaml

CONFIGS = Path(__file__).parents[2] / "configs"


def process(*arguments, **options):
    command = [sys.executable, "-m", "evalstream", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_the_readmes_example(tmp_path):
    done = process("run", CONFIGS / "binary.yaml", "--json", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    frame = pd.read_csv(CONFIGS / "data/breast_cancer.csv")
    want = [roc_auc_score(frame.diagnosis == "malignant", frame[model]) for model in ("naive_bayes", "logistic")]
    assert [row["value"] for row in json.loads(done.stdout)["metrics"][:2]] == approx(want)


@pytest.mark.parametrize("name", ["binary", "decision", "multiclass", "multilabel", "regression", "text", "ranking"])
def test_every_example_runs(name):
    done = invoke("run", CONFIGS / f"{name}.yaml", "--json")
    assert done.exit_code == 0
    assert all(row["value"] is not None for row in json.loads(done.stdout)["metrics"])


def test_data_and_settings_replace_the_configs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("other.csv").write_text("y,s\nmalignant,0.9\nbenign,0.1\nbenign,0.95\n")
    settings = ["--set", "label=y", "--set", "models={only: s}", "--set", "metrics=[auc]"]
    done = invoke("run", CONFIGS / "binary.yaml", "--data", "other.csv", *settings)
    assert "0.5000" in done.stdout and "3 rows" in done.stdout


@pytest.mark.parametrize(("arguments", "words"), [
    (["run", "absent.yaml"], "Cannot read the config"),
    (["run", CONFIGS / "binary.yaml", "--set", "label=diagnosys"], "Did you mean 'diagnosis'"),
    (["run", CONFIGS / "binary.yaml", "--set", "label"], "KEY=VALUE"),
    (["run", CONFIGS / "binary.yaml", "--set", "positive=Malignant"], "letter case"),
    (["check", CONFIGS / "binary.yaml", "--set", "weight=radios"], "Did you mean 'radius'"),
])  # fmt: skip
def test_bad_input_exits_with_2_and_prints_no_result(arguments, words):
    done = process(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr and "Traceback" not in done.stderr


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "evalstream", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported and not imported & {"numpy", "pyarrow", "dask", "pydantic"}


def test_check_shows_the_plan_without_reading_rows(tmp_path):
    frame = pd.DataFrame({"diagnosis": ["a", "b", "c"] * 4, "naive_bayes": float("nan"), "logistic": 0.5})
    frame.to_parquet(tmp_path / "bad values.parquet")
    done = invoke("check", CONFIGS / "binary.yaml", "--data", tmp_path / "bad values.parquet")
    plan = dict(line.split(maxsplit=1) for line in done.stdout.splitlines())
    assert (plan["files"], plan["rows"], plan["partitions"]) == ("1", "12", "1")
    assert plan["device"].startswith("cpu") and plan["states"].startswith("ScoreCurve")


@pytest.mark.parametrize(("name", "task", "label", "models"), [
    ("breast_cancer.csv", "binary", "diagnosis", ["naive_bayes", "logistic"]),
    ("iris.csv", "multiclass", "species", ["by_sepals", "scores"]),
    ("digit_tags.jsonl", "multilabel", "tags", ["scores"]),
    ("diabetes.csv", "regression", "progression", ["neighbours", "linear"]),
    ("digit_reading.csv", "text", "written", ["naive_bayes", "neighbours"]),
    ("digit_search.csv", "ranking", "same_digit", ["top_half", "whole"]),
])  # fmt: skip
def test_init_proposes_a_config_that_runs(name, task, label, models):
    config = parse_yaml(invoke("init", CONFIGS / "data" / name).stdout, "init")
    assert (config["task"], config["label"], list(config["models"])) == (task, label, models)
    assert "normalize" not in config and evalstream.evaluate(config).content["rows"] > 100


def test_init_sees_letter_case_gaps_and_awkward_names(tmp_path):
    texts = {"true": ["THE CAT SAT DOWN", "A DOG RAN OFF"], "hyp: #1": ["The cat sat down.", None], "speaker": [1, 2]}
    pd.DataFrame(texts).to_parquet(tmp_path / "a b.parquet")
    printed = invoke("init", tmp_path / "a b.parquet").stdout
    config = parse_yaml(printed.replace("# confidence", "confidence"), "init")
    assert (config["normalize"], config["confidence"]) == (["lowercase", "punctuation"], {"unit": "speaker"})
    assert evalstream.evaluate(config).value("wer") == 0.5


def test_init_says_when_there_is_nothing_to_compare(tmp_path):
    (tmp_path / "labels.csv").write_text("label\n0\n1\n")
    with pytest.raises(evalstream.EvalError, match="both labels and predictions"):
        invoke("init", tmp_path / "labels.csv")
