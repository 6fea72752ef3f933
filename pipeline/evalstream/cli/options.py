"""The arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

ConfigPath = Annotated[Path, typer.Argument(metavar="CONFIG", help="The YAML file.")]
Data = Annotated[
    list[str] | None,
    typer.Option("--data", metavar="PATH", help="Read this in place of the config's data. Quote a glob."),
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Replace a value of the config. Keys may be dotted."),
]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Write the result's files here.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
