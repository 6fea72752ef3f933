import itertools
import time
import tracemalloc
import weakref
from dataclasses import replace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from evalstream import EvalError, RunError, evaluate
from evalstream.api.evaluate import prepare
from evalstream.engine import bands, graph, pile
from evalstream.engine.checkpoint import Checkpoint, Target
from evalstream.engine.job import Job
from evalstream.engine.pile import FAN_IN
from evalstream.engine.watch import LocalWatch, Silent
from evalstream.plan import Plan
from evalstream.sources.join import exchange
from evalstream.sources.source import Tables
from evalstream.sources.table import Reading
from runs import BINARY, assert_same, binary_rows, on, write, write_days


@pytest.fixture
def large(monkeypatch):
    """Any curve counts as large, and few states may wait."""
    monkeypatch.setattr(graph, "_HELD_POINTS", 0)
    monkeypatch.setattr(graph.gpu, "memory", lambda: 0)
    monkeypatch.setattr(pile, "_WAITING_BYTES", {"cpu": 20_000, "gpu": 20_000})
    monkeypatch.setattr(bands, "_BAND_POINTS", 100)


def tasks_of(config, data, crew):
    plan, source = prepare(config, data, None)
    tasks = graph.build(Job(plan, "cpu", LocalWatch(Silent())), source, crew, None).tasks
    return tasks, [key for key in tasks if key[0].startswith("fold")]


def test_the_tree_has_bounded_fan_in_and_takes_each_state_once():
    tasks, folds = tasks_of(on(partition_rows=1), binary_rows(0, 10_000), graph.Crew(4, 2))
    taken = [key for task in tasks.values() for key in task.dependencies]
    assert len(taken) == len(set(taken)) == len(tasks) - 1
    assert max(len(task.dependencies) for task in tasks.values()) <= FAN_IN
    assert 10_000 / 32 <= len(folds) < len(tasks) < 400


def test_large_curves_make_one_segment_for_each_worker(monkeypatch):
    monkeypatch.setattr(graph, "_CLUSTER_POINTS", 1000)
    tasks, folds = tasks_of(on(partition_rows=1), binary_rows(0, 1000), graph.Crew(5, 4))
    assert (len(folds), max(len(task.dependencies) for task in tasks.values())) == (5, 2)


@pytest.mark.parametrize("partition_rows", [None, 70])
def test_threads_that_share_a_segment(partition_rows, device, large, tmp_path):
    paths, days = write_days(tmp_path, range(4)), [binary_rows(day) for day in range(4)]
    y, s, g = (np.concatenate([day[name] for day in days]) for name in "ysg")
    result = evaluate(on(device, partition_rows=partition_rows), paths)
    assert result.value("auc") == pytest.approx(roc_auc_score(y, s), rel=1e-12)
    assert result.value("auc", slice={"g": 1}) == pytest.approx(roc_auc_score(y[g == 1], s[g == 1]), rel=1e-12)


@pytest.mark.parametrize("max_points", [2**27, 1500, 2])
@pytest.mark.parametrize("weight", [None, "w"])
def test_bands_change_no_curve(max_points, weight, request, monkeypatch, tmp_path):
    """New slices keep coming before and among the old ones, and checkpoints join the bands again and again."""
    data = binary_rows(0, 10_000)
    data |= {
        "g": data["id"] * 7 % (3 + data["id"] // 1000) * (-1) ** data["g"] / (1 + data["id"] // 5000),
        "w": data["s"] + 1,
    }
    config = {**BINARY, "metrics": [{"name": "auc", "max_points": max_points}], "weight": weight}
    expected, merges, merge = evaluate(on("cpu", config), data), [], bands.Bands.merge
    request.getfixturevalue("large")
    monkeypatch.setattr("evalstream.engine.placement.cores", lambda: 3)
    monkeypatch.setattr(bands, "_BAND_POINTS", min(100, max_points // 2))
    monkeypatch.setattr(bands.Bands, "merge", lambda *given: merges.append(1) or merge(*given))
    due = itertools.cycle([False] * 12 + [True] * 4)
    monkeypatch.setattr(Checkpoint, "is_due", lambda *_: next(due))
    path = write(tmp_path / "a.parquet", data)
    assert_same(evaluate(on("cpu", config, partition_rows=200), path, out=tmp_path / "out"), expected)
    assert merges


def test_memory_follows_the_partition_size_and_the_budget(large, monkeypatch):
    monkeypatch.setattr("evalstream.engine.placement.cores", lambda: 2)
    config = on("cpu", {**BINARY, "metrics": [{"name": "auc", "max_points": 4096}]}, partition_rows=10_000)

    def peak(rows):
        data = binary_rows(0, rows)
        tracemalloc.start()
        try:
            evaluate(config, data)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(100_000)  # compiles
    assert peak(1_000_000) < min(2 * peak(100_000), 8 * 1_000_000)


def test_a_thread_holds_one_chunk_of_a_huge_file(tmp_path, monkeypatch):
    monkeypatch.setattr("evalstream.engine.placement.cores", lambda: 2)
    alive, most, batch = weakref.WeakSet(), [], Plan.batch

    def counting(plan, chunk, known):
        alive.add(next(iter(chunk.columns.values())))
        most.append(len(alive))
        return batch(plan, chunk, known)

    monkeypatch.setattr(Plan, "batch", counting)
    evaluate(on(partition_rows=100), write(tmp_path / "a.parquet", binary_rows(0, 10_000), row_group=10_000))
    assert len(most) == 100
    assert max(most) <= 4


def test_a_dask_frame_is_data():
    frame, config = pd.DataFrame(binary_rows(0, 1000)), on("cpu", {**BINARY, "samples": {"review": {"size": 5}}})
    parts = dd.from_pandas(frame, npartitions=7)
    assert_same(evaluate(config, parts[parts.id >= 300]), evaluate(config, frame[frame.id >= 300]))


@pytest.mark.parametrize("fault", [lambda parts: parts[1:], lambda parts: [*parts, parts[0]]], ids=["lost", "doubled"])
def test_the_merged_rows_are_checked_against_the_source(fault, monkeypatch):
    feed = Tables.feed
    monkeypatch.setattr(Tables, "feed", lambda *given: replace(made := feed(*given), parts=fault(made.parts)))
    with pytest.raises(RunError, match=r"has 400 rows, but [35]00 were counted"):
        evaluate(on(partition_rows=100), binary_rows(0))


def test_rows_that_a_join_loses_are_missed(monkeypatch, tmp_path):
    """`missing: drop` would otherwise take them for unmatched ids."""
    path, divided = write(tmp_path / "a.parquet", binary_rows(0)), exchange._divided
    monkeypatch.setattr(exchange, "_divided", lambda *given: [[rows.slice(1, 400)] for (rows,) in divided(*given)])
    with pytest.raises(RunError, match=r"a\.parquet has 400 rows, but 399 were counted"):
        evaluate(on("cpu", {**BINARY, "id": "id", "label": {"path": path, "column": "y"}, "missing": "drop"}), path)


@pytest.mark.parametrize("metric", ["auc", {"name": "gauc", "group": "user"}], ids=["rows", "entities"])
def test_a_chunk_too_large_to_score_is_split(metric, device, monkeypatch):
    data = {**binary_rows(0, 1000), "user": np.arange(1000) % 50}
    data["s"][::9] = np.nan
    config = on(device, {**BINARY, "metrics": [metric], "missing": "drop", "samples": {"review": {"size": 5}}})
    expected, accumulate = evaluate(config, data), Plan.accumulate

    def cramped(plan, batch, models):
        if batch.rows > most:
            raise MemoryError("std::bad_alloc")
        return accumulate(plan, batch, models)

    monkeypatch.setattr(Plan, "accumulate", cramped)
    most = 150
    assert_same(evaluate(config, data), expected)
    most = 0
    with pytest.raises(MemoryError, match=r"cannot be split further.*bad_alloc"):
        evaluate(config, data)


@pytest.mark.parametrize("where", [{}, {"g": [0, 2]}])
def test_a_part_too_large_to_read_is_read_in_smaller_chunks(where, device, tmp_path, monkeypatch):
    path = write(tmp_path / "a.parquet", binary_rows(0, 3000), row_group=3000)
    config = on(device, {**BINARY, "where": where, "samples": {"review": {"size": 5}}}, partition_rows=700)
    expected, smaller = evaluate(config, path), Reading.read_smaller

    def failing(chunks):
        yield next(iter(chunks))
        raise MemoryError

    def cramped(part, most):
        return failing(smaller(part, most)) if most > 600 else smaller(part, most)

    feed = Tables.feed

    def failing_feed(*given):
        made = feed(*given)
        return replace(made, parts=[replace(part, read=lambda part=part: failing(part.read())) for part in made.parts])

    monkeypatch.setattr(Tables, "feed", failing_feed)
    monkeypatch.setattr(Reading, "read_smaller", cramped)
    assert_same(evaluate(config, path), expected)


@pytest.mark.parametrize("shared", [False, True])
def test_bad_input_stops_the_run_and_is_not_tried_again(shared, request, monkeypatch):
    if shared:
        request.getfixturevalue("large")
    monkeypatch.setattr("evalstream.engine.placement.cores", lambda: 2)
    data, seen, batch = binary_rows(0, 10_000), [], Plan.batch
    data["s"][[0, 5000]] = np.nan

    def counting(plan, chunk, known):
        seen.append(chunk.place(0, plan.request.wanted[0]))
        if len(seen) > 2:
            time.sleep(0.05)  # so that the error comes long before the end
        return batch(plan, chunk, known)

    monkeypatch.setattr(Plan, "batch", counting)
    with pytest.raises(EvalError, match=r"row (1|5,001), column 's'"):
        evaluate(on(partition_rows=200), data)
    assert len(set(seen)) == len(seen) < 25


def test_parts_that_disagree_name_the_row():
    data = binary_rows(0)
    data["y"][200:] = data["y"][200:] * 2 - 1
    with pytest.raises(EvalError, match=r"row \d+, column 'y'"):
        evaluate(on(partition_rows=100), data)


def test_states_that_do_not_grow_do_not_put_checkpoints_off():
    plan, source = prepare(on(), binary_rows(0), None)
    (chunk,) = source.feed("cpu", None, 1).parts[0].read()
    (tally,), total = Job(plan, "cpu", LocalWatch(Silent())).accumulate(chunk, ""), pile.Pile("cpu")
    for _ in range(50):
        total.add(tally)
    assert total.nbytes <= 2 * total.total().nbytes


def test_checkpoints_wait_until_they_are_cheap(tmp_path, monkeypatch):
    now = 0
    monkeypatch.setattr("time.monotonic", lambda: now)
    checkpoint = Checkpoint(Target(tmp_path / "a", "", {}), None, "cpu", [])
    assert (checkpoint.is_due(1000), checkpoint.is_due(1000, True), checkpoint.is_due(10**9, True)) == (
        False,
        True,
        False,
    )
    now = 2
    assert (checkpoint.is_due(10**6), checkpoint.is_due(10**9)) == (True, False)
    now = 100
    assert checkpoint.is_due(10**9)
