"""Each row's own results, which the workers write as Parquet."""

from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa

from evalstream.batch.batch import Batch
from evalstream.batch.multiclass import MulticlassRows
from evalstream.batch.rows import Rows
from evalstream.plan import Plan
from evalstream.sources import column_of
from evalstream.states.multiclass import DrawnHits
from evalstream_kernels.arrays import to_host


def write_rows(plan: Plan, batch: Batch, models: Mapping[str, Rows], path: Path) -> None:
    """Write the id, or with none the file and row number, then each model's results.

    With several models, a result's name begins with its model's.
    """
    import pyarrow.parquet as pq

    keys = [wanted for wanted in (plan.layout.entity, plan.layout.id) if wanted]
    columns = {batch.chunk.name(wanted): batch.column(wanted).to_arrow() for wanted in keys}
    if plan.layout.id is None:
        files, file, row = batch.chunk.numbering()
        columns |= {"file": pa.DictionaryArray.from_arrays(file, files), "row": pa.array(row)}
    for model, rows in models.items():
        results = {name: column_of(to_host(values)).to_arrow() for name, values in rows.results().items()}
        if isinstance(rows, MulticlassRows):
            results |= _drawn(plan, rows)
        prefix = f"{model}." if len(models) > 1 else ""
        columns |= {prefix + name: values for name, values in results.items()}
    pq.write_table(pa.table(columns), path)


def _drawn(plan: Plan, rows: MulticlassRows) -> dict[str, pa.Array]:
    """Return the classes that each sampled metric drew, under its name."""
    columns = {}
    for chosen in plan.metrics:
        if isinstance(chosen.summary, DrawnHits) and rows.classes is not None:
            drawn = to_host(rows.drawn(chosen.summary.draws, chosen.summary.replacement))
            values = list(rows.classes.values)
            classes = pa.array(values if len(set(map(type, values))) == 1 else map(str, values))
            columns[chosen.name] = pa.FixedSizeListArray.from_arrays(classes.take(drawn.ravel()), drawn.shape[1])
    return columns
