"""The page's content and size. test_browser.py has what needs a browser."""

import re
from dataclasses import replace

import matplotlib
import numpy as np
import pytest

from evalstream.results.digest import Digest
from evalstream.results.report import as_html
from evalstream.results.report.confusion import matrices

BY_CLASS = {"metrics": [{"name": "f1", "average": "none"}], "classes": ["a", "b"]}


def page(result):
    return as_html(result, Digest(result.content))


def sections(text):
    return re.findall(r'<section id="(\w+)"', text)


def test_sections_come_in_the_order_of_their_weight(compared):
    assert sections(page(compared)) == ["gates", "metrics", "worse", "curves", "windows", "slices", "examples", "run"]


@pytest.mark.parametrize(
    ("task", "data", "more", "expected"),
    [
        ("binary", {"y": [1, 1], "p": [0.2, np.inf]}, {}, ["metrics", "curves"]),
        ("multiclass", {"y": [0, 1], "p": [1, 1]}, {"metrics": ["confusion_matrix"]}, ["confusion"]),
        ("multiclass", {"y": [0, 1], "p": [[0.9, 0.1], [0.4, 0.6]]}, {"metrics": ["auc"]}, ["metrics", "curves"]),
        ("multilabel", {"y": [["a"], []], "p": [["a"], ["b"]]}, BY_CLASS, ["classes"]),
        ("regression", {"y": [1.0, 1.0], "p": [1.0, 2.0]}, {}, ["metrics"]),
        ("text", {"y": ["a b", ""], "p": ["a c", ""]}, {}, ["metrics"]),
        ("ranking", {"y": [1, 0], "p": [0.3, 0.4]}, {"query": "g"}, ["metrics"]),
    ],
)
def test_each_task_gets_what_it_calls_for(on_cpu, task, data, more, expected):
    config = {"task": task, "label": "y", "models": {"a": "p", "b": "p"}, "confidence": {"unit": "g"}, **more}
    result = on_cpu(data | {"g": [None, "x"] if task != "ranking" else [1, 1]}, samples={"some": {"size": 2}}, **config)
    assert sections(page(result)) == [*expected, "examples", "run"]


def test_the_users_plot_settings_neither_apply_nor_change(compared):
    plain = page(compared)
    with matplotlib.rc_context({"text.usetex": True, "axes.grid": False, "lines.linewidth": 9}):
        assert page(compared) == plain
        assert matplotlib.rcParams["lines.linewidth"] == 9


def test_many_slices_show_the_weakest_and_say_so(on_cpu):
    count = 12_000
    data = {"y": np.zeros(count), "p": np.arange(count) * 1.0, "g": np.arange(count)}
    text = page(on_cpu(data, task="regression", label="y", prediction="p", slices=["g"], metrics=["mae"]))
    assert len(text.encode()) < 3e6
    assert ">g=11999<" in text and ">g=0<" not in text
    assert re.search(r"This page holds [\d,]+ of 12,000;", text)


def test_long_texts_shrink_the_tables(on_cpu):
    said = [" ".join([f"{i}<{'語' * 100}>"] * 60) for i in range(200)]
    result = on_cpu(
        {"y": said, "p": [""] * 200}, task="text", label="y", prediction="p", samples={"all": {"size": 200}}
    )
    text = page(result)
    assert len(text.encode()) < 3e6
    assert "<del>" in text and re.search(r"This page holds \d+ of 200;", text)


def test_a_long_config_is_abridged(compared):
    run = compared.content["run"] | {"config": {"classes": list(range(10**6))}}
    assert "and 999,950 more" in " ".join(page(replace(compared, content=compared.content | {"run": run})).split())


def test_a_large_confusion_matrix_keeps_the_classes_in_the_most_errors(on_cpu):
    data = {"y": [*range(100), 70, 70, 90], "p": [*range(100), 80, 80, 70]}
    result = on_cpu(data, task="multiclass", label="y", prediction="p", metrics=["confusion_matrix"])
    (matrix,) = matrices(Digest(result.content), "confusion_matrix", cells=9)
    assert (matrix.classes, matrix.left_out) == (["70", "80", "90"], 97)
    assert [[square.text for square in row] for row in matrix.rows] == [["1", "2", ""], ["", "1", ""], ["1", "", "1"]]
    assert matrix.rows[0][1].share == pytest.approx(2 / 3)
