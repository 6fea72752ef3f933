"""The array types that primitives take, and the choice between the two backends."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = Any
"""A NumPy or a CuPy array."""

Device: TypeAlias = Literal["cpu", "gpu"]


class BadValueError(ValueError):
    """A value breaks a primitive's contract, as a NaN score does.

    Primitives check values in the pass that uses them and do not say where the bad one is: the caller looks for it.
    """


@dataclass(frozen=True, slots=True)
class Ragged:
    """Rows of varying length: row i is `values[offsets[i]:offsets[i + 1]]`. Text is UTF-8 in uint8 values.

    `offsets` is int32 or int64 and need not start at 0, so a slice of a column shares its parent's values.
    """

    values: Array
    offsets: Array

    def __len__(self) -> int:
        return len(self.offsets) - 1


@dataclass(frozen=True, slots=True)
class BinaryLabels:
    """Labels as stored, in any boolean, integer or float type. One that equals neither value is a bad value.

    Both values fit the type. They are equal when every row is positive.
    """

    values: Array
    positive: float = 1
    negative: float = 0


@dataclass(frozen=True, slots=True)
class Groups:
    """Each row's group: int32 `ids` in [0, count). With no ids, all rows are in group 0."""

    ids: Array | None = None
    count: int = 1


ONE_GROUP = Groups()

_ON_HOST = (np.ndarray, np.generic)
_imported = cache(import_module)


def device_of(array: Array) -> Device:
    return "cpu" if isinstance(array, _ON_HOST) else "gpu"


def module_for(device: Device) -> Any:
    """Return NumPy or CuPy."""
    return np if device == "cpu" else _imported("cupy")


def namespace(array: Array) -> Any:
    """Return the module that `array` belongs to."""
    return module_for(device_of(array))


def to_host(array: Array) -> NDArray[Any]:
    return np.asarray(array if device_of(array) == "cpu" else array.get())


def to_device(array: Array, device: Device) -> Array:
    """Return `array` on `device`, copied only if it is elsewhere."""
    return to_host(array) if device == "cpu" else module_for(device).asarray(array)


def host_buffer(size: int, dtype: np.dtype[Any], device: Device) -> NDArray[Any]:
    """Return an empty host array that `copy_to_host` can fill quickly from `device`."""
    buffer: NDArray[Any] = np.empty(size, dtype) if device == "cpu" else _imported("cupyx").empty_pinned(size, dtype)
    return buffer


def copy_to_host(arrays: Sequence[Array], targets: Sequence[NDArray[Any]]) -> None:
    """Copy each of some arrays on one device into its target, waiting for the GPU only once."""
    for array, target in zip(arrays, targets, strict=True):
        if device_of(array) == "cpu":
            target[...] = array
        else:
            array.get(out=target, blocking=target is targets[-1])


def as_float64(values: Array) -> Array:
    """Widen exactly. CuPy's own cast takes a subnormal float32, such as a softmax's 1e-40, for zero."""
    wide = values.astype(np.float64, copy=False)
    if values.dtype != np.float32 or device_of(values) == "cpu":
        return wide
    xp, bits = namespace(values), values.view(np.int32)
    subnormal = (bits & 0x7FFFFFFF).astype(np.float64) * 2.0**-149
    return xp.where(wide == 0, xp.where(bits < 0, -subnormal, subnormal), wide)


def comparable(values: Array) -> Array:
    """Return the values in a type that their device compares exactly: see `as_float64`."""
    return as_float64(values) if values.dtype == np.float32 and device_of(values) == "gpu" else values


def backend(package: str, array: Array) -> ModuleType:
    """Return the `cpu` or `cuda` module of a primitive's package, whichever suits `array`."""
    return _imported(f"{package}.{'cpu' if device_of(array) == 'cpu' else 'cuda'}")


def require(name: str, array: Array, kinds: str | type[np.generic], shape: tuple[int | None, ...], like: Array) -> None:
    """Refuse an array that a kernel, which sees a bare pointer, would misread.

    `kinds` is one dtype or a string of NumPy kind codes, such as "iuf". None in `shape` matches any length.
    `like` is an array on the device that this one must be on.
    """
    typed = array.dtype.kind in kinds if isinstance(kinds, str) else array.dtype == kinds
    shaped = array.shape == shape or (
        array.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, array.shape, strict=True))
    )
    if not (typed and shaped and array.dtype.isnative and array.flags.c_contiguous):
        raise TypeError(
            f"{name} must be contiguous, of type {kinds!r} and shape {shape}; "
            f"got {array.dtype}, shape {array.shape}, strides {array.strides}"
        )
    if type(array) is not type(like) and device_of(array) != device_of(like):
        raise TypeError(f"{name} is on the {device_of(array)}, but the other arguments are on the {device_of(like)}")


def require_rows(like: Array, weight: Array | None, groups: Groups) -> None:
    """Check the optional weights (float32 or float64) and group ids that go with the rows of `like`."""
    if weight is not None:
        require("weight", weight, np.float32 if weight.dtype == np.float32 else np.float64, (len(like),), like)
    if groups.ids is not None:
        require("group ids", groups.ids, np.int32, (len(like),), like)
