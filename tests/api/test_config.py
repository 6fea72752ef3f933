"""Reading a config: short forms, overrides, messages and limits."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from evalstream import EvalError
from evalstream.cli import app
from evalstream.config.load import load, parse_yaml
from evalstream.plan import Plan

BASE = {"task": "binary", "label": "y", "prediction": "s"}
EXAMPLES = sorted((Path(__file__).parents[2] / "configs").glob("*.yaml"))


@pytest.mark.parametrize(("change", "words"), [
    ({"wieght": "w"}, ["'wieght'", "Did you mean 'weight'"]),
    ({"task": "binry"}, ["task", "Did you mean 'binary'"]),
    ({"engine": {"devise": "cpu"}}, ["engine", "Did you mean 'device'"]),
    ({"engine": {"device": "cuda"}}, ["engine.device", "'gpu'"]),
    ({"engine": {"workers": 0}}, ["engine.workers", "1"]),
    ({"engine": {"workers": 2, "scheduler": "here:1"}}, ["one of them"]),
    ({"prediction": {"colum": "s"}}, ["Did you mean 'column'"]),
    ({"prediction": None}, ["`prediction: COLUMN`"]),
    ({"models": {"a": "s"}}, ["not both"]),
    ({"baseline": "modle"}, ["baseline", "Did you mean 'model'"]),
    ({"classes": [0, 1]}, ["`classes`", "multiclass"]),
    ({"task": "multiclass", "classes": 1_000_001}, ["1,000,000"]),
    ({"task": "ranking"}, ["`query`"]),
    ({"missing": "empty"}, ["text task"]),
    ({"positive": [1]}, ["positive: expected a text"]),
    ({"slices": [{"column": "age", "edges": [5, 5]}]}, ["slices[0]", "ascend"]),
    ({"gates": [{"metric": "auc"}]}, ["gates[0]", "at_least"]),
    ({"confidence": {"level": 95}}, ["confidence.level", "95"]),
    ({"where": {"age": {"atleast": 3}}}, ["where.age", "Did you mean 'at_least'"]),
    ({"columns": {"site": {"from": "id"}}}, ["columns.site", "`pattern`"]),
])  # fmt: skip
def test_a_mistake_is_named_with_its_remedy(change, words):
    with pytest.raises(EvalError) as caught:
        load(BASE | change)
    assert all(word in str(caught.value) for word in words), caught.value


def test_short_forms_equal_long_ones():
    short = {"data": "a.csv", "metrics": "auc", "slices": "site", "where": {"site": "x"}, "confidence": None}
    long = {
        "task": "binary",
        "data": {"path": ["a.csv"]},
        "label": {"column": "y"},
        "models": {"model": {"column": "s"}},
        "metrics": [{"name": "auc"}],
        "slices": [[{"column": "site"}]],
        "where": {"site": {"one_of": ["x"]}},
        "confidence": {"level": 0.95, "replicates": 1000},
    }
    assert load(BASE | short).config == load(long).config


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_a_parsed_config_loads_as_itself(path):
    assert load(load(path).config).config == load(path).config


def test_overrides_reach_into_mappings_and_lists_and_leave_the_callers_dict_alone():
    keys = BASE | {"gates": [{"metric": "auc", "at_least": 0.5}]}
    config = load(keys, {"gates.0.at_least": 0.9, "engine.device": "cpu"}).config
    assert (config.gates[0].at_least, config.engine.device) == (0.9, "cpu")
    assert keys == BASE | {"gates": [{"metric": "auc", "at_least": 0.5}]}
    with pytest.raises(EvalError, match=r"Cannot set label\.column"):
        load(keys, {"label.column": "x"})


def test_words_and_dates_stay_text():
    assert parse_yaml("[NO, yes, 1e-3, 2026-01-02, true]", "") == ["NO", "yes", 0.001, "2026-01-02", True]


@pytest.mark.parametrize(("text", "words"), [
    ("task: [binary", "not valid YAML"),
    ("task: binary\ntask: text", "duplicate key"),
    ("task: !!python/object/apply:os.getcwd []", "not valid YAML"),
    ("a: &a [*a]", "aliases"),
    ("a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40)), "aliases"),
    ("[" * 5000, "nested too deeply"),
    ("#" * 2**21, "over 1 MiB"),
    ("", "expected a mapping"),
], ids=lambda value: value[:20])  # fmt: skip
def test_a_file_that_is_no_config_is_refused(tmp_path, text, words):
    (tmp_path / "eval.yaml").write_text(text)
    with pytest.raises(EvalError, match=words):
        load(tmp_path / "eval.yaml")


def test_the_published_schema_is_current_and_tells_good_configs_from_bad():
    jsonschema = pytest.importorskip("jsonschema")
    schema = json.loads((EXAMPLES[0].parent / "schema.json").read_text())
    assert schema == json.loads(CliRunner().invoke(app, ["schema"]).stdout), (
        "run: evalstream schema > configs/schema.json"
    )
    validator = jsonschema.Draft202012Validator(schema)
    for path in EXAMPLES:
        validator.validate(parse_yaml(path.read_text(), path.name))
    validator.validate(BASE | {"metrics": "auc", "slices": ["a", ["a", "b"]], "where": {"a": [1], "b": {"above": 2}}})
    for change in ({"wieght": "w"}, {"task": "binry"}, {"models": ["a"]}, {"engine": {"workers": "two"}}):
        assert not validator.is_valid(BASE | change), change


def test_joined_judgements_cannot_be_filtered_by_a_column_that_they_lack():
    config = {"task": "ranking", "query": "q", "id": "doc", "label": {"path": "qrels.csv"}, "prediction": "s"}
    assert Plan.of(load(config | {"where": {"q": 7}}).config, Path()).request.where
    with pytest.raises(EvalError, match="where: 'site' has no value for judged documents"):
        Plan.of(load(config | {"where": {"site": "x"}}).config, Path())
