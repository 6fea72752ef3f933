"""Rewrite the tables of docs/metrics.md from the registry: `python scripts/metric_docs.py`."""

import re
from pathlib import Path
from typing import Literal, cast, get_args, get_origin

from pydantic.fields import FieldInfo

from evalstream.config.spec import Task
from evalstream.metrics import registered

PAGE = Path(__file__).parents[1] / "docs" / "metrics.md"
_TABLE = re.compile(r"<!-- metrics: (\w+) -->\n(?:\|.*\n)*")


def current(page: str) -> str:
    """Return the page with a fresh table under each `<!-- metrics: TASK -->`."""
    return _TABLE.sub(lambda match: f"<!-- metrics: {match[1]} -->\n{_table(cast(Task, match[1]))}", page)


def _table(task: Task) -> str:
    rows = [("metric", "definition", "options", "better"), ("---",) * 4]
    for name, metric in registered(task).items():
        options = "; ".join(_option(*item) for item in metric.options.model_fields.items())
        rows.append((f"`{name}`", metric.description.replace("|", r"\|"), options, metric.better or ""))
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _option(name: str, field: FieldInfo) -> str:
    if field.is_required():
        return f"`{name}` (required)"
    if get_origin(field.annotation) is Literal:
        others = [choice for choice in get_args(field.annotation) if choice != field.default]
        return f"`{name}`: {field.default} (or {', '.join(others)})"
    default = field.default[0] if isinstance(field.default, tuple) else field.default
    return f"`{name}`" if default is None else f"`{name}`: {str(default).lower()}"


if __name__ == "__main__":
    PAGE.write_text(current(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
