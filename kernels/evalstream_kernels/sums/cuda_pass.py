"""Sizing and launching the pass of accumulate.cuh, and fetching its table."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

import cupy as cp
import cupyx
import numpy as np

from evalstream_kernels.arrays import Array, BadValueError
from evalstream_kernels.launch import NULL, ctype, grid, kernel, shared_memory_limit
from evalstream_kernels.sums.rows import BAD_VALUE, CellType, Rows, Table

_Types: TypeAlias = tuple[tuple[str, np.dtype[Any] | None], ...]
"""Each column's macro and type."""

_JOB = np.dtype(
    [(name, np.uint64) for name in ("rows", "weight", "group_ids", "table", "bad")]
    + [(name, np.uint32) for name in ("groups", "levels", "entries", "copy_bits")]
)
_TAG_BYTES = 4
_MOST_SLOTS = 2**32 - 1
_PINNED_BYTES = range(1 << 16, 1 << 26)
"""Smaller tables arrive as fast in ordinary memory, and larger ones would lock too much of it."""
_SHARED_BUDGET = 160 << 10
"""Shared memory is taken from the L1 cache, which the loads in flight need too. Only a whole table may take more."""


@dataclass(frozen=True, slots=True)
class Rule:
    """A kernel, named as its file is, with its arguments. Each group has `levels` slots of `terms` cells.

    `columns` are keyed by the macro that names their type.
    """

    name: str
    columns: Mapping[str, Array | None]
    options: tuple[np.generic, ...] = ()
    levels: int = 1
    terms: int = 1
    dtype: CellType = np.float64


@dataclass(frozen=True, slots=True)
class _Plan:
    kernel: cp.RawKernel
    threads: int
    entries: int
    copy_bits: int
    shared_bytes: int


def accumulate(rule: Rule, rows: Rows, extra: int = 0, initial: Table | None = None) -> Table:
    """Return the rule's flat table on the host, then the `extra` words after it, which start as `initial` or as 0."""
    slots = rows.groups.count * rule.levels
    if slots > _MOST_SLOTS:
        raise ValueError(f"a table of {slots * rule.terms} cells is too large; use fewer groups, bins or classes")
    cells = slots * rule.terms
    if rows.count == 0:
        return np.zeros(cells + extra, rule.dtype)
    ids = rows.groups.ids
    arrays = {**rule.columns, "WEIGHT": rows.weight, "GROUP": ids}
    types = tuple((macro, None if array is None else array.dtype) for macro, array in arrays.items())
    used = rule.levels if ids is None else slots
    plan = _plan(cp.cuda.runtime.getDevice(), rule.name, types, used, rule.terms, rule.dtype is np.int64)

    words = cp.zeros(cells + extra + 1, rule.dtype)  # the last is the flag for bad values
    if initial is not None:
        words[cells:-1].set(initial)
    table = words.data.ptr
    pointers = _address(rows.weight), _address(ids), table, table + 8 * (cells + extra)
    job = np.array([(rows.count, *pointers, rows.groups.count, rule.levels, plan.entries, plan.copy_bits)], _JOB)
    columns = (NULL if column is None else column for column in rule.columns.values())
    blocks = grid(rows.count, 4 * plan.threads, blocks_per_multiprocessor=1)
    plan.kernel(blocks, (plan.threads,), (job, *columns, *rule.options), shared_mem=plan.shared_bytes)

    host: Table = words.get(out=cupyx.empty_pinned(words.shape, words.dtype) if words.nbytes in _PINNED_BYTES else None)
    if host.view(np.uint64)[-1]:
        raise BadValueError(BAD_VALUE)
    return host[:-1]


def _address(array: Array | None) -> int:
    return 0 if array is None else int(array.data.ptr)


@lru_cache(maxsize=1024)
def _plan(device: int, name: str, types: _Types, slots: int, terms: int, integral: bool) -> _Plan:
    """Choose the store (see table.cuh) and the block's shape. `device` is the current one, and keys the cache."""
    cell = "f64" if not integral else "u32" if terms == 1 else "i64"
    slot_bytes = terms * (4 if cell == "u32" else 8)
    limit = shared_memory_limit()
    budget = min(limit, _SHARED_BUDGET)
    # Half the threads get twice the registers, which long rules need.
    threads, entries, other_bytes = 1024 if terms <= 5 else 512, slots, 0
    if slots == 1 and dict(types)["GROUP"] is None:
        store, copies = "SINGLE", 32
    elif slots * slot_bytes <= limit:
        # Integer atomics need a copy for each bank at most. Floats also gain by keeping warps apart.
        store, copies = "SHARED", max(1, min(32 if integral else 256, budget // (slots * slot_bytes)))
        threads = 1024  # here hiding the latency of the atomics gains more than spills lose
    else:
        store, copies = "CACHED", 1
        stage_bytes = threads * slot_bytes if terms > 1 else 0
        entries = (budget - stage_bytes) // (slot_bytes + _TAG_BYTES)
        other_bytes = stage_bytes + entries * _TAG_BYTES
    compiled = kernel(
        f"sums/{name}.cu",
        name,
        **{macro: "none" if dtype is None else ctype(dtype) for macro, dtype in types},
        CELL=cell,
        TERMS=terms,
        STORE=store,
        THREADS=threads,
        PACKS=_packs(types, store, cell, terms, threads),
    )
    compiled.max_dynamic_shared_size_bytes = limit
    copy_bits = copies.bit_length() - 1
    return _Plan(compiled, threads, entries, copy_bits, (entries * slot_bytes << copy_bits) + other_bytes)


def _packs(types: _Types, store: str, cell: str, terms: int, threads: int) -> int:
    """Return how many wide loads of each column a thread keeps in flight: what fits in registers beside the rule."""
    block_bytes = threads * sum(dtype.itemsize for _, dtype in types if dtype is not None)
    if block_bytes > 16 << 10 or (store != "SINGLE" and terms > 3):
        return 1
    cheap_rows = store == "SINGLE" or (store, cell) == ("SHARED", "u32")
    return 4 if cheap_rows and block_bytes <= 6 << 10 else 2
