"""The command line: a thin caller of the library, which it imports only once a command runs."""

import signal
import sys
from typing import Annotated

import typer

from evalstream import __version__
from evalstream.cli import configs, runs
from evalstream.errors import EvalError, RunError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"evalstream {__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Evaluate models on more predictions than fit in memory.

    Exit status: 0 done, 1 the run broke, 2 bad config or input, 3 a gate failed, 4 a gate is inconclusive.
    """


for _command in (*runs.COMMANDS, *configs.COMMANDS):
    app.command()(_command)


def main() -> None:
    # Leave through every `finally`, which stops the workers.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="evalstream")
    except (EvalError, RunError, OSError, MemoryError) as error:
        from evalstream.results.wording import printable

        lines = f"Error: {str(error) or type(error).__name__}".splitlines()
        print(*map(printable, lines), sep="\n", file=sys.stderr)
        sys.exit(2 if isinstance(error, EvalError) else 1)
