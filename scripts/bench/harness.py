"""Timing contenders and printing a suite's table."""

import platform
import re
import statistics
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from evalstream.engine.placement import cores
from evalstream_kernels.arrays import module_for

TURNS, REPEATS_IN_A_TURN = 3, 20
SLOW_SECONDS = 30


@dataclass(frozen=True)
class Settings:
    device: str
    scale: float
    seconds: float
    folder: Path
    only: re.Pattern

    @property
    def xp(self):
        return module_for(self.device)

    def rows(self, gpu, cpu=None):
        """Return the size for this device, scaled."""
        return max(2, int((gpu if self.device == "gpu" or cpu is None else cpu) * self.scale))


@dataclass(frozen=True)
class Case:
    """Each contender returns its answer: a number, numbers, or None if it has none to compare, as a bare read."""

    name: str
    ours: Callable
    peers: dict[str, Callable] = field(default_factory=dict)
    size: int = 0
    unit: str = "rows"
    bytes: int = 0
    """The least that must cross memory, for the share of copy bandwidth."""
    tolerance: float = 1e-9
    note: Callable[[], str] | None = None


def run_cases(suite, cases, settings):
    """Print a Markdown table, and return whether all answers agreed."""
    limit = copy_bandwidth(settings.device)
    print(f"\n### {suite}: {hardware(settings.device)}; a copy moves {limit / 1e9:,.0f} GB/s\n")
    print("| work | evalstream | rate | of copy | peers: their time, and its ratio to ours |\n" + "| --- " * 5 + "|")
    sound = True
    for case in cases:
        if settings.only.search(case.name):
            try:
                sound &= _run_case(case, settings, limit)
            except Exception:
                print(f"| {case.name} | BROKE | | | |", flush=True)
                traceback.print_exc(limit=-4)
                sound = False
    return sound


def _run_case(case, settings, limit):
    (seconds, answer), *others = timed([case.ours, *case.peers.values()], settings.seconds)
    remarks, sound = [], True
    for name, (theirs, other) in zip(case.peers, others, strict=True):
        agrees = other is None or np.allclose(_floats(answer), _floats(other), rtol=case.tolerance, atol=0)
        verdict = "" if agrees else f" DISAGREES: {_floats(other)[:3]} against {_floats(answer)[:3]}"
        remarks.append(
            f"{name} {duration(theirs)}, **{theirs / seconds:.{3 if theirs < 999 * seconds else 6}g}x**{verdict}"
        )
        sound &= agrees
    remarks += [case.note()] if case.note else []
    rate = f"{_si(case.size / seconds)} {case.unit}/s" if case.size else ""
    share = f"{case.bytes / seconds / limit:.0%}" if case.bytes else ""
    print(f"| {case.name} | {duration(seconds)} | {rate} | {share} | {'; '.join(remarks)} |", flush=True)
    return sound


def timed(contenders, seconds):
    """Return each one's median time after a warm-up, and its answer. A very slow one runs only once.

    They take turns, so that a machine whose speed drifts favours none.
    """
    firsts = [_once(contender) for contender in contenders]
    times = [[first] if first > SLOW_SECONDS else [] for first, _ in firsts]
    for turn in range(1, TURNS + 1):
        for contender, own in zip(contenders, times, strict=True):
            while sum(own) < seconds * turn / TURNS and len(own) < REPEATS_IN_A_TURN * turn:
                own.append(_once(contender)[0])
    return [(statistics.median(own), answer) for own, (_, answer) in zip(times, firsts, strict=True)]


def _once(contender):
    synchronize()
    began = time.perf_counter()
    answer = contender()
    synchronize()
    return time.perf_counter() - began, answer


def synchronize():
    if "cupy" in sys.modules:
        sys.modules["cupy"].cuda.runtime.deviceSynchronize()


@cache
def copy_bandwidth(device):
    """Return the bytes read plus written in a second by a large copy; on the CPU, by one core's."""
    xp = module_for(device)
    source = xp.ones(2**29 if device == "gpu" else 2**26, np.float32)
    target = xp.empty_like(source)
    ((seconds, _),) = timed([lambda: xp.copyto(target, source)], 0.1)
    return 2 * source.nbytes / seconds


def hardware(device):
    if device == "gpu":
        return f"{module_for('gpu').cuda.runtime.getDeviceProperties(0)['name'].decode()}, {cores()} cores"
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return f"{named[1] if named else platform.processor()}, {cores()} cores"


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def _si(value):
    size, prefix = next(
        (size, prefix) for size, prefix in ((1e9, "G"), (1e6, "M"), (1e3, "k"), (0, "")) if value >= size
    )
    value /= size or 1
    return f"{value:,.0f} {prefix}" if value >= 100 else f"{value:.3g} {prefix}"


def _floats(answer):
    return np.ravel(np.array(answer.tolist() if hasattr(answer, "tolist") else answer, np.float64))
