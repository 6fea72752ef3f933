"""The one way that CPU twins are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])


def jit(function: Function) -> Function:
    """Compile with Numba, cached on disk. The result runs on one thread without the GIL; callers bring the threads."""
    return _compiled(function)


def summing(function: Function) -> Function:
    """Like `jit`, but sums of floats may be reordered, which lets them vectorise. Only for loops that just add."""
    return _compiled(function, fastmath={"reassoc"})


def inline(function: Function) -> Function:
    """Compile a helper into each of its callers. Its own arithmetic is never reordered."""
    return _compiled(function, forceinline=True, fastmath=False)


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Return a read-only view. Arrow's arrays are read-only, and Numba would compile again for writable ones."""
    view = array.view()
    view.flags.writeable = False
    return view


def _compiled(function: Function, **options: Any) -> Function:
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    # With neither a writable install nor a writable home, as in many containers, each process compiles anew.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast(Function, compiled)
