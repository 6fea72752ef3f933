"""The outcome of a run."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from evalstream.analysis.gates import Verdict, judge, overall
from evalstream.analysis.records import Record, comparison_records, metric_records, undefined_records, worse_slices
from evalstream.analysis.sections import analyse
from evalstream.errors import EvalError, suggest
from evalstream.plain import plain
from evalstream.plan import Plan
from evalstream.states.partial import Partial

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Result:
    content: Mapping[str, Any]
    """What results.json holds. `to_dict` gives a copy to change."""

    @classmethod
    def of(cls, plan: Plan, partial: Partial, device: str) -> "Result":
        config = plan.config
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
        return cls({
            "task": config.task,
            "rows": partial.rows,
            "dropped": partial.dropped.total(),
            "dropped_because": dict(sorted(partial.dropped.items())),
            "device": device,
            "baseline": config.baseline_model,
            "confidence": confidence,
            "better": {chosen.name: chosen.metric.better for chosen in plan.metrics},
            "metrics": metric_records(sections) if partial.rows else undefined_records(plan),
            "comparisons": comparisons,
            "worse_slices": worse_slices(plan, comparisons),
            "gates": judged.gates,
            "skipped": judged.skipped,
            "samples": samples,
            "notes": notes,
        })  # fmt: skip

    def with_run(self, *, engine: str, seconds: float, data: str, files: int, **more: Any) -> "Result":
        """Return the result with the key `run`: where it ran, for how long, and on what. `more` is plain JSON."""
        facts = {"engine": engine, "seconds": seconds, "data": data, "files": files, **more}
        return replace(self, content={**self.content, "run": facts})

    @property
    def verdict(self) -> Verdict | None:
        """The worst of the gates' verdicts, or None if there are no gates."""
        return overall(self.content["gates"])

    def to_dict(self) -> dict[str, Any]:
        """Return the content of results.json."""
        return {key: _copied(key, value) for key, value in self.content.items()}

    def to_pandas(self, table: str = "metrics") -> "pd.DataFrame":
        """Return `metrics`, `comparisons`, `worse_slices` or `gates` as a DataFrame."""
        import pandas as pd

        return pd.DataFrame(self.content[table])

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
        asked = {"metric": metric, "model": model, "slice": dict(slice or {}), "window": window, "class": class_}
        for key, wanted in asked.items():
            known = list({str(row[key]): row[key] for row in rows}.values())
            if key == "model" and wanted is None and len(known) == 1:
                continue
            rows = [row for row in rows if row[key] == wanted]
            if not rows:
                raise EvalError(f"The result has no {key} {wanted!r}. {suggest(wanted, known)}")
        if "predicted" in rows[0]:
            raise EvalError(
                f"{metric} has a value for each pair of classes. Read them from `to_dict()` or `to_pandas()`."
            )
        value: float | None = rows[0]["value"]
        return value

    def __repr__(self) -> str:
        from evalstream.results.terminal import as_text

        return as_text(self.content)


def _copied(key: str, value: Any) -> Any:
    """A record's only nested value is its slice, and copying just that is many times faster than a deep copy."""
    if key in ("metrics", "comparisons"):
        return [{**record, "slice": {**record["slice"]}} for record in value]
    return copy.deepcopy(value)
