"""What a result records of its run, in a form that is fit to pass around."""

from datetime import UTC, datetime
from typing import Any

from evalstream import __version__
from evalstream.config.spec import Config
from evalstream.plain import plain
from evalstream.sources.urls import sealed


def described(config: Config, facts: dict[str, Any]) -> dict[str, Any]:
    finished = datetime.now(UTC).isoformat(timespec="seconds")
    whole = {**facts, "finished": finished, "version": __version__, "config": config.model_dump(exclude_defaults=True)}
    return {key: _without_secrets(value) for key, value in plain(whole).items()}


def _without_secrets(value: Any) -> Any:
    """A URL can hold a password before its host, or a signature in its query."""
    if isinstance(value, dict):
        return {key: _without_secrets(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_secrets(item) for item in value]
    return sealed(value) if isinstance(value, str) else value
