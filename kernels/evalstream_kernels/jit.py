"""The one way that CPU twins are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def jit(function: Function) -> Function:
    """Compile with Numba, cached on disk. The result runs on one thread without the GIL; callers bring the threads."""
    return cast(Function, numba.njit(nogil=True, cache=True, error_model="numpy")(function))


def summing(function: Function) -> Function:
    """Like `jit`, but sums of floats may be reordered, which lets them vectorise. Only for loops that just add."""
    return cast(Function, numba.njit(nogil=True, cache=True, error_model="numpy", fastmath={"reassoc"})(function))


def inline(function: Function) -> Function:
    """Compile a helper into each of its callers."""
    return cast(Function, numba.njit(nogil=True, cache=True, error_model="numpy", forceinline=True)(function))
