"""From the command line's text to the library's values, and back."""

import os
import shutil
import sys
from collections.abc import Sequence

from evalstream.config.load import parse_yaml
from evalstream.errors import EvalError
from evalstream.results.files import as_json
from evalstream.results.result import Result
from evalstream.results.terminal import Screen, as_text


def overrides(settings: Sequence[str] | None) -> dict[str, object]:
    """Read `--set KEY=VALUE`, each value as YAML."""
    found = {}
    for setting in settings or ():
        key, equals, value = setting.partition("=")
        if not equals or not key.strip():
            raise EvalError(f"--set takes KEY=VALUE, such as label=clicked; got {setting!r}.")
        found[key.strip()] = parse_yaml(value, f"--set {key}")
    return found


def show(result: Result, json: bool) -> None:
    print(as_json(result.content) if json else as_text(result.content, _screen()))


def _screen() -> Screen:
    """Piped output is the same everywhere, but for what its encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    if not sys.stdout.isatty():
        return Screen(encoding=encoding)
    colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return Screen(max(shutil.get_terminal_size().columns, 40), encoding, colour)
