"""A result as the files of `--out`."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evalstream.results.result import Result

NAMES = ("results.json", "results.parquet", "summary.md", "report.html")


def as_json(content: Mapping[str, Any]) -> str:
    return json.dumps(content, allow_nan=False)


def write_files(result: Result, folder: Path) -> None:
    _replace(folder / "results.json", as_json(result.content).encode())


def _replace(path: Path, data: bytes) -> None:
    """A reader sees the old file or the new one, never a part."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
