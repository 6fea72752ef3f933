"""The outcome of a run."""

import copy
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, get_args

from evalstream.analysis.gates import Verdict, judge, overall
from evalstream.analysis.records import Record, comparison_records, metric_records, undefined_records, worse_slices
from evalstream.analysis.sections import analyse
from evalstream.config.spec import Config
from evalstream.errors import EvalError, suggest
from evalstream.plain import plain
from evalstream.plan import Plan
from evalstream.results.curves import MOST_CLASSES, Columns, Curves, Kind, thinning
from evalstream.results.provenance import described
from evalstream.states.partial import Partial

if TYPE_CHECKING:
    import pandas as pd

_TABLES = ("metrics", "comparisons", "worse_slices", "gates", "skipped")


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """Values, comparisons, verdicts and samples. It holds no state, so it is small and can be pickled."""

    content: Mapping[str, Any]
    """What results.json holds. `to_dict` gives a copy to change."""
    config: Config
    curves: Curves

    @classmethod
    def of(cls, plan: Plan, partial: Partial, device: str, curves: bool = True) -> "Result":
        """Finish a merged state. Without `curves`, no time is spent on their points."""
        config, thinned = plan.config, Curves()
        if partial.rows and curves:
            with thinning(plan, partial) as curves_of:
                sections = analyse(plan, partial)
                thinned = curves_of(sections[0].classes)
        else:
            sections = analyse(plan, partial) if partial.rows else []
        comparisons, judged = comparison_records(plan, sections), judge(plan, sections)
        samples: dict[str, list[Record]] = {
            s.name: plain(s.finish(partial.samples[s.name])) if partial.rows else [] for s in plan.samplers
        }
        notes = [
            f"The sample {name!r} has {len(rows):,} of {config.samples[name].size:,} rows: no more qualify."
            for name, rows in samples.items()
            if len(rows) < config.samples[name].size
        ]
        confidence = config.confidence and {**config.confidence.model_dump(), "unit": plan.unit}
        content = {
            "task": config.task,
            "rows": partial.rows,
            "dropped": partial.dropped.total(),
            "dropped_because": dict(sorted(partial.dropped.items())),
            "device": device,
            "models": list(config.models),
            "baseline": config.baseline_model,
            "confidence": confidence,
            "better": {chosen.name: chosen.metric.better for chosen in plan.metrics},
            "metrics": metric_records(sections) if partial.rows else undefined_records(plan),
            "comparisons": comparisons,
            "worse_slices": worse_slices(plan, comparisons),
            "gates": judged.gates,
            "skipped": judged.skipped,
            "samples": samples,
            "sampled": {
                s.name: {"kind": "worst" if s.spec.worst else "worse" if s.spec.worse else "random", "model": s.model}
                for s in plan.samplers
            },
            "notes": notes,
        }
        return cls(content, config, thinned)

    def with_run(self, *, engine: str, seconds: float, data: str, files: int, **more: Any) -> "Result":
        """Return the result with the key `run`: where it ran, for how long, and on what. `more` is plain JSON."""
        facts = {"engine": engine, "seconds": seconds, "data": data, "files": files, **more}
        return replace(self, content={**self.content, "run": described(self.config, facts)})

    @property
    def verdict(self) -> Verdict | None:
        """The worst of the gates' verdicts, or None if there are no gates."""
        return overall(self.content["gates"])

    def to_dict(self) -> dict[str, Any]:
        """Return the content of results.json."""
        return {key: _copied(key, value) for key, value in self.content.items()}

    def to_pandas(self, table: str = "metrics") -> "pd.DataFrame":
        """Return `metrics`, `comparisons`, `worse_slices`, `gates`, `skipped` or a sample as a DataFrame."""
        import pandas as pd

        tables = {**self.content["samples"], **{name: self.content[name] for name in _TABLES}}
        return pd.DataFrame(_copied(table, tables[_one_of("table", table, tables)]))

    def value(
        self,
        metric: str,
        model: str | None = None,
        slice: Mapping[str, Any] | None = None,
        class_: Any = None,
        window: Any = None,
    ) -> float | None:
        """Return one value, None if it is undefined. `model` may be left out where there is only one."""
        rows: list[Record] = self.content["metrics"]
        asked = {"metric": metric, "model": self._model(model), "slice": dict(slice or {})}
        for key, wanted in (asked | {"window": plain(window), "class": class_}).items():
            matching = [row for row in rows if row[key] == wanted]
            if not matching:
                raise _missing(key, wanted, {str(row[key]): row[key] for row in rows}.values())
            rows = matching
        if "predicted" in rows[0]:
            raise EvalError(
                f"{metric} has a value for each pair of classes. Read them from `to_dict()` or `to_pandas()`."
            )
        value: float | None = rows[0]["value"]
        return value

    def curve(self, kind: Kind = "roc", model: str | None = None, class_: Any = None) -> Columns:
        """Return some hundreds of points of a curve over all rows, as NumPy arrays by name.

        roc: `threshold`, `fpr`, `tpr`. pr: `threshold`, `recall`, `precision`. Every point is exact.
        calibration: for each bin, its `lowest`, `highest` and mean `score`, its `positive_rate` and its `weight`.
        """
        _one_of("curve", kind, get_args(Kind))
        by_class = self.curves.get(self._model(model))
        if not by_class:
            raise EvalError(
                "The result has no curves. They need rows and a metric such as auc; with over "
                f"{MOST_CLASSES} classes, its `average: micro`."
            )
        points = by_class[_one_of("class", class_, by_class)].points(kind)
        if points is None:
            needs = {"roc": "both classes", "pr": "a positive", "calibration": "one exact curve of scores from 0 to 1"}
            raise EvalError(f"The {kind} curve is undefined: it needs {needs[kind]}.")
        return points

    def __repr__(self) -> str:
        from evalstream.results.terminal import Screen, as_text

        return as_text(self.content, Screen())

    def _repr_html_(self) -> str:
        from evalstream.results.report import as_fragment

        return as_fragment(self.content)

    def _model(self, model: str | None) -> str:
        models = self.content["models"]
        if model is None and len(models) > 1:
            raise EvalError(f"Say which `model`. {suggest('', models)}")
        return str(_one_of("model", models[0] if model is None else model, models))


def _one_of(what: str, wanted: Any, known: Collection[Any]) -> Any:
    if wanted not in known:
        raise _missing(what, wanted, known)
    return wanted


def _missing(what: str, wanted: Any, known: Iterable[Any]) -> EvalError:
    return EvalError(f"The result has no {what} {wanted!r}. {suggest(wanted, known)}")


def _copied(key: str, value: Any) -> Any:
    """A record's only nested value is its slice, and copying just that is many times faster than a deep copy."""
    if key in ("metrics", "comparisons"):
        return [{**record, "slice": {**record["slice"]}} for record in value]
    return copy.deepcopy(value)
