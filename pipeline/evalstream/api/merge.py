"""Finished runs as one, without their data."""

import os
import time
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from evalstream.engine.pile import Pile
from evalstream.engine.placement import cores
from evalstream.errors import EvalError
from evalstream.results.result import Result
from evalstream.store import state
from evalstream.store.fit import Fit
from evalstream.store.folder import claimed
from evalstream_kernels.curve import merging_on


def merge(runs: Iterable[str | os.PathLike[str]], *, out: str | os.PathLike[str] | None = None) -> Result:
    """Return the result of one run over all the data of these runs. The first one's metrics and gates are reported.

    runs: output folders, or files from `Evaluator.save`.
    out: a folder for the result's files and the merged state, which can be merged again.

    Raises EvalError if a state is damaged or does not fit the others, or if any input would be counted twice.
    """
    began = time.perf_counter()
    names = [os.fspath(run) for run in ([runs] if isinstance(runs, str | os.PathLike) else runs)]
    if not names:
        raise EvalError("Name the runs to merge.")
    with nullcontext() if out is None else claimed(Path(out)) as folder, merging_on(cores()):
        merged = _merged(names)
        result = Result.of(merged.plan, merged.tally.partial, "cpu").with_run(
            engine="the CPU",
            seconds=time.perf_counter() - began,
            data=f"the saved state{'s' * (len(names) > 1)} of {names[0]}"
            + f" and {len(names) - 1:,} more" * (len(names) > 1),
            files=sum(one.role != "memory" for one in merged.counted),
        )
        if folder:
            state.save(folder.drafts / state.FILE_NAME, merged)
            folder.draft(result)
            folder.publish(())
    return result


def _merged(names: list[str]) -> state.Saved:
    saved = state.load(Path(names[0]).expanduser())
    plan, counted = saved.plan, dict(saved.counted)
    fit, pile = Fit(plan, names[0]), Pile("cpu")
    for number, name in enumerate(names):
        if number:
            saved = state.load(Path(name).expanduser())
        fit.add(saved, name)
        pile.add(replace(saved.tally, row_files=()))
        counted.update(saved.counted)
    fit.require_whole_entities()
    return state.Saved(plan, pile.total(), "cpu", counted)
