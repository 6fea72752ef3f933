"""The command line, as a process where that matters and otherwise in this one."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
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


def test_the_cluster_example_gives_the_result_of_one_process():
    done = process("run", CONFIGS / "cluster.yaml", "--json")
    assert (done.returncode, done.stderr) == (0, "")
    result, alone = json.loads(done.stdout), evalstream.evaluate(CONFIGS / "cluster.yaml", overrides={"engine": {}})
    assert "2 " in result["run"]["engine"] and "worker" in result["run"]["engine"]
    assert [row["value"] for row in result["metrics"]] == approx([row["value"] for row in alone.content["metrics"]])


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
    (["run", CONFIGS / "data/iris.csv"], "evalstream init"),
    (["run", CONFIGS / "binary.yaml", "--set", "models.new=new.npy"], "{path: new.npy}"),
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


def test_a_message_keeps_its_lines(tmp_path):
    (tmp_path / "bad.yaml").write_text("task: [binary")
    assert process("run", tmp_path / "bad.yaml").stderr.count("\n") > 2


def proposed(folder, files, *options):
    """The config that `init` prints for these files, given by name and text."""
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return parse_yaml(invoke("init", *(folder / name for name in files), *options).stdout, "init")


def test_init_joins_hypotheses_on_their_ids(tmp_path):
    files = {
        "ref.txt": "u1 THE CAT SAT DOWN\nu2 A CAF\u00c9 SHUT EARLY\n",
        "old/hyp.txt": "u2 a cafe\u0301 shut early\nu1 the cat sat\n",
        "new/hyp.txt": "u1 THE CAT SAT DOWN\nu2 A CAFE\u0301 SHUT EARLY\n",
    }
    config = proposed(tmp_path, files, "--format", "kaldi")
    result = evalstream.evaluate(config)
    assert config["normalize"] == ["nfc", "lowercase"]
    assert [result.value("wer", model=model) for model in ("old", "new")] == [1 / 8, 0]
    del config["id"], config["label"]
    with pytest.raises(evalstream.EvalError, match="set `id: id`"):
        evalstream.evaluate(config)


def test_init_pairs_qrels_with_runs(tmp_path):
    files = {"judged": "1 0 a 1\n1 0 b 0\n2 0 a 1\n", "bm25": "1 Q0 b 1 2.5 x\n1 Q0 a 2 1.5 x\n2 Q0 a 1 0.5 x\n"}
    assert evalstream.evaluate(proposed(tmp_path, files, "--format", "qrels")).value("mrr", model="bm25") == 0.75


def test_init_matches_arrays_by_position(tmp_path):
    np.save(tmp_path / "labels.npy", [0, 1, 2, 2])
    np.save(tmp_path / "net.npy", np.eye(3)[[0, 1, 2, 0]])
    config = parse_yaml(invoke("init", tmp_path / "labels.npy", tmp_path / "net.npy").stdout, "init")
    assert evalstream.evaluate(config).value("accuracy", model="net") == 0.75


@pytest.mark.parametrize(
    ("other", "words"), [("y,p\n0,0.3\n1,0.6\n", "glob in quotes"), ("note\na\nb\n", "not to predict")]
)
def test_init_refuses_a_second_file_that_holds_no_predictions(tmp_path, other, words):
    with pytest.raises(evalstream.EvalError, match=words):
        proposed(tmp_path, {"a.csv": "y,p\n0,0.1\n1,0.9\n", "b.csv": other})


def test_init_proposes_no_threshold_for_scores_that_are_not_probabilities(tmp_path):
    assert proposed(tmp_path, {"a.csv": "y,score\n0,3.5\n1,12.5\n"})["metrics"] == ["auc", "average_precision"]


def test_an_accent_is_one_class_however_it_is_encoded():
    assert evalstream.score("accuracy", ["caf\u00e9", "th\u00e9"], ["cafe\u0301", "th\u00e9"]) == 1


@pytest.mark.parametrize(("metric", "prediction", "words"), [
    ("mean_squared_error", [1.5], "Did you mean 'mse'"),
    ("wer", pd.Series([None], dtype="string"), "missing: empty"),
])  # fmt: skip
def test_a_refusal_offers_the_remedy_that_keeps_the_meaning(metric, prediction, words):
    with pytest.raises(evalstream.EvalError, match=words):
        evalstream.score(metric, ["a b"], prediction)
