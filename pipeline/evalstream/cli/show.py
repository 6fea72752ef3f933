"""From the command line's text to the library's values, and back."""

from collections.abc import Sequence

from evalstream.config.load import parse_yaml
from evalstream.errors import EvalError
from evalstream.results.files import as_json
from evalstream.results.result import Result
from evalstream.results.terminal import as_text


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
    print(as_json(result.content) if json else as_text(result.content))
