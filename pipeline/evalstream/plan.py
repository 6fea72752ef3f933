"""From a config to the columns to read and the states to fill, and from a chunk to its partial state."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from evalstream.batch.batch import Batch, Facts
from evalstream.batch.binary import BinaryRows
from evalstream.batch.layout import Layout
from evalstream.batch.multiclass import MulticlassRows
from evalstream.batch.multilabel import MultilabelRows
from evalstream.batch.ranking import RankingBatch, RankingRows
from evalstream.batch.regression import RegressionRows
from evalstream.batch.rows import Rows
from evalstream.batch.slicing import By, Entry, Slicing
from evalstream.batch.text import TextRows
from evalstream.config.decisions import Gate, MetricChoice
from evalstream.config.spec import Config, Task
from evalstream.errors import EvalError
from evalstream.metrics.registry import Metric, Options, find
from evalstream.sources.contract import Chunk, Request, Wanted
from evalstream.states.base import Summary
from evalstream.states.binary import Outcomes
from evalstream.states.census import Census, FirstUnits
from evalstream.states.entities import GroupAreas
from evalstream.states.multiclass import DrawnHits
from evalstream.states.partial import Partial, Sliced, StateKey, pooled_sums
from evalstream.states.sample import Sampler
from evalstream_kernels.arrays import BadValueError

ROW = "row"
"""The unit of intervals that is no column."""


class _TaskParts(NamedTuple):
    rows: type[Rows]
    default_metrics: tuple[Any, ...]
    batch: type[Batch] = Batch


_TASKS: dict[Task, _TaskParts] = {
    "binary": _TaskParts(BinaryRows, ("auc", "average_precision", "precision", "recall", "f1", "accuracy")),
    "multiclass": _TaskParts(MulticlassRows, ("accuracy", "precision", "recall", "f1")),
    "multilabel": _TaskParts(MultilabelRows, ("precision", "recall", "f1", "exact_match", "hamming_loss")),
    "regression": _TaskParts(RegressionRows, ("rmse", "mae", "r2", "mean_error")),
    "text": _TaskParts(TextRows, ("wer", "substitutions", "deletions", "insertions", "sentence_error_rate")),
    "ranking": _TaskParts(RankingRows, ("ndcg", "map", "mrr"), RankingBatch),
}


@dataclass(frozen=True)
class Chosen:
    """A metric with its options, under the name that results give it."""

    name: str
    metric: Metric
    options: Options
    summary: Summary
    counted: Summary | None
    """The unweighted summary that Wilson's interval takes its rows from."""


@dataclass(frozen=True)
class Plan:
    config: Config
    layout: Layout
    request: Request
    metrics: tuple[Chosen, ...]
    entries: tuple[Entry, ...]
    """All rows, then each entry of `slices`, then the window's steps if there is a window."""
    states: tuple[StateKey, ...]
    census: StateKey | None
    """With intervals: the state that counts each bucket's rows, for the binary task by their outcome."""
    roster: StateKey | None
    """With intervals, where rows can share a unit: the state that counts the units of small slices."""
    samplers: tuple[Sampler, ...]

    @classmethod
    def of(cls, config: Config, folder: Path) -> "Plan":
        metrics = _choose(config)
        _require_whole_queries(config)
        entity = _entity(config, metrics)
        scores_needed = not all(isinstance(chosen.summary, Outcomes) for chosen in metrics)
        layout = Layout.of(config, _unit(config, entity), entity, scores_needed)
        entries = _entries(config)
        summaries = [chosen.summary for chosen in metrics]
        census: StateKey | None = None
        roster: StateKey | None = None
        first = next(iter(config.models))
        if config.confidence:
            summaries += [chosen.summary.for_intervals() for chosen in metrics]
            summaries += [chosen.counted for chosen in metrics if chosen.counted]
            census = (first, Census())
            if config.task == "binary":
                counts = (s for s in summaries if isinstance(s, Outcomes) and not (s.weighted and config.weight))
                census = (first, next(counts, Outcomes(float("inf"), weighted=False)))
            if layout.unit or layout.id or layout.aggregated:
                roster = (first, FirstUnits())
        states = [
            (model, summary) for summary in sorted(summaries, key=lambda s: -s.priority) for model in config.models
        ]
        states += [key for key in (census, roster) if key]

        optional = (layout.id, layout.entity, *layout.scored, layout.weight, layout.unit)
        wanted = [*(column for column in optional if column), *(by.wanted for entry in entries for by in entry)]
        wanted += [Wanted(spec.weight, "number") for spec in config.samples.values() if spec.weight]
        samplers = _samplers(config, tuple(dict.fromkeys(wanted)))
        by_row = bool(config.confidence and layout.unit is None) or any(isinstance(s, DrawnHits) for s in summaries)
        request = Request(
            wanted=tuple(dict.fromkeys(wanted)),
            folder=folder,
            keys=() if config.id is None else tuple(key for key in (config.query, config.id) if key),
            where=config.where,
            columns=config.columns,
            missing=config.missing,
            keep_unmatched=config.task == "ranking",
            together=layout.entity,
            identified=config.id is None and (by_row or bool(samplers) or config.task == "ranking"),
        )
        return cls(config, layout, request, metrics, entries, tuple(dict.fromkeys(states)), census, roster, samplers)

    @property
    def unit(self) -> str | None:
        """What intervals resample, if there are any."""
        return None if self.config.confidence is None else self.layout.unit.column if self.layout.unit else ROW

    @property
    def draws_by_position(self) -> bool:
        """Whether samples or drawn classes follow the rows' positions, for want of an id."""
        return self.config.id is None and (bool(self.samplers) or any(isinstance(s, DrawnHits) for _, s in self.states))

    def gated(self, gate: Gate) -> Chosen:
        return next(chosen for chosen in self.metrics if chosen.name == (gate.metric.alias or gate.metric.name))

    def batch(self, chunk: Chunk, known: Facts) -> tuple[Batch, dict[str, Rows]]:
        parts = _TASKS[self.config.task]
        batch = parts.batch(chunk, self.layout, known)
        return batch, {model: parts.rows(batch, model) for model in self.config.models}

    def accumulate(self, batch: Batch, models: Mapping[str, Rows]) -> Partial:
        """Return the partial state of one batch, or raise the EvalError for its first bad value."""
        if not batch.rows:
            return Partial(dropped=batch.dropped)
        parts = [self._sliced(batch, models, entry, {}) for entry in self.entries[1:]]
        # Adding up slices saves passes over the rows. An entity's score is no sum over slices.
        pooled = pooled_sums(parts) if parts and self.config.confidence and not self.layout.entity else {}
        entries = [self._sliced(batch, models, (), pooled), *parts]
        samples = {sampler.name: sampler.accumulate(batch, models) for sampler in self.samplers}
        return Partial(batch.rows, batch.dropped, batch.facts, tuple(entries), samples)

    def _sliced(self, batch: Batch, models: Mapping[str, Rows], entry: Entry, known: Mapping[StateKey, Any]) -> Sliced:
        slicing = Slicing.of(batch, entry)
        states = {key: known.get(key) or _filled(key[1], models[key[0]], slicing) for key in self.states}
        return Sliced(entry, slicing.keys, slicing.counts, states)


def _filled(summary: Summary, rows: Rows, slicing: Slicing) -> object:
    try:
        return summary.accumulate(rows, slicing)
    except BadValueError:
        rows.explain()
        summary.explain(rows)
        raise


def _choose(config: Config) -> tuple[Chosen, ...]:
    """Return the listed metrics, then those that only gates name."""
    chosen: dict[str, Chosen] = {}
    choices = list(config.metrics or (MetricChoice(name=name) for name in _TASKS[config.task].default_metrics))
    for i, choice in enumerate([*choices, *(gate.metric for gate in config.gates)]):
        name = choice.alias or choice.name
        if i >= len(choices) and name in chosen and not choice.model_extra:
            continue
        metric = find(config.task, choice.name)
        options = metric.options.parse(choice.model_extra, f"The metric {choice.name}")
        summary = options.summary()
        counted = None if metric.trials is None else summary.unweighted() if config.weight else summary
        new = Chosen(name, metric, options, summary, counted)
        if chosen.setdefault(name, new) != new:
            raise EvalError(f"config: two different metrics are called {name!r}. Name one of them with `as:`.")
    for i, gate in enumerate(config.gates):
        if gate.slices and not config.slices:
            raise EvalError(f"config: gates[{i}] has `slices: each`, and there are no `slices`.")
        if gate.versus and len(config.models) < 2:
            raise EvalError(f"config: gates[{i}] has `versus`, and there is only one model.")
    return tuple(chosen.values())


def _require_whole_queries(config: Config) -> None:
    """Joined judgements of documents that the data lacks have no value to filter by, so their query would stay."""
    keys = {name.casefold() for name in (config.query, config.id, *config.columns) if name}
    filtered = [name for name in config.where if name.casefold() not in keys]
    if config.task == "ranking" and config.label.path and filtered:
        raise EvalError(
            f"config: where: {filtered[0]!r} has no value for judged documents that were not retrieved. Make the "
            f"judgements the `data`, or filter by {config.query!r} or by a column that `columns` joins to it."
        )


def _entity(config: Config, metrics: tuple[Chosen, ...]) -> str | None:
    groups = sorted({chosen.summary.group for chosen in metrics if isinstance(chosen.summary, GroupAreas)})
    if len(groups) > 1:
        raise EvalError(f"config: one run can group by one column, not by {' and '.join(map(repr, groups))}.")
    return groups[0] if groups else config.query


def _unit(config: Config, entity: str | None) -> str | None:
    if config.confidence is None:
        return None
    unit = config.confidence.unit
    if unit is None and config.task == "text":
        raise EvalError(
            "config: confidence: name the `unit` to resample, such as the speaker's column, since one speaker's "
            f"utterances are far from independent. If the rows are independent, set `unit: {ROW}`."
        )
    if unit == ROW and entity is not None:
        raise EvalError(f"config: confidence: `unit: {ROW}` would split the rows of one {entity!r}. Leave `unit` out.")
    return None if unit == ROW else unit or entity


def _entries(config: Config) -> tuple[Entry, ...]:
    slices = [
        tuple(By(Wanted(by.column, "number" if by.edges else "key"), by.edges) for by in entry)
        for entry in config.slices
    ]
    for i, entry in enumerate(slices):
        names = {by.wanted.column for by in entry}
        if len(names) < len(entry):
            raise EvalError(f"config: slices[{i}] crosses a column with itself.")
    window = [(By(Wanted(config.window.by, "step")),)] if config.window else []
    return ((), *{frozenset(entry): entry for entry in slices}.values(), *window)


def _samplers(config: Config, shown: tuple[Wanted, ...]) -> tuple[Sampler, ...]:
    baseline = config.baseline_model
    challenger = [name for name in config.models if name != baseline][-1:]
    for name, spec in config.samples.items():
        if spec.worse and (not challenger or spec.model == baseline):
            raise EvalError(f"config: samples.{name}: `worse` compares a second model with the baseline {baseline!r}.")
    model = challenger[0] if challenger else baseline
    return tuple(
        Sampler(name, spec, spec.model or model, baseline, config.seed, shown) for name, spec in config.samples.items()
    )
