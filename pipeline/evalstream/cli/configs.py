"""The commands that help to write a config."""

import json
from typing import Annotated

import typer

from evalstream.cli.options import ConfigPath, Data, Settings


def init(
    data: Annotated[str, typer.Argument(metavar="DATA", help="A file, glob, folder or URL with the labels.")],
    predictions: Annotated[
        list[str] | None, typer.Argument(metavar="[PREDICTIONS]...", help="Each model's file, if DATA lacks them.")
    ] = None,
    format: Annotated[
        str | None, typer.Option(help="The files' format, where their names do not say. With qrels, runs follow.")
    ] = None,
) -> None:
    """Print a config for this data."""
    from evalstream.config.inputs import Files
    from evalstream.starter.draft import draft

    def files(path: str, format: str | None) -> Files:
        return Files.parse({"path": path, "format": format}, "init").absolute()

    theirs = "trec_run" if format == "qrels" else format
    print(draft(files(data, format), [files(path, theirs) for path in predictions or ()]))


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
    print(json.dumps(json_schema(options), separators=(",", ":")))


COMMANDS = (init, check, schema)
