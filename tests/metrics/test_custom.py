"""Users' own metrics, and the two pages that describe metrics."""

import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import recall_score

import evalstream
from evalstream import custom
from evalstream.config.spec import Config
from evalstream.metrics import registry
from evalstream.plan import Plan
from evalstream.sources import chunk_of
from metrics.cases import TASKS, YS, close, keys, rows

ROOT = Path(__file__).parents[2]
GUIDE = (ROOT / "docs" / "custom-metrics.md").read_text(encoding="utf-8")
EXAMPLES = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)
CONFIG = {
    **YS,
    "metrics": ["specificity"],
    "slices": ["day"],
    "confidence": {"replicates": 100},
    "gates": [{"metric": "specificity", "at_least": 0.3}],
}


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(registry, "_METRICS", {task: dict(metrics) for task, metrics in registry._METRICS.items()})


def check_specificity(content, data):
    for record in content["metrics"]:
        kept = data["day"] == int(record["slice"]["day"]) if record["slice"] else slice(None)
        assert record["value"] == close(recall_score(data["y"][kept], data["s"][kept] >= 0.5, pos_label=0))
        assert record["low"] < record["value"] < record["high"]
    assert (len(content["metrics"]), content["gates"][0]["verdict"]) == (4, "pass")


def test_the_example_gets_slices_intervals_and_gates(evaluate):
    assert len(EXAMPLES[0].splitlines()) < 20
    exec(EXAMPLES[0], {"__name__": "example"})
    data = rows("binary", 0, 600)
    check_specificity(evaluate("binary", data, 250, **CONFIG).content, data)


def run_python(folder, *arguments):
    path = os.pathsep.join([str(folder), *filter(None, [os.environ.get("PYTHONPATH")])])
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def written_config(folder):
    data = rows("binary", 0, 600)
    np.savetxt(folder / "rows.csv", np.c_[data["y"], data["s"], data["day"]], "%g", ",", header="y,s,day", comments="")
    engine = {"device": "cpu", "workers": 2, "partition_rows": 200}
    (folder / "eval.yaml").write_text(json.dumps({"task": "binary", "data": "rows.csv", "engine": engine, **CONFIG}))
    return data


def test_a_script_sends_its_metrics_to_a_cluster(tmp_path):
    data = written_config(tmp_path)
    run = """
import json
own_sum = {"task": "regression", "metrics": [{"name": "within", "tolerance": 0.255}], "gates": []}
print(json.dumps([evalstream.evaluate("eval.yaml", overrides=keys).to_dict() for keys in ({}, own_sum)]))
"""
    (tmp_path / "script.py").write_text("\n".join([*EXAMPLES, run]))
    first, second = run_python(tmp_path, "script.py")
    check_specificity(first, data)
    assert second["metrics"][0]["value"] == close(np.mean(abs(data["s"] - data["y"]) <= 0.255))


def install(folder, source):
    (folder / "team_metrics.py").write_text(source)
    (info := folder / "team_metrics-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: team-metrics\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[evalstream.metrics]\nteam = team_metrics\n")


def test_an_entry_point_serves_the_command_line_and_its_workers(tmp_path):
    data = written_config(tmp_path)
    install(tmp_path, EXAMPLES[0].split("config =")[0])
    check_specificity(run_python(tmp_path, "-m", "evalstream", "run", "eval.yaml", "--json"), data)


def test_a_broken_entry_point_is_named(tmp_path, monkeypatch):
    install(tmp_path, "raise ImportError('no such helper')")
    monkeypatch.syspath_prepend(tmp_path)
    registry._load_entry_points.cache_clear()
    with pytest.raises(evalstream.EvalError, match=r"'team_metrics' failed to load: no such helper"):
        evalstream.score("specificity", [0], [0.5])


def add_in_place(c):
    counts = c.tp
    counts += 1
    return counts


@pytest.mark.parametrize(
    ("finish", "advice"),
    [
        (lambda c: c.tp.sum(), "shape (), where numbers of shape (1,) are needed"),
        (lambda c: c.tp.sum(axis=0, keepdims=True), "shape (1, 1), where numbers of shape (100, 1) are needed"),
        (lambda c: None, "returned object"),
        (lambda c: c.tp if c.tp > 0 else c.fp, "element by element"),
        (lambda c: c.hits, "there is no sum 'hits'; there are: tn, fp, fn, tp"),
        (add_in_place, "read-only"),
    ],
)
def test_a_faulty_finisher_gets_advice(finish, advice):
    evalstream.metric("binary", custom.AtThreshold, name="specificity", better=None)(finish)
    with pytest.raises(evalstream.EvalError, match="The metric specificity") as caught:
        evalstream.evaluate({"task": "binary", **CONFIG}, rows("binary", 0))
    assert advice in str(caught.value)


@pytest.mark.parametrize(
    ("task", "options", "keywords", "advice"),
    [
        ("binray", custom.AtThreshold, {}, "Did you mean 'binary'"),
        ("binary", custom.AtThreshold, {"better": "high"}, "'higher', 'lower' or None"),
        ("binary", custom.AtThreshold, {"name": "auc"}, "already has a metric 'auc'"),
        ("binary", custom.Options, {}, "names no state"),
        ("regression", custom.AtThreshold, {}, "is for the binary task"),
    ],
)
def test_a_faulty_declaration_gets_advice(task, options, keywords, advice):
    with pytest.raises(evalstream.EvalError, match=advice):
        evalstream.metric(task, options, **{"better": None} | keywords)(add_in_place)


def test_the_table_of_states_is_true():
    documented = re.findall(r"^\| (\w+) \| `(\w+)`(.*?) \| (.*) \|$", GUIDE, re.MULTILINE)
    offered = {
        name for name, kind in vars(custom).items() if isinstance(kind, type) and issubclass(kind, custom.Options)
    }
    assert {row[1] for row in documented} == offered - {"Options"}
    for task, name, options, sums in documented:
        kind = getattr(custom, name)
        assert re.findall(r"`(\w+)`", options) == list(kind.model_fields)
        evalstream.metric(task, kind, name="probe", better=None)(add_in_place)
        choice = {"name": "probe", "group": "user"} if name == "OfGroups" else "probe"
        plan = Plan.of(Config.parse({"task": task, **YS, **keys(task), "metrics": [choice]}, "config"), Path())
        partial = plan.accumulate(*plan.batch(chunk_of(rows(task, 0), plan.request, "cpu", 0, "rows"), {}))
        (state,) = partial.entries[0].states.values()
        assert set(re.findall(r"`(\w+)`", sums)) == set(getattr(state, "fields", ())), name


def test_the_page_of_metrics_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "metric_docs.py"))
    page = script["PAGE"].read_text(encoding="utf-8")
    assert re.findall(r"<!-- metrics: (\w+) -->", page) == TASKS
    assert script["current"](page) == page, "run scripts/metric_docs.py"
