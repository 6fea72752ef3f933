"""A result as the files of `--out`."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evalstream.results.digest import Digest
from evalstream.results.result import Result
from evalstream.results.summary import as_markdown

NAMES = _JSON, _PARQUET, _SUMMARY, _REPORT = ("results.json", "results.parquet", "summary.md", "report.html")


def as_json(content: Mapping[str, Any]) -> str:
    return json.dumps(content, allow_nan=False)


def write_files(result: Result, folder: Path) -> None:
    from evalstream.results.report import as_html  # Jinja2 is slow to import
    from evalstream.results.table import as_parquet

    digest = Digest(result.content)
    _replace(folder / _JSON, as_json(result.content).encode())
    _replace(folder / _PARQUET, as_parquet(result.content["metrics"]))
    _replace(folder / _SUMMARY, as_markdown(digest).encode())
    _replace(folder / _REPORT, as_html(result, digest).encode())


def _replace(path: Path, data: bytes) -> None:
    """A reader sees the old file or the new one, never a part."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
