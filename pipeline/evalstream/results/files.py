"""A result as the files of `--out`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any


def as_json(content: Mapping[str, Any]) -> str:
    return json.dumps(content, allow_nan=False)


def write_files(content: Mapping[str, Any], folder: Path) -> None:
    (folder / "results.json").write_text(as_json(content), encoding="utf-8")
