"""What a run would do, without reading any rows."""

from collections.abc import Iterator, Mapping
from dataclasses import fields

from evalstream.api.evaluate import prepare
from evalstream.config.load import ConfigLike
from evalstream.engine import gpu
from evalstream.engine.graph import Crew, planned
from evalstream.engine.placement import place
from evalstream.plan import Plan
from evalstream.sources.contract import Source
from evalstream.states.base import Summary


def describe(config: ConfigLike, data: object, overrides: Mapping[str, object]) -> list[str]:
    """Return the plan as lines of text, or raise the EvalError that a run would begin with."""
    plan, source = prepare(config, data, overrides)
    return [f"{key:<11} {value}" for key, value in _facts(plan, source)]


def _facts(plan: Plan, source: Source) -> Iterator[tuple[str, str]]:
    config, engine = plan.config, plan.config.engine
    yield "task", config.task
    yield "data", source.name
    yield "files", f"{source.files:,}"
    yield "rows", "not known until they are read" if source.rows is None else f"{source.rows:,}"
    yield "columns", ", ".join(dict.fromkeys(wanted.column or "(the only one)" for wanted in plan.request.wanted))
    if engine.scheduler:
        yield "device", f"that of the workers of {engine.scheduler}, which also decide the partitions"
    else:
        placement = place(engine, source)
        if placement.device == "gpu" and source.device is None:
            gpu.start_cudf()
        feed, _ = planned(plan, placement.device, source, Crew(placement.workers or 1, placement.threads))
        yield "partitions", f"{len(feed.parts):,}"
        yield "device", placement.device + (f", {placement.workers} workers" if placement.workers else ", in process")
    yield "models", ", ".join(config.models)
    yield "metrics", ", ".join(chosen.name for chosen in plan.metrics)
    yield "states", ", ".join(dict.fromkeys(_named(summary) for _, summary in plan.states))
    yield "groups", ", ".join(" x ".join(str(by.wanted.column) for by in entry) or "all rows" for entry in plan.entries)
    if plan.unit:
        yield "intervals", f"by {plan.unit}"


def _named(summary: Summary) -> str:
    chosen = [f"{f.name}={getattr(summary, f.name)}" for f in fields(summary) if getattr(summary, f.name) != f.default]
    return type(summary).__name__ + (f"({', '.join(chosen)})" if chosen else "")
