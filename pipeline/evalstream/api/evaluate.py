"""One run over all the data."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from evalstream.batch.batch import Facts
from evalstream.config.decisions import MetricChoice
from evalstream.config.inputs import Files
from evalstream.config.load import ConfigLike, load
from evalstream.engine.run import Survey, run
from evalstream.engine.watch import Progress, Silent
from evalstream.errors import EvalError
from evalstream.plan import Plan
from evalstream.results.result import Result
from evalstream.sources import open_source
from evalstream.sources.contract import Source
from evalstream.states.entities import STEPS
from evalstream.store.folder import claimed
from evalstream.store.resume import Resume


def evaluate(
    config: ConfigLike,
    data: object = None,
    *,
    overrides: Mapping[str, object] | None = None,
    out: str | os.PathLike[str] | None = None,
    rows: bool = False,
    progress: Progress | None = None,
) -> Result:
    """Evaluate what a config asks for.

    config: the path of a YAML file, or the same keys as a dict.
    data: stands in for the config's `data`: a path, or a Dask-cuDF, cuDF, Dask, pandas or Polars frame, an Arrow
        table or a dict of arrays.
    overrides: values that replace the config's, by dotted key, such as `{"engine.device": "cpu"}`.
    out: a folder for the result's files and its state. Work that it already holds is not done again. With `rows`,
        each row's own results go there too.

    Raises EvalError for a bad config or bad input.
    """
    plan, source = prepare(config, data, overrides)
    if rows and out is None:
        raise EvalError("Each row's results are written to the output folder: give `--out`.")
    progress, survey = progress or Silent(), _survey(plan, data)
    if out is None:
        return run(plan, source, progress, survey=survey)
    with claimed(Path(out), rows) as folder:
        return run(plan, source, progress, Resume.of(folder, plan, source, rows), survey)


def prepare(config: ConfigLike, data: object, overrides: Mapping[str, object] | None) -> tuple[Plan, Source]:
    """Check a config, and its columns against the data's schema. No rows are read."""
    loaded = load(config, overrides)
    plan = Plan.of(loaded.config, loaded.folder)
    return plan, _opened(plan, data)


def _survey(plan: Plan, data: object) -> Survey | None:
    """gauc scores each group over whole windows, so a first, cheap pass finds their steps."""
    config = plan.config
    if not (config.task == "binary" and plan.layout.entity and config.window and config.window.size > 1):
        return None
    count = MetricChoice.parse({"name": "tp", "threshold": 0}, "config")
    bare: dict[str, object] = {"metrics": (count,), "slices": (), "confidence": None, "gates": (), "samples": {}}
    counting = Plan.of(config.model_copy(update=bare), plan.request.folder)
    return Survey(counting, _opened(counting, data), _steps)


def _steps(result: Result) -> Facts:
    steps = list(dict.fromkeys(value["window"] for value in result.content["metrics"] if value["window"] is not None))
    return {STEPS: json.dumps(steps)} if steps else {}


def _opened(plan: Plan, data: object) -> Source:
    files = plan.config.data
    if isinstance(data, str | os.PathLike | list | tuple):
        data = Files(path=Files.parse(data, "data").path, format=files.format if files else None).absolute()
    if data is None and files is None:
        raise EvalError("config: there is no `data`. Name the files there, or pass them with `--data` or `data=`.")
    return open_source(files if data is None else data, plan.request)
