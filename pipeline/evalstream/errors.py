"""The errors that users see."""

from collections.abc import Iterable
from difflib import get_close_matches

_NAMES_SHOWN = 12


class EvalError(ValueError):
    """A bad config or bad input. The message names the place, the cause and, where there is one, the remedy."""


class RunError(RuntimeError):
    """The run broke for a reason outside the config and the data, such as an unreachable scheduler."""


def suggest(wrong: object, known: Iterable[object]) -> str:
    """Return a sentence that offers the nearest of `known`, or lists them if none is near."""
    names = list(known)
    folded = {str(name).casefold(): name for name in names}
    typed = str(wrong).casefold()
    initials = "".join(word[:1] for word in typed.split("_"))  # mean_squared_error is mse, though nearer to mean_error
    near = [initials] if len(initials) > 2 and initials in folded else get_close_matches(typed, folded, n=1)
    if near:
        return f"Did you mean {folded[near[0]]!r}?"
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return f"Choose from: {', '.join(map(repr, names[:_NAMES_SHOWN]))}{more}." if names else "There are none."


def require_counted(name: str, expected: int | None, found: int) -> None:
    """Stop a run that has lost rows or counted some twice, if it is known how many there are."""
    if expected not in (None, found):
        raise RunError(f"{name} has {expected:,} rows, but {found:,} were counted. Did it change during the run?")
