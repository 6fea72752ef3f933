"""The commands that help to write a config."""

import json
from pathlib import Path
from typing import Annotated

import typer

from evalstream.cli.options import ConfigPath, Data, Settings


def init(
    data: Annotated[str, typer.Argument(help="A file, glob, folder or URL.")],
    format: Annotated[str | None, typer.Option(help="The format, where the extension does not say.")] = None,
) -> None:
    """Print a config for this data."""
    from evalstream.config.inputs import Files
    from evalstream.starter.draft import draft

    path = data if "://" in data else str(Path(data).expanduser().absolute())
    print(draft(Files.parse({"path": path, "format": format}, "init")))


def check(config: ConfigPath, data: Data = None, settings: Settings = None) -> None:
    """Check a config against the data's schema, and show the plan."""
    from evalstream.api.check import describe
    from evalstream.cli.show import overrides
    from evalstream.results.wording import printable

    print(*map(printable, describe(config, data or None, overrides(settings))), sep="\n")


def schema() -> None:
    """Print the config's JSON Schema, for editors."""
    from evalstream.config.schema import json_schema
    from evalstream.config.spec import TASKS
    from evalstream.metrics import registered

    options: dict[str, list[str]] = {}
    for task in TASKS:
        for name, metric in registered(task).items():
            options.setdefault(name, []).extend(metric.options.model_fields)
    print(json.dumps(json_schema(options), indent=1))


COMMANDS = (init, check, schema)
