import json
import shutil

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from evalstream import EvalError, Evaluator, evaluate, merge
from runs import BINARY, assert_same, binary_rows, on, start, write, write_days
from store.examples import CONFIGS, rows

SAMPLED = {**BINARY, "samples": {"review": {"size": 5}}}


@pytest.fixture
def finished(tmp_path):
    """Run a config on columns or on a file, and return its output folder."""

    def finished(name, data, config=BINARY, device="cpu"):
        path = write(tmp_path / f"{name}.parquet", data) if isinstance(data, dict | pa.Table) else data
        evaluate(on(device, config), path, out=tmp_path / f"out-{name}")
        return tmp_path / f"out-{name}"

    return finished


def refusal(*runs):
    with pytest.raises(EvalError) as caught:
        merge(runs)
    return str(caught.value)


@pytest.mark.parametrize("name", CONFIGS)
def test_merged_runs_equal_one_run(name, finished, tmp_path):
    a, b, c = (finished(day, rows(day), CONFIGS[name]) for day in range(3))
    whole = evaluate(on("cpu", CONFIGS[name]), str(tmp_path / "*.parquet"))
    assert_same(merge([a, b, c]), whole)
    merge([c, a], out=tmp_path / "both")
    assert_same(merge([b, tmp_path / "both"], out=tmp_path / "both"), whole)
    assert_same(json.loads((tmp_path / "both/results.json").read_text()), whole)


@pytest.mark.parametrize("name", ["binary", "ranking"])
def test_states_from_either_device_merge(name, device, finished, tmp_path):
    runs = [finished(0, rows(0), CONFIGS[name], device), finished(1, rows(1), CONFIGS[name])]
    assert_same(merge(runs), evaluate(on("cpu", CONFIGS[name]), str(tmp_path / "*.parquet")))


def test_rows_without_ids_draw_as_in_one_run(finished, tmp_path):
    config = {**SAMPLED, "confidence": {"replicates": 100}}
    runs = [finished(day, binary_rows(day), config) for day in range(2)]
    assert_same(merge(runs), evaluate(on("cpu", config), str(tmp_path / "*.parquet")))


def test_predictions_and_lookups_in_other_files(finished, tmp_path):
    days = [binary_rows(day) for day in range(2)]
    groups = write(
        tmp_path / "groups.parquet", {key: np.concatenate([day[key] for day in days]) for key in ("id", "g")}
    )

    def config(scores):
        return {**BINARY, "id": "id", "prediction": {"path": scores, "column": "s"}, "columns": {"g": {"path": groups}}}

    paths = write_days(tmp_path / "scores", range(2))
    runs = [finished(day, {"id": days[day]["id"], "y": days[day]["y"]}, config(paths[day])) for day in range(2)]
    assert_same(merge(runs), evaluate(on(), paths))


def test_an_input_is_not_counted_twice(finished, tmp_path):
    first, second = write_days(tmp_path, range(2))
    run = finished("a", first)
    assert f"both read {first}" in refusal(run, run)
    assert f"both read {first}" in refusal(finished("all", [first, second]), run)
    (tmp_path / "link.parquet").symlink_to(first)
    assert f"both read {first}" in refusal(run, finished("link", tmp_path / "link.parquet"))
    assert f"is a copy of {first}" in refusal(run, finished("copy", shutil.copy(first, tmp_path / "copy.parquet")))
    assert "It changed between the runs" in refusal(run, finished("grown", write(first, binary_rows(0, 500))))


def test_equal_files_of_different_days_are_different_rows(finished, tmp_path):
    runs = [finished(day, write(tmp_path / f"day={day}/part.parquet", binary_rows(0))) for day in range(2)]
    assert_same(merge(runs), evaluate(on(), str(tmp_path / "day=*")))


@pytest.mark.parametrize(("config", "words"), [(SAMPLED, "Set `id`"), ({**BINARY, "slices": ["file"]}, "would pool")])
def test_files_of_one_name_where_the_name_counts(config, words, finished, tmp_path):
    runs = [finished(day, write(tmp_path / f"{day}/part.parquet", binary_rows(day)), config) for day in range(2)]
    assert words in refusal(*runs)


@pytest.mark.parametrize(
    "change",
    [{"positive": 0}, {"slices": []}, {"metrics": ["auc"]}, {"seed": 1}, {"where": {"g": [0, 1]}}, {"weight": "s"}],
    ids=lambda change: next(iter(change)),
)
def test_configs_that_differ(change, finished):
    runs = finished("a", binary_rows(0)), finished("b", binary_rows(1), BINARY | change)
    assert f"configs differ in {next(iter(change))}." in refusal(*runs)


def test_the_order_of_classes_counts(finished):
    turned = {**CONFIGS["scores"], "prediction": {"columns": {0: "t", 1: "s"}}}
    assert "differ in models" in refusal(finished("a", rows(0), CONFIGS["scores"]), finished("b", rows(1), turned))


@pytest.mark.parametrize(("column", "type", "words"), [("g", str, "numbers in one and text"), ("s", "f4", "float32")])
def test_columns_of_different_kinds(column, type, words, finished):
    other = binary_rows(1)
    other[column] = other[column].astype(type)
    assert words in refusal(finished("a", binary_rows(0)), finished("b", other))


def test_a_narrower_integer_is_the_same_kind(finished):
    other = {**binary_rows(1), "g": binary_rows(1)["g"].astype(np.int8)}
    assert merge([finished("a", binary_rows(0)), finished("b", other)]).to_dict()["rows"] == 800


def test_runs_that_disagree_on_the_negative_label(finished):
    other = {**binary_rows(1), "y": binary_rows(1)["y"] * 2 - 1}
    a, b = finished("a", binary_rows(0)), finished("b", other)
    assert f"{a} and {b}: they disagree on the negative label" in refusal(a, b)


def test_entities_that_span_runs(finished):
    config = {**BINARY, "slices": [], "metrics": [{"name": "gauc", "group": "g"}]}
    runs = [finished(day, binary_rows(day), config) for day in range(2)]
    assert "share values of 'g'" in refusal(*runs)


def test_what_is_no_finished_run(finished, tmp_path):
    assert "holds no finished run" in refusal(tmp_path)
    assert "No such file" in refusal(tmp_path / "absent")
    run = finished("a", binary_rows(0))
    assert "not a state" in refusal(run / "results.json")
    assert "is a checkpoint" in refusal(next((run / ".evalstream/checkpoints").iterdir()))
    Evaluator(BINARY, window=2).save(tmp_path / "window")
    assert "Evaluator.merge" in refusal(tmp_path / "window")


def test_the_command_judges_the_gates(finished):
    config = {**BINARY, "gates": [{"metric": "auc", "at_least": 0.99}]}
    runs = [finished(day, binary_rows(day), config) for day in range(2)]
    process = start("-m", "evalstream", "merge", *runs, "--json")
    output, errors = process.communicate()
    assert (process.returncode, errors, json.loads(output)["rows"]) == (3, "", 800)


def test_a_state_holds_no_secret_of_a_url(tmp_path):
    def uploaded(part, name):
        url = f"memory://me:PASSWORD@{tmp_path.name}/{name}?part={part}&signature=TOKEN"
        with fsspec.filesystem("memory").open(url, "wb") as file:
            pq.write_table(pa.table(binary_rows(part)).select(["id", name]), file)
        return {"path": url, "format": "parquet"}

    for part in range(2):
        config = on("cpu", {"task": "binary", "id": "id", "label": "y", "data": uploaded(part, "y")})
        config["prediction"] = uploaded(part, "s")
        evaluate(config, out=tmp_path / str(part))
    assert evaluate(config, out=tmp_path / "1").to_dict()["run"]["reused"] == 1
    assert merge([tmp_path / "0", tmp_path / "1"], out=tmp_path / "both").to_dict()["rows"] == 800
    for run in ("0", "both"):
        saved = (tmp_path / run / "state.evalstream").read_bytes()
        assert tmp_path.name.encode() in saved and b"PASSWORD" not in saved and b"TOKEN" not in saved
    config["prediction"]["column"] = "s"
    evaluate(config | {"id": None, "slices": ["file"]}, out=tmp_path / "files", rows=True)
    with pytest.raises(EvalError) as absent:
        evaluate(config | {"data": config["data"]["path"].replace("/y?", "/absent?")})
    texts = [str(absent.value), str(pq.read_table(tmp_path / "files/rows").to_pylist()[0])]
    texts += [(tmp_path / "files" / name).read_text() for name in ("results.json", "summary.md", "report.html")]
    assert not any(secret in text for text in texts for secret in ("PASSWORD", "TOKEN"))


def test_runs_that_each_hold_a_bare_header_merge(tmp_path):
    for run, row in (("a", "0,0.25"), ("b", "1,0.75")):
        (tmp_path / run).mkdir()
        (tmp_path / run / "0.csv").write_text(f"y,s\n{row}\n")
        (tmp_path / run / "1.csv").write_text("y,s\n")
        evaluate({"task": "binary", "label": "y", "prediction": "s"}, tmp_path / run, out=tmp_path / f"{run}-out")
    assert merge([tmp_path / "a-out", tmp_path / "b-out"]).value("auc") == 1
