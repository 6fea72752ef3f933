"""The running total of many large curves on the CPU, held in bands of whole curves.

Merging into one array needs the old total and the new one in memory at once, and runs on one thread. Bands are
replaced a few at a time, on several.
"""

import ctypes
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evalstream.states.curve import Curve
from evalstream.states.partial import Partial
from evalstream_kernels import curve
from evalstream_kernels.curve import Points
from evalstream_kernels.curve.keys import key_bits

_BAND_POINTS = 2**22
"""Arrays of this many masses go back to the system when they are freed."""
_MOST_THREADS = 4
"""Each holds a band twice, and more would only wait for memory."""


class Bands:
    """Stands in for a `Curve` as the first state of a merge. Unlike a state, it changes in place."""

    def __init__(self, whole: Curve, threads: int) -> None:
        self._bands = [whole]
        """Each has all the groups, and points only in its own stretch of them."""
        self._threads = min(threads, _MOST_THREADS)

    @property
    def nbytes(self) -> int:
        return sum(band.points.nbytes for band in self._bands)

    def merge(self, others: Sequence[Curve]) -> Self:
        self._bands = [replace(band, points=points) for band in self._bands for points in _divided(band.points)]
        groups, budget, dtype = others[0].points.groups, others[0].max_points, others[0].points.dtype
        firsts = [0, *(int(np.searchsorted(band.points.offsets, 0, "right")) - 1 for band in self._bands[1:]), groups]
        shift = max(part.points.shift for part in (*self._bands, *others))

        def merged(i: int, band: Curve) -> Curve:
            parts = [band.points, *(_only(other.points, firsts[i], firsts[i + 1]) for other in others)]
            return replace(band, points=curve.coarsen(curve.merge(parts, curve.NO_LIMIT), shift))

        _release_freed_memory()
        self._change(merged)
        # The budget is for all bands together.
        while sum(len(band.points.keys) for band in self._bands) > budget and shift < key_bits(dtype):
            shift += 1
            self._coarsen(shift)
        return self

    def regroup(self, slice_map: NDArray[Any], slices: int) -> Self:
        """Merging only adds slices, so the bands stay in order."""
        self._change(lambda _, band: band.regroup(slice_map, slices))
        return self

    def joined(self) -> Curve:
        """Return the whole curve, and let go of the bands as they are copied."""
        if len(self._bands) == 1:
            return self._bands.pop()
        offsets, whole = np.sum([band.points.offsets for band in self._bands], axis=0), self._bands[0]
        arrays: dict[str, Any] = {
            name: np.empty(offsets[-1], getattr(whole.points, name).dtype) for name in ("keys", "negative", "positive")
        }
        whole, start = replace(whole, points=replace(whole.points, offsets=offsets, **arrays)), 0
        while self._bands:
            points = self._bands.pop(0).points
            for name, array in arrays.items():
                array[start : start + len(points.keys)] = getattr(points, name)
            start += len(points.keys)
        return whole

    def _coarsen(self, shift: int) -> None:
        self._change(lambda _, band: replace(band, points=curve.coarsen(band.points, shift)))

    def _change(self, change: Callable[[int, Curve], Curve]) -> None:
        def one(i: int) -> None:
            self._bands[i] = change(i, self._bands[i])

        with ThreadPoolExecutor(self._threads) as pool:
            list(pool.map(one, range(len(self._bands))))


def banded(partial: Partial, threads: int) -> Partial:
    def change(state: Any) -> Any:
        worthwhile = type(state) is Curve and state.points.groups > 1 and len(state.points.keys) >= 2 * _BAND_POINTS
        return Bands(state, threads) if worthwhile else state

    return _each_state(partial, change)


def joined(partial: Partial) -> Partial:
    return _each_state(partial, lambda state: state.joined() if isinstance(state, Bands) else state)


def _release_freed_memory() -> None:
    """glibc keeps what each reading thread has freed, which for 16 of them is over a gigabyte."""
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)


def _each_state(partial: Partial, change: Callable[[Any], Any]) -> Partial:
    entries = (
        replace(one, states={key: change(state) for key, state in one.states.items()}) for one in partial.entries
    )
    return replace(partial, entries=tuple(entries))


def _divided(points: Points) -> list[Points]:
    """Cut between groups, into bands that are not empty and that dwarf their own offsets."""
    size, length = max(_BAND_POINTS, 16 * points.groups), len(points.keys)
    cuts = np.searchsorted(points.offsets, np.arange(1, length // size) * size)
    edges = [0, *np.unique(cuts[points.offsets[cuts] < length]).tolist(), points.groups]
    return [_only(points, first, last) for first, last in pairwise(edges)]


def _only(points: Points, first: int, last: int) -> Points:
    """Return a view with the points of the groups from `first` up to `last`."""
    return points.between(points.offsets[first], points.offsets[last])
