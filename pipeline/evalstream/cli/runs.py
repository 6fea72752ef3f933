"""The commands that give a result."""

from typing import Annotated

import typer

from evalstream.cli.options import ConfigPath, Data, Json, Out, Settings

_STATUS = {None: 0, "pass": 0, "fail": 3, "inconclusive": 4}


def run(
    config: ConfigPath,
    data: Data = None,
    settings: Settings = None,
    device: Annotated[str | None, typer.Option(metavar="auto|cpu|gpu", help="Where to compute.")] = None,
    workers: Annotated[int | None, typer.Option(metavar="N", help="Start this many worker processes.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Join this Dask scheduler.")] = None,
    out: Out = None,
    rows: Annotated[bool, typer.Option("--rows", help="Also write each row's results to --out.")] = False,
    as_json: Json = False,
) -> None:
    """Compute what a config asks for."""
    from evalstream.api.evaluate import evaluate
    from evalstream.cli.progress import progress_bar
    from evalstream.cli.show import overrides, show

    changes = overrides(settings)
    if device:
        changes["engine.device"] = device
    if workers is not None or scheduler:
        changes |= {"engine.workers": workers, "engine.scheduler": scheduler}
    with progress_bar() as progress:
        result = evaluate(config, data or None, overrides=changes, out=out, rows=rows, progress=progress)
    show(result, as_json)
    raise typer.Exit(_STATUS[result.verdict])


def merge(
    runs: Annotated[list[str], typer.Argument(metavar="DIR...", help="Output folders, or saved evaluators.")],
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Combine finished runs without their data."""
    from evalstream.api import merge as api
    from evalstream.cli.show import show

    result = api.merge(runs, out=out)
    show(result, as_json)
    raise typer.Exit(_STATUS[result.verdict])


COMMANDS = (run, merge)
