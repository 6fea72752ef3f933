"""A result as one offline page, and as a notebook's display."""

import base64
import hashlib
import io
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from ruamel.yaml import YAML

from evalstream.metrics.registry import find
from evalstream.results import findings, sheets
from evalstream.results.digest import Axis, Digest
from evalstream.results.report import confusion, examples
from evalstream.results.result import Result
from evalstream.results.wording import number, printable, shortened

MOST_BYTES = 2_900_000

_CELLS = 24_000
"""What the page's long tables share, unless their texts are so long that it would pass MOST_BYTES."""
_LONGEST_CONFIG = 20_000
_LONGEST_LIST = 50
_HEADINGS: dict[Axis, str] = {"class": "Classes", "window": "Windows", "slice": "Slices"}


def as_html(result: Result, digest: Digest) -> str:
    style, script = (files(__name__).joinpath(name).read_text("utf-8") for name in ("page.css", "page.js"))
    fixed = _opening(digest) | {
        "style": Markup(style),
        "script": Markup(script),
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        **_plots(result, digest),
        "config": _config_text(result.content["run"]["config"]) if "run" in result.content else "",
        "definitions": _definitions(result),
    }
    cells = _CELLS
    while True:
        page = _environment().get_template("page.html").render(fixed | _tables(digest, cells))
        if len(page.encode()) <= MOST_BYTES or not cells:
            return page
        cells //= 3


def as_fragment(content: Mapping[str, Any]) -> str:
    """Return the answer and the brief tables, with no script and no style that could reach the notebook's own."""
    digest = Digest(content)
    return _environment().get_template("fragment.html").render(_opening(digest), sheets=sheets.brief(digest))


def _opening(digest: Digest) -> dict[str, Any]:
    return {
        "content": digest.content,
        "headline": findings.headline(digest),
        "findings": findings.findings(digest),
        "remarks": list(findings.remarks(digest)),
        "scope": findings.scope(digest),
    }


def _plots(result: Result, digest: Digest) -> dict[str, Any]:
    if not (result.curves or digest.metrics("window")):
        return {"curves": [], "trends": []}
    from evalstream.results.report import plots  # Matplotlib takes longer to import than the rest to write

    return {"curves": plots.curves(result), "trends": plots.trends(digest)}


def _tables(digest: Digest, cells: int) -> dict[str, Any]:
    """Return the parts that grow with the data, cut to about this many cells."""
    count = sum(len(digest.metrics(axis)) for axis in _HEADINGS)
    rows, few = cells // max(1, count * (2 * len(digest.models) + 1)), cells // 120
    return {
        "gates": sheets.gates(digest, few),
        "overall": sheets.overall(digest, 2 * few),
        "worse": sheets.worse(digest, few),
        "breakdowns": {
            heading: {m: sheets.breakdown(digest, axis, m, rows, differences=True) for m in digest.metrics(axis)}
            for axis, heading in _HEADINGS.items()
        },
        "nested": digest.metrics("other"),
        "matrices": [
            matrix for m in digest.metrics("pair")[:1] for matrix in confusion.matrices(digest, m, cells // 4)
        ],
        "confusions": [sheets.confusions(digest, metric, few) for metric in digest.metrics("pair")[:1]],
        "samples": examples.galleries(digest, cells // 4),
    }


def _definitions(result: Result) -> dict[str, str]:
    config = result.config
    choices = [*(config.metrics or ()), *(gate.metric for gate in config.gates)]
    names = {choice.alias: choice.name for choice in choices}
    return {name: find(config.task, names.get(name, name)).description for name in result.content["better"]}


def _config_text(config: Mapping[str, Any]) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style, yaml.representer.sort_base_mapping_type_on_output = None, False
    yaml.dump(_abridged(config), text)
    return shortened(text.getvalue(), _LONGEST_CONFIG)


def _abridged(value: Any) -> Any:
    """Cut long lists, of classes or paths, which would take seconds to write."""
    if not isinstance(value, dict | list):
        return value
    more = [f"and {len(value) - _LONGEST_LIST:,} more"] if len(value) > _LONGEST_LIST else []
    if isinstance(value, list):
        return [*map(_abridged, value[:_LONGEST_LIST]), *more]
    return {key: _abridged(value[key]) for key in list(value)[:_LONGEST_LIST]} | dict.fromkeys(more)


def _shown(value: object) -> object:
    return printable(value) if type(value) is str else value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__name__, "templates"),
        autoescape=True,
        finalize=_shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "shortened": shortened}
    return environment
