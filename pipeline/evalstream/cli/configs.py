"""The commands that help to write a config."""

from evalstream.cli.options import ConfigPath, Data, Settings


def check(config: ConfigPath, data: Data = None, settings: Settings = None) -> None:
    """Check a config against the data's schema, and show the plan."""
    from evalstream.api.check import describe
    from evalstream.cli.show import overrides
    from evalstream.results.terminal import printable

    print(*map(printable, describe(config, data or None, overrides(settings))), sep="\n")


COMMANDS = (check,)
