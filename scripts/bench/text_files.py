"""From one CSV or JSON Lines file, which Arrow parses on the host for either device."""

from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.json

from bench import data
from bench.files import ONE_MODEL, evaluation, unanswered
from bench.harness import Case
from evalstream.engine.placement import cores


def cases(settings):
    rows = settings.rows(1e7 if cores() < 8 else 3e7)
    wanted = pyarrow.csv.ConvertOptions(include_columns=["y", "s"])
    fields = pyarrow.json.ParseOptions(
        pa.schema({"y": pa.int64(), "s": pa.float64()}), unexpected_field_behavior="ignore"
    )
    csv = _written(settings.folder / f"log-{rows}.csv", rows, "y,s,t,site\n", ",,,\n", first="")
    jsonl = _written(settings.folder / f"log-{rows}.jsonl", rows, "", [',"s":', ',"t":', ',"site":', "}\n"], '{"y":')
    for name, path, read in (
        ("CSV", csv, lambda: pyarrow.csv.read_csv(str(csv), convert_options=wanted)),
        ("JSON Lines", jsonl, lambda: pyarrow.json.read_json(str(jsonl), parse_options=fields)),
    ):
        peers = {"Arrow's bare read": unanswered(read)}
        yield Case(f"accuracy, {name}", evaluation(settings, path, {**ONE_MODEL, "metrics": ["accuracy"]}), peers, rows)
        if find_spec("rapidstats"):
            peers = {**peers, "Arrow, then rapidstats": lambda read=read: _rapidstats_auc(read())}
        yield Case(f"exact AUC, {name}", evaluation(settings, path, {**ONE_MODEL, "metrics": ["auc"]}), peers, rows)


def _rapidstats_auc(table):
    import polars
    import rapidstats

    return rapidstats.metrics.roc_auc(*polars.from_arrow(table))


def _written(path, rows, header, after, first):
    """Each line is `first`, then each column's value with its text from `after`."""

    def lines(seed):
        columns = (column.cast(pa.string()) for column in data.log_table(rows // 50, seed).columns)
        pieces = [piece for pair in zip(columns, after, strict=True) for piece in pair]
        return pc.binary_join_element_wise(first, *pieces, "").combine_chunks().buffers()[2]

    if not path.exists():
        with path.with_suffix(".draft").open("wb") as file, ThreadPoolExecutor(cores()) as pool:
            file.writelines([header.encode(), *pool.map(lines, range(50))])
        path.with_suffix(".draft").rename(path)
    return path
