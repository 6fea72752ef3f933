"""Simulate data with known truths, and print how often intervals, comparisons and gates get them right.

    python scripts/simulation/run.py [--scale 0.1] [--only TEXT]

Everything is seeded and goes through `evalstream.evaluate` with default settings. The exit status is 1 if a rate misses
its target.
"""

import argparse
import math
import sys
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.random import Generator
from populations import Design, Population, binary, equal_models, multiclass, text

import evalstream

Outcomes: TypeAlias = Iterator[tuple[str, bool]]
"""For each thing that one run measures: its name, and whether the event happened."""

COVERED, ALARMED, PASSED = (0.93, 0.97), (0.0, 0.07), (0.0, 0.025)


class Study(NamedTuple):
    name: str
    runs: int
    target: tuple[float, float]
    run: Callable[[Generator], Outcomes]


def evaluate(rng: Generator, data: dict[str, Any], **config: Any) -> dict[str, Any]:
    confidence = {"unit": "unit" if "unit" in data else "row"}
    settings = {"label": "y", "confidence": confidence, "seed": int(rng.integers(2**31)), "engine": {"device": "cpu"}}
    return dict(evalstream.evaluate(settings | config, data).content)


def covered(population: Callable[[Generator, Design], Population], design: Design, rng: Generator) -> Outcomes:
    """Values with no interval are left out. With slices, each slice is a trial."""
    task, data, truths = population(rng, design)
    slices = ["slice"] if design.slices > 1 else []
    result = evaluate(rng, data, task=task, prediction="a", metrics=list(truths), slices=slices)
    for row in result["metrics"]:
        if bool(row["slice"]) == bool(slices) and row["low"] is not None:
            yield row["metric"], row["low"] <= truths[row["metric"]] <= row["high"]


def alarmed(metrics: list[str], design: Design, rng: Generator) -> Outcomes:
    """The gates ask for a difference of exactly 0, so a failure in either direction is a false alarm."""
    sliced = design.slices > 1
    gate = {"model": "b", "versus": "a", "at_least": 0, "at_most": 0, "slices": "each" if sliced else None}
    result = evaluate(
        rng,
        equal_models(rng, design),
        task="binary",
        models={"a": "a", "b": "b"},
        metrics=metrics,
        slices=["slice"] if sliced else [],
        gates=[gate | {"metric": metric} for metric in metrics],
    )
    for metric in metrics:
        yield f"{metric}: gate", any(g["verdict"] == "fail" for g in result["gates"] if g["metric"] == metric)
        if sliced:
            yield f"{metric}: worse_slices", any(row["metric"] == metric for row in result["worse_slices"])


def passed(rng: Generator) -> Outcomes:
    y = rng.integers(0, 2, 200)
    data = {"y": y, "a": np.where(rng.random(200) < 0.99, y, 1 - y)}
    gates = [{"metric": "accuracy", "at_least": 0.999}]
    result = evaluate(rng, data, task="binary", prediction="a", metrics=["accuracy"], gates=gates)
    yield "accuracy", result["gates"][0]["verdict"] == "pass"


def studies() -> Iterator[Study]:
    for design, runs in [(Design(300), 2000), (Design(5000), 1000), (Design(60, 40), 2000), (Design(20, 200), 1000)]:
        for population in (binary, multiclass, text):
            yield Study(f"Coverage, {design}", runs, COVERED, partial(covered, population, design))
    for design, runs in [
        (Design(300, slices=1000), 4),
        (Design(2000, slices=100, positives=0.02), 40),
        (Design(2000, slices=1000, positives=0.02), 4),
        (Design(60, units=40, slices=1000), 4),
    ]:
        yield Study(f"Coverage in slices, {design}", runs, COVERED, partial(covered, binary, design))
    for metrics, design, runs in [
        (["accuracy", "log_loss", "auc"], Design(300), 2000),
        (["accuracy", "log_loss", "auc"], Design(60, units=40), 1000),
        (["accuracy", "log_loss"], Design(200, slices=50), 1000),
        (["accuracy", "log_loss"], Design(100, slices=1000), 400),
        (["auc"], Design(100, slices=50), 400),
        (["auc"], Design(100, slices=1000), 200),
    ]:
        yield Study(f"False alarms, {design}", runs, ALARMED, partial(alarmed, metrics, design))
    yield Study("A 0.99 model passes at_least: 0.999, 200 rows", 1000, PASSED, passed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scale", type=float, default=1, help="multiply the number of trials")
    parser.add_argument("--only", default="", help="run the studies whose names contain this text")
    options = parser.parse_args()
    print("| study | of | trials | rate | standard error | target |\n| --- | --- | ---: | ---: | ---: | --- |")
    missed = False
    for study in (study for study in studies() if options.only in study.name):
        rng, events, trials = np.random.default_rng(zlib.crc32(study.name.encode())), Counter[str](), Counter[str]()
        for _ in range(math.ceil(study.runs * options.scale)):
            for name, happened in study.run(rng):
                events[name] += happened
                trials[name] += 1
        for name, count in trials.items():
            rate, (low, high) = events[name] / count, study.target
            met = low <= rate <= high
            missed |= not met
            cells = study.name, name, f"{count:,}", f"{rate:.1%}", f"{math.sqrt(rate * (1 - rate) / count):.1%}"
            print("|", " | ".join(cells), f"| {low:.1%} to {high:.1%}{'' if met else ', MISSED'} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
